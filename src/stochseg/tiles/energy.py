"""The energy of any part of an image, under one model that was fitted to a sample of it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.energy.blur import Blur
from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.given import with_costs, with_edges
from stochseg.energy.lattice import Lattice, ranks
from stochseg.energy.pyramid import Pyramid
from stochseg.features.catalogue import Features
from stochseg.features.edges import edge_weights
from stochseg.features.palette import Codebook, Palette
from stochseg.features.quantise import Tree
from stochseg.features.saturation import Saturation
from stochseg.features.standardise import Scale
from stochseg.features.texture.filters import Learnt
from stochseg.fitted.model import Model
from stochseg.fitting.learning.classifier import Classifier
from stochseg.fitting.light import Light
from stochseg.fitting.marks import guide
from stochseg.fitting.marks.prior import checked_prior
from stochseg.fitting.resolve import Choices, Fit
from stochseg.measure.blocks import Box, corner_of, shape_of, within
from stochseg.options import Running
from stochseg.tiles.folder import Crop
from stochseg.tiles.records import RunRecord
from stochseg.uncertainty.calibration import Calibration
from stochseg.uncertainty.misfit import Misfit

FEATURE_REACH = 24  # pixels; the widest filter and window of the named features reach 21


class TileOptions(NamedTuple):
    """What tasks take from the call itself, since a folder cannot hold all of it."""

    run: Running
    choices: Choices
    model: Model | None = None
    classifier: Classifier | None = None
    calibration: Calibration | None = None
    features: Features | None = None
    own_features: Callable[[np.ndarray], np.ndarray] | None = None  # the user's, of (*spatial, channels) pixels
    edge_blur: float | None = None  # if edges are to be looked for
    balloon: float = 0.0
    prior_alone: bool = False  # whether the image has no say beside a prior

    def reach(self, plan: RunRecord) -> int:
        """From how many pixels away the image bears on a pixel's costs, other than by blur."""
        reach = FEATURE_REACH if self.features or self.own_features else 0
        reach = max(self.classifier.margin(plan.spacing)) if self.classifier else reach
        return max(reach + round(4 * (self.edge_blur or 0)), guide.MARGIN if "prior" in plan.layers else 0)


@dataclass(frozen=True, eq=False)
class FixedCosts:
    """A region model whose costs do not follow the labels, so that a region may be missing from a tile."""

    table: np.ndarray

    def fit(self, palette: Palette, counts: np.ndarray) -> None:
        return None

    def costs(self, palette: Palette, parameters: None) -> np.ndarray:
        return self.table


class _BlurNumbers(NamedTuple):
    widths: np.ndarray
    means: np.ndarray
    variance: float


