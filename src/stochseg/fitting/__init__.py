"""Resolves every None and "auto" of a problem, once, by pilot segmentations that no `rng` or `init` affects."""
