"""Are treated nuclei larger? The treatment also dims the stain, and switches on a reporter."""

import numpy as np
from scipy import ndimage

import stochseg as ss

rng = np.random.default_rng(0)


def well(radius, stain, reporter):
    """A made-up image of 16 nuclei in two channels. Wells differ from each other, and so do the nuclei in a well."""
    centres = 12 + 24 * np.indices((4, 4)).reshape(2, -1).T + rng.uniform(-3, 3, (16, 2))
    radii = radius * rng.normal(1, 0.02) * rng.normal(1, 0.06, 16)
    nuclei = (np.linalg.norm(np.indices((96, 96)).T[..., None, :] - centres, axis=-1) < radii).any(-1)
    signal = ndimage.gaussian_filter(nuclei.astype(float), 1)[..., None] * [stain, reporter]
    return ss.Image(rng.normal(signal, 10), spacing=(0.65, 0.65), unit="um", channel_axis=-1)


control = [well(7, stain=100, reporter=10) for _ in range(4)]
treated = [well(7 * 1.25**0.5, stain=60, reporter=80) for _ in range(4)]  # 25% more area

# The model is chosen once, and on the stain alone, so that the reporter cannot move an outline.
# The doubt about where an outline lies is then the same in all wells, and cancels when they are compared.
model = ss.fit(control + treated, channels=[0])


def nuclei_in(image):
    return ss.sample(image, model=model, rng=rng).objects(2, split=True, min_size=10, exclude_border=True)


groups = [[nuclei_in(image) for image in images] for images in (control, treated)]
print(groups[0][0].to_pandas()[["probability", "volume", "volume_low", "volume_high", "intensity_1"]].head())

# The well is the replicate, so each gives one number.
size = ss.compare(*([nuclei.mean("area") for nuclei in group] for group in groups))
glow = ss.compare(*([nuclei.mean("intensity", channel=1) for nuclei in group] for group in groups))
print(size, glow.difference, sep="\n")
size.plot(names=("control", "treated")).savefig("nuclei.png")
