"""The energy for objects that marks or a box pick out. Their reach becomes a field, and teaches how regions look."""

from dataclasses import fields, replace

import numpy as np

from stochseg.core.threads import ALONE
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.picked import PickedEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.marks.reach import Reach
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.residuals import neighbour_correlation
from stochseg.fitting.resolve import Choices, Fit, blur_aware
from stochseg.fitting.shading import flattened
from stochseg.fitting.smoothness import suited_smoothness, thicknesses
from stochseg.models import LocalMeans, Mixture

PICKED_MODEL = Mixture(5)  # as many components as GrabCut has
# For the contrast-sensitive boundary, by dimension. In 2D the constants here were chosen on 13 photographs, by overlap
# and Brier score; in 3D this one is scaled as the least smoothness is that keeps a volume from breaking into specks.
CONTRAST_SMOOTHNESS = {2: 2.5, 3: 1.4}
_SLACK = 0.21  # a weight at which that boundary melts; just at the melting point, near 0.3, chains are slow
_FULL_DOUBT = 0.45  # the chance that two pilot segmentations differ at a cell, from which it gets all of the slack
_HEAT = 0.2  # the temperature of an image without noise, over its thinnest region's thickness; 1 does as well, slowly
_LEAST_SHARE = 0.02  # so that strong evidence at a pixel can overrule its cell
_BARRED = 1e4  # stands for an infinite cost


def contrast_boundary(weights: np.ndarray, reach: Reach) -> np.ndarray:
    """Edge weights, slackened where the reach is in doubt.

    A taut outline makes one answer for a patch e^100 times likelier than the other, however little is known.
    """
    doubt = np.minimum((1 - (reach.shares**2).sum(1, keepdims=True)) / _FULL_DOUBT, 1)
    return np.clip(weights + reach.graph.on_pixels(doubt)[..., 0] * (_SLACK - weights), 0, 1)


def fit_picked(problem: BoundEnergy, reach: Reach, choices: Choices) -> Fit:
    """`problem` has the marks, the edge weights, and any costs that were given."""
    lattice, model = problem.lattice, choices.models[0] if choices.models else None
    energy = replace(problem.local, model=model, temperature=1.0)
    pyramid = Pyramid(energy)
    labels = np.append(1 + reach.shares.argmax(1), 0).astype(np.uint8).take(reach.graph.cells)
    pilot = Pilot(energy, energy.state(energy.obeying(lattice.pad(labels))), 0)
    if isinstance(model, LocalMeans):
        pilot = flattened(pilot, energy, pyramid)
    temperature = choices.temperature or (1.0 if model is None else _suited_temperature(pilot))
    pilot = pilot.changed(temperature=float(temperature)).settled()
    smoothness = suited_smoothness(pilot.energy, pilot.state) if choices.smoothness is None else choices.smoothness
    field = lattice.pad(_field(reach))
    if problem.field is not None:
        field += problem.field
    pilot = pilot._replace(energy=replace(pilot.energy, smoothness=smoothness, field=field))
    if model is not None:
        pilot = pilot.improved(pyramid)
    if choices.blur is not None:
        pilot = blur_aware(pilot, energy, choices, pyramid, ALONE)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    picked = PickedEnergy(**{each.name: getattr(final, each.name) for each in fields(final)})
    return Fit(picked, pyramid, pilot.state.costs)


def _suited_temperature(pilot: Pilot) -> float:
    """1 for independent noise. What varies within a photographed object is as wide as its parts, and so is this."""
    likeness = max(neighbour_correlation(pilot.energy, pilot.state), 0) ** 2
    return round(max(float(_HEAT * likeness * thicknesses(pilot.energy, pilot.state).min()), 1.0), 1)


def _field(reach: Reach) -> np.ndarray:
    """(*spatial, regions) costs."""
    field = -np.log(reach.graph.on_pixels(reach.shares).clip(0) + _LEAST_SHARE)
    if not reach.allowed.all():
        field += np.pad(~reach.allowed * np.float32(_BARRED), ((0, 1), (0, 0))).take(reach.graph.cells, axis=0)
    return field
