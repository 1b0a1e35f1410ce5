"""Images beyond memory: one fitted model, tiles that run under it here or on a cluster, and their joined result."""
