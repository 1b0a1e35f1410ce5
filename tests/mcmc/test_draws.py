import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import noisy, patches

import stochseg as ss
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws


@given(st.integers(0, 1000), st.sampled_from([2, 3, 255]), st.sampled_from([0, 1e-4, 0.1, 1]))
def test_draws_come_back_as_they_went_in(seed, regions, changed):
    rng, lattice = np.random.default_rng(seed), Lattice((150, 170), (1, 1))
    ids = np.arange(regions, dtype=np.uint16) * 3 + 2
    reference, *others = rng.integers(1, regions + 1, (5, 150, 170), np.uint8)
    stack = np.where(rng.random((4, 150, 170)) < changed, others, reference)
    draws = Draws(lattice, lattice.pad(reference), ids, chains=2)
    for number, labels in enumerate(stack):
        draws.record(number // 2, lattice.pad(labels))
    assert np.array_equal(list(draws), ids[stack - 1])
    assert np.array_equal(draws[-3:], ids[stack[1:] - 1])
    assert np.array_equal(lattice.crop(draws.frequencies[1]), (stack == 2).mean(0))
    with pytest.raises(IndexError):
        draws[4]


def test_a_draw_takes_a_small_share_of_a_byte_a_pixel():
    draws = ss.sample(noisy(patches((256, 256), size=20), 0.7), rng=0).draws
    assert draws.nbytes / len(draws) / 256**2 < 0.05
