"""What is refused for want of memory, before any work."""

import numpy as np
import pytest
from pictures import ball, noisy

from stochseg.api.large import check_fits
from stochseg.options import Tiling
from stochseg.tiles import memory


def test_blur_in_the_middle_of_an_image_counts_towards_its_memory():
    disc = ball((400, 400), 60)
    room = Tiling(memory=memory.BASE + 45 * disc.size)  # a sharp image takes 32 bytes a pixel, and a blurred one 58
    sharp, blurred = (noisy(disc, 0.1, blur=width)[np.newaxis] for width in (0, 2))
    check_fits(sharp, {"channel_axis": 0}, room)
    with pytest.raises(ValueError, match="to run it in tiles"):
        check_fits(blurred, {"channel_axis": 0}, room)
