"""Runs on disk, as Zarr."""
