"""Image segmentation with error bars."""
