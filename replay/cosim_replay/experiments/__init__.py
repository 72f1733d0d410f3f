"""The experiments of the 3QUTM and MLM papers, on our workloads."""
