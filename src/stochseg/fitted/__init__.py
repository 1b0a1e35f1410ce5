"""What a fit settles: a `Model` for any number of images, and a `Scene` for one of them."""
