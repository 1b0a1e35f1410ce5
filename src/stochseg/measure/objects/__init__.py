"""The separate objects of a region, matched across draws."""
