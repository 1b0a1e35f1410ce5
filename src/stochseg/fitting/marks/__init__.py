"""Objects that marks or a box pick out."""
