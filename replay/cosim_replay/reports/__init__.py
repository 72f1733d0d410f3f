"""Runs, comparisons, sweeps and other tools' traces as figures and as one page."""
