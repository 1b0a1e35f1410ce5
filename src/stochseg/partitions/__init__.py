"""The posterior over partitions of a picture into any number of regions, whose marginal is the boundary map."""
