import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball, error, noisy

import stochseg as ss

TRUTH = 1 + ball((48, 48), 13).astype(np.uint8)
IMAGE = noisy(TRUTH, 0.5)
pixels = st.tuples(st.integers(0, 47), st.integers(0, 47))


def marks(entries):
    array = np.zeros(TRUTH.shape, int)
    for pixel, region in entries.items():
        array[pixel] = region
    return array


@given(st.dictionaries(pixels, st.integers(1, 2), min_size=1, max_size=4))
def test_corrections_are_obeyed_and_leave_the_fit_alone(entries):
    plain, corrected = ss.Energy(IMAGE), ss.Energy(IMAGE, corrections=marks(entries))
    post = ss.sample(corrected, draws=4, rng=0)
    assert all(post.probability[region - 1][pixel] == 1 for pixel, region in entries.items())
    assert corrected(post.labels) == plain(post.labels)
    assert error(post.labels, TRUTH) < 0.05


def test_a_correction_uses_the_seeds_ids_and_overrules_them():
    seeds = marks({(24, x): 7 for x in range(18, 30)} | {(2, x): 40 for x in range(5, 40)})
    labels = ss.segment(ss.Energy(IMAGE, seeds=seeds).corrected(marks({(24, 24): 40}))).labels
    assert labels[24, 24] == 40 and error(labels, np.where(TRUTH == 2, 7, 40)) < 0.05


def test_a_correction_must_name_a_region():
    with pytest.raises(ValueError, match=r"names region 3.*\(1, 2\)"):
        ss.Energy(IMAGE, corrections=marks({(1, 1): 3}))
