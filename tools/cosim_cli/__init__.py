"""The `cosim` command. Commands import what they need when called, so `--help` stays quick."""
