"""The model: platforms, heat, power, workloads and managers. It touches no file."""
