"""Bundled workloads. README.md in this folder gives the origin of each."""
