"""Where the detector is not linear, or its blur not Gaussian, the middle of an edge is not where the outline lies."""

from itertools import count

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.energy.blur import Smear, decoded, looked_up
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import code_shares

# Rayleigh's distribution, in units of the noise: what a magnitude image, such as an MRI scan, shows without a signal.
_MEAN, _SPREAD, _SKEW = 1.253, 0.655, 0.631
_TOLERANCE = 0.25  # of each of these
_FEWEST_VALUES = 18  # a count of photons is as skewed, with fewer
# The next three were chosen on blurred blobs and discs, by the coverage of their areas.
_GAIN = 1.8  # on the sag of an edge, since the fitted blur and contrast give way to it too
_TRUST = 0.3  # the error of the resulting shift, as a share of it
_TAIL_DOUBT = 0.3  # the error of the level, over the share of the light in a blur's tail
_TAIL_WIDTH, _LEAST_TAIL = 3.0, 0.02  # in widths of the blur; and the share that may be an error of the fit
_STEPS = 4096  # of a table, which is far quicker than the normal distribution's functions
_SMOOTHING = 1.2  # pixels, by which an outline is placed between the pixels


def response_doubts(pilot: Pilot, level_doubt: float) -> tuple[Doubt, ...]:
    """For Rician noise, for a blur with a long tail, and for a level that is in doubt by this share of the contrast."""
    return moved_outlines(pilot, *edge_level(pilot, level_doubt))


def edge_level(pilot: Pilot, level_doubt: float) -> tuple[float, float]:
    """The shift and the spread that `moved_outlines` takes. They hold for any part of the image."""
    if pilot.energy.blur is None:
        return 0.0, 0.0
    shift = _rician_shift(pilot)
    return shift, float(np.linalg.norm([level_doubt, _TRUST * shift, _TAIL_DOUBT * _tail_share(pilot)]))


def _tail_share(pilot: Pilot) -> float:
    """The share of the light that a much wider blur carries, if beyond chance. A Gaussian has no such tail."""
    energy = pilot.energy
    assert energy.palette is not None and energy.blur is not None
    image, known = decoded(energy.palette.means[:, 0], energy.lattice.boxed(energy.codes))
    sharp = looked_up(energy.blur.means, energy.lattice.boxed(pilot.state.labels))
    expected = Smear(known, energy.blur.widths)(sharp)
    tail = Smear(known, tuple(_TAIL_WIDTH * width for width in energy.blur.widths))(sharp) - expected
    # Pixels on an outline chose their labels by their own noise.
    tail *= energy.lattice.boxed(pilot.state.dissent <= energy.domain.absence)
    size = float(np.vdot(tail, tail)) + 1e-9
    share = abs(float(np.vdot(image - expected, tail))) / size
    return share if share > _LEAST_TAIL + 2.5 * np.sqrt(energy.blur.variance * energy.temperature / size) else 0.0


def _rician_shift(pilot: Pilot) -> float:
    """The share of the contrast by which edges sag towards the darkest region, if that is Rayleigh's noise floor."""
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None and energy.blur is not None
    rim = energy.lattice.dilated(state.dissent > energy.domain.absence, round(2 * max(energy.blur.widths)))
    shares, values = code_shares(energy.counts(state.labels * ~rim)[:-1, 1:]), energy.palette.means[:, 0]
    means = values @ shares
    dark, bright = np.argsort(energy.blur.means[1:])[:2]
    offsets = values - means[dark]
    if np.count_nonzero(shares[:, dark]) < _FEWEST_VALUES:
        return 0.0
    spread = np.sqrt(offsets**2 @ shares[:, dark])
    noise, skew, floor = (
        spread / _SPREAD,
        (offsets / spread) ** 3 @ shares[:, dark],
        -offsets[shares[:, dark] > 0].min(),
    )
    elsewhere = np.sqrt((values - means[bright]) ** 2 @ shares[:, bright]) or noise  # thin regions are all rim
    if not np.allclose([skew / _SKEW, floor / noise / _MEAN, elsewhere / noise], 1, atol=_TOLERANCE):
        return 0.0
    signal = (energy.blur.means[1 + bright] - means[dark]) / noise + _MEAN
    # The fraction is within 0.003 of the mean sag over a Gaussian edge, for signals from 2.5 to 20.
    return float(_GAIN * 0.62 / (signal + 2.3))


def moved_outlines(pilot: Pilot, shift: float, spread: float) -> tuple[Doubt, ...]:
    """The darkest region recedes by `shift`, and all outlines stray alike by `spread`, in shares of the contrast."""
    if not spread:
        return ()
    from scipy.special import ndtr, ndtri

    energy, labels = pilot.energy, pilot.energy.lattice.boxed(pilot.state.labels)
    assert energy.blur is not None
    smear = Smear(labels > 0, tuple(_SMOOTHING * min(energy.lattice.sides) / side for side in energy.lattice.sides))
    slope = _SMOOTHING / (np.sqrt(2 * np.pi) * np.mean(energy.blur.widths))  # of a blurred edge, per unit of depth
    shares = np.empty((energy.regions, *labels.shape), np.float32)
    for share, label, mean in zip(shares, count(1), energy.blur.means[1:]):
        share[...] = smear(members := labels == label)
        # Smoothing must not shrink it. The limit is for a region that is missing, or fills all.
        level = ndtri(np.quantile(share[labels > 0], 1 - members[labels > 0].mean())).clip(-1, 1)
        depths = ndtri(np.linspace(0, 1, _STEPS + 1).clip(1e-6, 1 - 1e-6)) - level
        table = ndtr((slope * depths + (shift if mean > energy.blur.means[1:].min() else -shift)) / spread)
        share[...] = looked_up(table.astype(np.float32), np.rint(share * _STEPS).astype(np.uint16))
    shares /= shares.sum(0).clip(1e-9)
    return (Doubt(np.moveaxis(shares, 0, -1).reshape(*energy.lattice.shape, -1), shared=0.0, own=0.95),)
