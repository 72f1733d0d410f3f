"""Many runs from one study, on the local cores or a cluster, safe to stop at any moment."""
