"""`horizon`: model-predictive control of frequencies, bank modes and mapping."""
