"""The colours of regions and of doubt."""

import numpy as np
from PIL import ImageColor

# Okabe and Ito's set for colour-blind readers, with the most distinct first. Further regions repeat it.
REGIONS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00")
MOST_LISTED = 1 + len(REGIONS)  # in a legend
BACKGROUND = "#8a9099"  # in charts; on the image it is left as it is

MARKS = "#ff2fd0"  # seeds, corrections and a box, in a colour that no region has
# From no doubt to a toss-up. Lightness rises all the way, so it reads in gray too.
DOUBT = ("#35106b", "#a52c7a", "#ec5a55", "#fda863", "#fdfbc0")
MOST_DOUBT = 0.5


def colour(place: int, background: int = 0) -> str:
    """That of a region, by its position among the sorted ids, and that of the background."""
    return BACKGROUND if place == background else REGIONS[(place - (place > background)) % len(REGIONS)]


def tinted(count: int, background: int) -> dict[int, str]:
    """The colour of every region but the background, by its position."""
    return {place: colour(place, background) for place in range(count) if place != background}


def doubt_ramp(steps: int) -> np.ndarray:
    """(steps, 3) bytes."""
    stops = np.array([ImageColor.getrgb(stop) for stop in DOUBT])
    places = np.linspace(0, len(stops) - 1, steps)
    return np.stack([np.interp(places, range(len(stops)), part) for part in stops.T], -1).round().astype(np.uint8)
