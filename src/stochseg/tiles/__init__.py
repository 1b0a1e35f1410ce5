"""Images beyond memory: one fitted model, tiles that run under it on Dask, and their joined result."""
