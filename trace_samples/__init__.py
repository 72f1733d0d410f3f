"""Bundled workloads and trained policies. `docs/workloads.md` and `docs/3qutm.md` give origins."""
