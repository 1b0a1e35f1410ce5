"""An image like the real one whose truth is known, and a short run on it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.core.threads import Workers
from stochseg.energy.blur import Smear, decoded, looked_up
from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.instrument import with_blur
from stochseg.fitting.regression import regress, shortfall
from stochseg.fitting.smoothness import other_smoothness
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.schedules import Schedule
from stochseg.models import Poisson

_WARM_UP, _DRAWS = 6, 6  # steps, each as long as the run's gap between draws
# Each trial runs under a somewhat wrong smoothness, blur and contrast, so that the doubt about them shows in its error.
# The shares were chosen for 90% coverage on phantoms: blobs, discs, fibres and specks.
_SMOOTHNESS_DOUBT, _BLUR_DOUBT, _CONTRAST_DOUBT = 0.3, 0.1, 0.35
_PUREST = 0.9  # the quantile of a region's pixels, by how little else is blurred into them, that must show its mean
_MOST_ROLLS = 12


class Trial(NamedTuple):
    truth: int  # the number of the draw that it was simulated from
    draws: Draws  # with that draw as their reference, on which a saved run relies
    sizes: np.ndarray  # (draws, regions)
    unseen: np.ndarray  # (regions,): by how much the real image shows more of each region to be missing than this one


def run_trial(
    real: BoundEnergy,
    labels: np.ndarray,
    ids: np.ndarray,
    signs: list[int],
    contrasts: np.ndarray,
    moves: Schedule,
    thin: int,
    rng: np.random.Generator,
    workers: Workers,
    share: float = 1.0,
) -> Trial:
    """The flat `labels` are the truth, and are overwritten. `share` is that of the whole image which `real` covers."""
    if isinstance(real.model, Poisson):
        energy = replace(real, codes=_shuffled_codes(real, labels, rng))
    else:
        energy = real.on_values(_image_like(real, labels, rng))
    energy = replace(energy, smoothness=other_smoothness(real, signs[0] * _SMOOTHNESS_DOUBT))
    if real.blur is not None:
        widths = tuple(width * (1 + signs[1] * _BLUR_DOUBT) for width in real.blur.widths)
        energy = _with_wrong_contrast(energy, labels, widths, signs[2] * contrasts)
    draws = Draws(real.lattice, labels.copy(), ids, 1)
    chain = Chain(energy, energy.state(labels), [move(energy, workers) for move in moves], rng)
    for move in chain.moves:
        move.adapt(WarmUp(energy, [labels], [labels]))
    for _ in range(_WARM_UP):
        chain.step(thin)
    sizes = np.empty((_DRAWS, energy.regions))
    for row in sizes:
        chain.step(thin)
        draws.record(0, labels)
        row[:] = chain.state.counts.sum(0)[1:]
    del chain, move
    # A window stands for the whole, and so its evidence for a shift of the outlines must weigh as much.
    real, energy = (replace(each, temperature=each.temperature * share) for each in (real, energy))
    unseen = shortfall(real, draws.reference) - shortfall(energy, labels) if real.blur else np.zeros(real.regions)
    return Trial(0, draws, sizes, unseen)


def contrast_doubts(energy: BoundEnergy, labels: np.ndarray) -> np.ndarray:
    """For each region, as a share. One too thin to have pure pixels could as well be thinner and brighter."""
    doubts, boxed = np.zeros(energy.regions), energy.lattice.boxed(labels)
    if energy.blur is not None:
        smear = Smear(boxed > 0, energy.blur.widths)
        for region in range(energy.regions):
            if (members := boxed == region + 1).any():
                doubts[region] = _CONTRAST_DOUBT * max(1 - np.quantile(smear(members)[members], _PUREST), 0) ** 0.5
    return doubts


def _with_wrong_contrast(
    energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...], changes: np.ndarray
) -> BoundEnergy:
    fitted = regress(energy, labels, widths, fixed=True)
    others = energy.counts(labels).sum(0)[1:] * (1 - np.eye(energy.regions)) + 1e-9
    contrasts = fitted.means - others @ fitted.means / others.sum(1)
    return with_blur(energy, widths, fitted._replace(means=fitted.means + changes * contrasts))


def _shuffled_codes(energy: BoundEnergy, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts of photons are independent, so those of a region may trade places."""
    codes, has_data = energy.codes.copy(), energy.codes < len(energy.palette or ())
    for label in range(1, 1 + energy.regions):
        members = has_data & (labels == label)
        codes[members] = rng.permutation(codes[members])
    return codes


def _image_like(energy: BoundEnergy, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What the fit expects to see of these labels, plus the real image's own residuals, moved to other places."""
    assert energy.palette is not None
    image, known = decoded(energy.palette.means, energy.lattice.boxed(energy.codes))
    boxed, counts = energy.lattice.boxed(labels) * known, energy.counts(labels)[:-1]
    sizes = counts.sum(0).clip(1)[:, None]

    def seen(table: np.ndarray) -> np.ndarray:
        sharp = looked_up(table.astype(np.float32), boxed)
        return sharp if energy.blur is None else Smear(known, energy.blur.widths)(sharp[..., 0])[..., None]

    means = counts.T @ energy.palette.means / sizes if energy.blur is None else energy.blur.means[:, None]
    image -= seen(means)
    squares = np.zeros((1 + energy.regions, image.shape[-1]))
    _add_squares(boxed.ravel(), image.reshape(boxed.size, -1), squares)
    spread = seen(squares / sizes)
    image /= np.sqrt(spread.clip(1e-12, out=spread), out=spread)
    noise, lacking = np.zeros_like(image), known.copy()
    for _ in range(_MOST_ROLLS):
        shift, axes = rng.integers(known.shape), tuple(range(known.ndim))
        arrived = np.roll(known, shift, axes) & lacking
        np.copyto(noise, np.roll(image, shift, axes), where=arrived[..., None])
        if not (lacking := lacking & ~arrived).any():
            break
    noise[lacking] = rng.permutation(image[lacking])
    noise[~known] = np.nan
    noise *= spread
    del image, spread
    noise += seen(means)
    return noise


@kernel
def _add_squares(labels: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for x in range(len(labels)):
        for channel in range(values.shape[1]):
            sums[labels[x], channel] += values[x, channel] ** 2
