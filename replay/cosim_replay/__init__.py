"""Closed-loop runs and their results."""
