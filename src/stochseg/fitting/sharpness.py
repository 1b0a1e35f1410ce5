"""Whether an image's edges are blurred, judged from a pilot that took them to be sharp."""

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.blur import gaussian_taps
from stochseg.energy.flips import State
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import region_means

_DIMMED_RIM = 0.1  # of the contrast; sharp edges show under 0.05, and a blur of 0.6 pixels about 0.17
_NEAR, _NOISE_STEPS = 3, 2**15  # steps on each side of a face, and elsewhere in all
_LEEWAY = 3.0  # since a bright region's own noise and texture add to the steps
_SHARP = 0.55  # of the squared steps of sharp edges; a blur of 0.6 pixels leaves about half


def looks_blurred(pilot: Pilot) -> bool:
    """Whether the steps between pixels at boundaries are too small for sharp edges.

    Where noise leaves that open, whether rims lie nearer to the other side's mean than a pilot's errors would put them.
    """
    energy, state = pilot.energy, pilot.state
    on_rim = state.dissent - energy.domain.absence > energy.lattice.stencil.weights.sum() // 4
    rim = energy.counts(state.labels * on_rim)
    present = np.flatnonzero(rim[:-1, 1:].sum(0)) + 1
    if len(present) < 2:
        return False
    at_rim, overall = (region_means(energy, counts)[present] for counts in (rim, state.counts))
    # Labels fitted without blur put the middle regions between the outer ones, so each of those borders on its next.
    contrasts = np.diff(np.sort(overall))[[0, -1]].sum()
    is_dimmed = np.ptp(overall) - np.ptp(at_rim) > _DIMMED_RIM * contrasts * (1 + 1.5 * pilot.depth)
    least, most = _sharpness(pilot)
    return bool(most < _SHARP or (is_dimmed and least < _SHARP))


def is_too_sharp_for(pilot: Pilot, widths: tuple[float, ...]) -> bool:
    """Whether the steps at boundaries rule out this blur, which has then been fitted to mottling and not to edges."""
    left = (gaussian_taps(max(widths)) ** 2).sum()  # of the squared steps of a sharp edge
    return _LEEWAY * left < _SHARP and bool(_sharpness(pilot)[0] > _LEEWAY * left)


def _sharpness(pilot: Pilot) -> tuple[float, float]:
    """The squared steps between pixels near outlines, over those of sharp edges: at least along one axis, and at most
    along all together. A misplaced outline looks blurred too, but these do not care where it lies.
    """
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None
    image, means = np.append(energy.palette.means[:, 0], np.nan), region_means(energy, state.counts)
    sums, gap = np.zeros((len(energy.lattice.strides), 2, 4)), energy.lattice.size // _NOISE_STEPS | 1
    edge = np.flatnonzero(state.dissent > energy.domain.absence)
    for stride, (near, far) in zip(energy.lattice.strides, sums, strict=True):
        _add_steps(image, means, energy.codes, state, stride, edge, gap, near, far)
    counts = sums[..., 0]
    if counts.min() < 2:
        return -np.inf, np.inf
    steps, squares, sharp = np.moveaxis(sums[..., 1:], -1, 0) / counts
    doubts = np.sqrt(((squares - steps**2).clip(0) / counts).sum(1))
    excess, doubts, sharp = counts[:, 0] * [steps[:, 0] - steps[:, 1], doubts, sharp[:, 0] + 1e-12]
    return ((excess - 2 * doubts) / sharp).min(), (excess.sum() + 3 * np.linalg.norm(doubts)) / sharp.sum()


@kernel
def _add_steps(
    image: np.ndarray,
    means: np.ndarray,
    codes: np.ndarray,
    state: State,
    stride: int,
    edge: np.ndarray,
    gap: int,
    near: np.ndarray,
    far: np.ndarray,
) -> None:
    """Sum up the steps along one axis: those near faces between regions, and some of those far from any."""
    labels, stop = state.labels, len(codes) - stride
    for x in edge:
        if labels[x] != labels[x + stride] and labels[x + stride]:
            for y in range(x - _NEAR * stride, x + _NEAR * stride + 1, stride):
                if 0 <= y < stop:
                    _add_step(
                        image[codes[y]] - image[codes[y + stride]], means[labels[y]] - means[labels[y + stride]], near
                    )
    for x in range(0, stop, gap):
        if not state.dissent[x]:
            _add_step(image[codes[x]] - image[codes[x + stride]], 0.0, far)


@inlined
def _add_step(step: float, sharp: float, sums: np.ndarray) -> None:
    if not np.isnan(step):
        sums[0], sums[1], sums[2], sums[3] = sums[0] + 1, sums[1] + step**2, sums[2] + step**4, sums[3] + sharp**2
