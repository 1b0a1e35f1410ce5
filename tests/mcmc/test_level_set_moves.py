"""The level-set moves, alone, against enumeration; and wrong versions of them, which the same harness must reject."""

import inspect
import types
from itertools import product

import pytest
from enumeration import CASES, Tiny, run_alone

from stochseg.mcmc.moves.levelsets import (
    BiasedPoints,
    BiasedWholeImage,
    GibbsShift,
    UnbiasedPoints,
    UnbiasedWholeImage,
    filtered,
    whole_image,
)

SIZE = {"copies": 2000, "batches": 64, "rounds": 3, "sweeps": 1}
SMALL, LONG = SIZE | {"batches": 16}, SIZE | {"rounds": 6}
ROWS = Tiny((3, 4), spacing=(2, 1))  # a ball of radius 1 is three pixels here, so each term of a step weighs much
# A whole-image step is judged as one, so it needs few copies and many steps.
WHOLE = {"copies": 2, "batches": 200, "rounds": 12, "sweeps": 80}
LIFT = "rise += lift(terms, state, magnitudes, window.level_set, x, height)"


def with_radii(move, *radii):
    """By default most steps touch one pixel, which would hide a fault in the wider ones."""
    return type(move.__name__, (move,), {"radii": radii})


def altered(module, right, wrong):
    """A copy of a module with one change to its source. Its kernels stay out of the disk cache."""
    source = inspect.getsource(module)
    assert source.count(right) == 1
    copy = types.ModuleType("altered")
    exec("import numba\n" + source.replace(right, wrong).replace("@kernel", "@numba.njit"), vars(copy))
    return copy


@pytest.mark.parametrize(
    ("move", "tiny"), [*product([BiasedPoints, GibbsShift], CASES), (UnbiasedPoints, CASES[0])], ids=str
)
def test_matches_enumeration(move, tiny):
    verdict = run_alone(move, tiny, **SIZE)
    assert verdict.is_exact
    assert verdict.is_sharp


@pytest.mark.parametrize(("tiny", "topology"), [(ROWS, None), (ROWS, "fixed"), (CASES[1], "fixed")], ids=str)
@pytest.mark.parametrize("move", [BiasedPoints, GibbsShift])
def test_steps_of_many_pixels_match_enumeration(move, tiny, topology):
    verdict = run_alone(with_radii(move, 1), tiny, **(SIZE if topology else LONG), topology=topology)
    assert verdict.is_exact
    assert verdict.mobility > 0.01


@pytest.mark.parametrize(
    ("right", "wrong", "size"),
    [
        pytest.param("odds *= chance", "pass", SMALL, id="chosen points"),
        pytest.param("odds *= 1 - chance", "pass", LONG, id="other points"),
        pytest.param(" - misfit / (2 * _SPREAD**2)", "", SMALL, id="values"),
        pytest.param(LIFT, f"rise += magnitudes[x]; {LIFT}; rise -= magnitudes[x]", SMALL, id="reference density"),
    ],
)
def test_dropping_a_term_of_the_ratio_is_rejected(right, wrong, size):
    move = with_radii(altered(filtered, right, wrong).BiasedPoints, 1)
    assert not run_alone(move, ROWS, **size).is_exact


def test_flipping_in_one_order_under_a_fixed_topology_is_rejected():
    move = with_radii(altered(filtered, "uniform(stream) < 0.5", "False").BiasedPoints, 1)
    assert not run_alone(move, ROWS, **SIZE, topology="fixed").is_exact


@pytest.mark.parametrize(
    ("move", "tiny", "topology"),
    [
        *product([BiasedWholeImage], CASES[:3], [None]),
        (BiasedWholeImage, CASES[0], "fixed"),
        (UnbiasedWholeImage, CASES[0], None),
    ],
    ids=str,
)
def test_whole_image_steps_match_enumeration(move, tiny, topology):
    verdict = run_alone(move, tiny, **WHOLE, topology=topology)
    assert verdict.is_exact
    assert verdict.precision < 0.02
    assert verdict.mobility > 0.03


def test_a_whole_image_step_that_forgets_the_places_without_a_point_is_rejected():
    move = altered(whole_image, "total += misses[_slot(gain)] - misses[_slot(0)]", "pass").BiasedWholeImage
    assert not run_alone(move, CASES[0], **WHOLE).is_exact
