"""Features that describe the neighbourhood of a pixel, for regions that differ in texture."""
