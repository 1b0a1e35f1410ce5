"""How porous is this core, and do its pores connect?"""

import numpy as np
from scipy import ndimage

import stochseg as ss

# A made-up scan of a cylinder in air. For your own, use ss.read("core.tif"), which also brings the spacing.
rng = np.random.default_rng(0)
shape = (32, 64, 64)
cylinder = np.broadcast_to(np.hypot(*(np.indices(shape[1:]) - 31.5)) < 28, shape)
field = ndimage.gaussian_filter(rng.standard_normal(shape), 3)
pores = field > np.quantile(field, 0.72)
scan = ss.Image(rng.normal(cylinder & ~pores, 0.25), spacing=(2.0, 2.0, 2.0), unit="um")

# Without a mask, the air around the core would count as pores. Regions go by brightness, so the pores are region 1.
post = ss.sample(scan, mask="specimen", rng=0)
porosity = post.measure("fraction", 1)
true_porosity = pores[post.labels > 0].mean()
print(porosity, f"(the truth is {true_porosity:.4f})")

# That interval is for this very core. The spread says how much the rock varies from place to place.
print(post.measure("spread", 1, blocks=2))
profile = post.measure("profile", 1, axis=0)
print(f"along the core, the porosity runs from {profile.mean.min():.2f} to {profile.mean.max():.2f}")

connected = post.measure("connected", 1, axis=0)
print(connected, post.measure("percolates", 1, axis=0), post.measure("surface", 1), sep="\n")