@dataclass(frozen=True, eq=False)
class SharedFit:
    """All that a run takes from the image as a whole. It holds no pixels, and is filled in as the fit goes on."""

    scale: Scale | None = None  # None for given costs
    learnt: Learnt = field(default_factory=dict)
    feature_scale: Scale | None = None
    saturation: Saturation | None = None
    exposure: Scale | None = None  # as a classifier takes it
    prior_is_mask: bool = False
    light: Light | None = None
    turn: np.ndarray | None = None  # with `tree`, the codebook
    tree: Tree | None = None
    palette: Palette | None = None
    table: np.ndarray | None = None  # (codes, regions) costs, if there is a region model
    weights: Any = (None, None)  # the smoothness and the temperature
    blur: _BlurNumbers | None = None
    sole_label: int = 0  # if the image shows only noise
    edge_level: Any = (0.0, 0.0)  # the shift and the spread of blurred outlines
    misfit: Misfit | None = None
    radius: float | None = None  # in which a calibration counts

    def features(self, crop: Crop, options: TileOptions, spacing: tuple[float, ...]) -> np.ndarray:
        """Before their own scale is applied. Without any, the standardised pixels."""
        assert self.scale is not None
        if options.own_features:
            return options.own_features(crop.pixels)
        values = self.scale.applied(crop.pixels, crop.inside)
        if options.features:
            return np.where(np.isnan(values[..., :1]), np.nan, options.features.compute(values, spacing, self.learnt))
        return values

    def values(self, crop: Crop, options: TileOptions, spacing: tuple[float, ...]) -> np.ndarray | None:
        """What is segmented, still under any uneven light."""
        if self.scale is None:
            return None
        values = self.features(crop, options, spacing)
        if self.saturation:
            self.saturation.undo(values, spacing)
        return self.feature_scale.applied(values, crop.inside) if self.feature_scale else values

    def given(
        self, crop: Crop, values: np.ndarray | None, options: TileOptions, plan: RunRecord, ids: np.ndarray
    ) -> BoundEnergy:
        """The energy with the terms that need no fit: mask, marks, given costs, edges and balloon."""
        lattice = Lattice(crop.inside.shape, plan.spacing)
        energy = BoundEnergy(Domain(lattice, lattice.pad(crop.inside)), len(ids), np.zeros(lattice.size, np.uint16))
        if marks := [crop.layers[name] for name in ("seeds", "corrections") if np.any(crop.layers.get(name))]:
            energy = replace(
                energy, seeds=lattice.pad(ranks(np.where(marks[-1], marks[-1], marks[0]) * crop.inside, ids))
            )
        if plan.is_costs:
            energy = with_costs(energy, np.moveaxis(crop.pixels, -1, 0))
        edges = crop.layers.get("edges")
        if options.edge_blur is not None and values is not None:
            edges = edge_weights(values, plan.spacing, options.edge_blur, self.learnt)
        return replace(with_edges(energy, edges, options.balloon), temperature=options.choices.temperature or 1.0)

    def classified(
        self, energy: BoundEnergy, crop: Crop, classifier: Classifier, shape: tuple[int, ...]
    ) -> tuple[BoundEnergy, tuple[Doubt, ...], tuple[str, ...]]:
        """With the classifier's costs, and its doubt and cautions. `shape` is that of the whole image."""
        spacing, corner = energy.lattice.spacing, corner_of(crop.box)
        costs, doubt, cautions = classifier.predict(crop.pixels, crop.inside, spacing, self.exposure, corner, shape)
        return with_costs(energy, costs), (doubt,), cautions

    def guided(
        self, energy: BoundEnergy, crop: Crop, values: np.ndarray | None, options: TileOptions, choices: Choices
    ) -> Fit:
        """Under the prior. A part of it may look like a mask, so that was settled for the whole image."""
        maps = np.moveaxis(crop.layers["prior"], -1, 0)
        if self.prior_is_mask:
            maps = maps[0] > 0 if energy.regions == 2 else maps[0]
        else:
            maps = np.where(
                crop.inside, np.stack([1 - maps[0], maps[0]]) if len(maps) == 1 else maps, 1 / energy.regions
            )
        prior = checked_prior(maps, crop.inside.shape, energy.regions)
        assert prior is not None
        seen = None if options.prior_alone else values
        return guide.guided_fit(energy, prior.guide(energy.lattice.spacing), seen, False, choices)

    def with_fit(self, energy: BoundEnergy, costs: np.ndarray, values: np.ndarray | None) -> "SharedFit":
        """From the energy that was fitted to these values, and the costs of one of its states."""
        shared = replace(self, weights=(energy.smoothness, energy.temperature), sole_label=energy.sole_label)
        if energy.model is None or values is None:
            return shared
        blur = _BlurNumbers(np.array(own.widths), own.means, own.variance) if (own := energy.blur) else None
        (turn, tree), table = Codebook.of(values), costs[:-1, 1:] * energy.temperature
        return replace(shared, turn=turn, tree=tree, palette=energy.palette, table=table, blur=blur)

    def on(
        self, box: Box, crop: Crop, values: np.ndarray | None, options: TileOptions, plan: RunRecord, ids: np.ndarray
    ) -> Fit:
        """The fit on any box of the image, from a crop that reaches as far beyond it as any filters do."""
        energy, doubts = self.given(crop, values, options, plan, ids), tuple[Doubt, ...]()
        smoothness, temperature = map(float, self.weights)
        if options.classifier:
            energy, doubts, _ = self.classified(energy, crop, options.classifier, plan.shape)
        elif "prior" in crop.layers:
            guided = self.guided(energy, crop, values, options, Choices([], smoothness, temperature))
            energy, doubts = guided.energy, guided.doubts
        part = within(box, crop.box)
        energy = replace(_cut(energy, part), smoothness=smoothness, temperature=temperature)
        doubts = tuple(replace(doubt, shares=doubt.shares[part]) for doubt in doubts)
        if self.palette is not None:
            assert values is not None and self.turn is not None and self.tree is not None and self.table is not None
            values = values[part].copy()
            if self.light is not None:
                self.light.undo(values, corner_of(box))
            codes = energy.lattice.pad(Codebook(self.turn, self.tree).codes(values), fill=len(self.palette))
            energy = replace(
                energy, codes=codes, palette=self.palette, model=FixedCosts(self.table), sole_label=self.sole_label
            )
            if self.blur is not None:
                numbers = tuple(self.blur.widths.tolist()), self.blur.means, self.blur.variance
                energy = replace(energy, blur=Blur(energy.lattice, self.palette.means[:, 0], codes, *numbers))
        costs = energy.fitted_costs(np.zeros((1 + len(energy.palette or ()), 1 + energy.regions)))
        return Fit(energy, Pyramid(energy), costs, doubts=doubts)

    def arrays(self) -> dict[str, Any]:
        """All of it, as arrays with names such as "light.gain"."""
        named: dict[str, Any] = {}
        for name, part in vars(self).items():
            if name in _PARTS and part is not None:
                entries = part if name == "learnt" else asdict(part) if name == "palette" else part._asdict()
                named |= {f"{name}.{key}": value for key, value in entries.items()}
            elif part is not None:
                named[name] = part
        return named

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "SharedFit":
        found: dict[str, Any] = {}
        for key in arrays:
            name, _, entry = key.partition(".")
            if name in cls.__dataclass_fields__:
                value = array if (array := arrays[key]).ndim else array.item()
                found[name] = found.get(name, {}) | {entry: value} if entry else value
        return cls(**{name: _PARTS[name](**part) if name in _PARTS else part for name, part in found.items()})


def _cut(energy: BoundEnergy, part: Box) -> BoundEnergy:
    """A part of an energy that has no region model."""
    whole, lattice = energy.lattice, Lattice(shape_of(part), energy.lattice.spacing)
    inside, codes, costs, edges, seeds = (
        None if flat is None else lattice.pad(whole.crop(flat)[part])
        for flat in (energy.inside, energy.codes, energy.field, energy.edge_weights, energy.seeds)
    )
    assert inside is not None and codes is not None
    return BoundEnergy(Domain(lattice, inside), energy.regions, codes, field=costs, edge_weights=edges, seeds=seeds)


_PARTS: dict[str, Callable[..., Any]] = {
    "scale": Scale,
    "learnt": dict,
    "feature_scale": Scale,
    "exposure": Scale,
    "saturation": Saturation,
    "light": Light,
    "tree": Tree,
    "palette": Palette,
    "blur": _BlurNumbers,
    "misfit": Misfit,
}
