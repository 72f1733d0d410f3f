"""Managers that study their workload before the run."""
