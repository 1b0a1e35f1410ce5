"""From pixels to codes: everything that happens to an image once, before any labels exist."""
