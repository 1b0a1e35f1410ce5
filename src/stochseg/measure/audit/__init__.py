"""A check of a few pixels by a person, which gives a size that rests on no model."""
