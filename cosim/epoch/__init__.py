"""The stages of one epoch, compiled, over arrays with a leading axis of runs."""
