"""A simulator that is running: the script inside it, and what the host reads of it."""
