"""The SchedAPI and the built-in managers."""
