"""Heat flow in a layered chip: its description, its network and the solvers."""
