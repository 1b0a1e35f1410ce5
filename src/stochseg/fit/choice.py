"""Until `shading` imports it from `regions`."""

from stochseg.fit.regions import separation as separation
