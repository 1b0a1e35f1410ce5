"""The whole energy, bound to the pixels of one image."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from stochseg.energy.blur import Blur
from stochseg.energy.crofton import Stencil
from stochseg.energy.extra import Extra
from stochseg.energy.flips import State, Terms, count_codes, measure_dissent, spatial_energy
from stochseg.energy.lattice import Lattice
from stochseg.energy.topology import adjacency
from stochseg.features.palette import Palette, encode
from stochseg.models import RegionModel

# The price of dissent beyond half of all neighbours, in units of the length that it cuts. It leaves smooth shapes
# alone and makes stray pixels rare. Chosen by the Brier score and the volume error on phantoms.
ROUGHNESS = {2: 3.0, 3: 4.0}
_BARRED = 50.0  # a cost that no pixel's flip overcomes


@lru_cache(maxsize=64)
def _boundary_tables(stencil: Stencil) -> np.ndarray:
    """For length and for roughness, by a pixel's dissent: its share of the term, and about what a flip adds to that."""
    dissent, total = np.arange(256), stencil.weights.sum()
    length, excess = dissent / 2, ROUGHNESS[stencil.steps.shape[1]] * np.maximum(dissent - total / 2, 0)
    # Between two regions, a flip turns the pixel's own dissent into its agreement, and the neighbours' by as much.
    turned = (total - dissent).clip(0)
    return stencil.unit * np.array([[length, turned - dissent], [excess, excess[turned] - excess]])


@dataclass(frozen=True, eq=False)
class Domain:
    """The pixels that take part."""

    lattice: Lattice
    inside: np.ndarray  # (size,) bool

    @cached_property
    def absence(self) -> np.ndarray:
        absent = np.zeros(self.lattice.size, np.uint8)
        measure_dissent(self.inside + np.uint8(1), self.lattice.offsets, self.lattice.stencil.weights, absent)
        return absent // 2 * self.inside


@dataclass(frozen=True, eq=False)
class BoundEnergy:
    """E = (cost[code, label] + field[pixel, label] + blur) / temperature + smoothness · (length + roughness) + extra.

    Labels run from 1 to `regions`. Arrays are laid out by `lattice`.
    """

    domain: Domain
    regions: int
    codes: np.ndarray  # (size,) uint16
    palette: Palette | None = None  # None when the field is the only data term
    model: RegionModel | None = None
    smoothness: float = 1.0
    roughness: float = 1.0  # scales ROUGHNESS
    temperature: float = 1.0
    field: np.ndarray | None = None  # (size, regions)
    offset: float = 0.0  # taken out of the field, to keep its precision
    edge_weights: np.ndarray | None = None
    seeds: np.ndarray | None = None
    blur: Blur | None = None
    keeps_topology: bool = False
    extra: Extra | None = None
    numbering: tuple[int, ...] = ()  # each region's place by rising mean, from 0, if marks have taught another order
    sole_label: int = 0  # if the image shows only noise, the region that fills it; the table of costs bars the others

    @property
    def lattice(self) -> Lattice:
        return self.domain.lattice

    @property
    def inside(self) -> np.ndarray:
        return self.domain.inside

    @cached_property
    def terms(self) -> Terms:
        """The energy as kernels take it."""
        length, roughness = _boundary_tables(self.lattice.stencil)
        shares, likely = (self.smoothness * (length + self.roughness * roughness)).astype(np.float32)
        field = np.zeros((0, 0), np.float32) if self.field is None else self.field
        return Terms(
            *self.lattice.neighbours,
            shares,
            likely,
            self.domain.absence,
            self.codes,
            field if self.temperature == 1 else field / np.float32(self.temperature),
            self.edge_weights,
            np.zeros(0, np.uint8) if self.seeds is None else self.seeds,
            adjacency(self.lattice.stencil.steps) if self.keeps_topology else None,
            self.blur.footprint(self.temperature) if self.blur else None,
        )

    @property
    def local(self) -> "BoundEnergy":
        """The energy without `extra` or a fixed topology, which are about the whole image."""
        return replace(self, extra=None, keeps_topology=False) if self.extra or self.keeps_topology else self

    @cached_property
    def island_cost(self) -> float:
        """The boundary term of one pixel that differs from all around it."""
        weights, shares = self.lattice.stencil.weights, self.terms.dissent_costs
        return float(shares[weights.sum()] + shares[weights].sum())

    @property
    def is_blank(self) -> bool:
        return self.sole_label > 0

    @property
    def is_symmetric(self) -> bool:
        """Whether renumbering the regions leaves the energy as it is."""
        is_special = self.blur or self.extra or self.keeps_topology or self.is_blank
        return self.field is None and self.seeds is None and not is_special

    def on_values(self, values: np.ndarray, luminance: np.ndarray | None = None) -> "BoundEnergy":
        """The same energy on other (*spatial, channels) pixel values, as `encode` takes them."""
        palette, codes = encode(values, luminance)
        flat = self.lattice.pad(codes.reshape(self.lattice.shape), fill=len(palette))
        return replace(self, palette=palette, codes=flat)

    def with_statistics(self, images: Iterable[np.ndarray]) -> "BoundEnergy":
        """The same energy, with the means of these images in its palette."""
        assert self.palette is not None
        return replace(self, palette=self.palette.with_statistics(self.lattice.crop(self.codes), images))

    def without_data(self, pixels: np.ndarray) -> "BoundEnergy":
        """The same energy with no data where this flat boolean array is true."""
        assert self.palette is not None
        codes = np.where(pixels, np.uint16(len(self.palette)), self.codes)
        sizes = np.bincount(codes, minlength=len(self.palette) + 1)[:-1] + 1e-9
        return replace(self, codes=codes, palette=replace(self.palette, sizes=sizes).rescaled())

    def state(self, labels: np.ndarray, costs: np.ndarray | None = None) -> State:
        """The state that owns these flat labels, with the given costs or with parameters fitted to the labels."""
        counts, dissent = self.counts(labels), self.domain.absence.copy()
        measure_dissent(labels, self.lattice.offsets, self.lattice.stencil.weights, dissent)
        blurred = self.blur.in_planes(labels) if self.blur else np.zeros(0, np.float32)
        table = self.fitted_costs(counts) if costs is None else np.array(costs, np.float32, order="C")
        return State(labels, dissent, counts, table, blurred)

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """How many pixels have each code and each of these flat labels."""
        counts = np.zeros((1 + len(self.palette or ()), 1 + self.regions), np.int64)
        count_codes(self.codes, labels, counts)
        return counts

    def obeying(self, labels: np.ndarray) -> np.ndarray:
        """A copy of flat labels that respects the mask and the seeds."""
        labels = (labels * self.inside).astype(np.uint8, copy=False)
        return labels if self.seeds is None else np.where(self.seeds, self.seeds, labels)

    def ordered(self, state: State) -> State:
        """The state with regions numbered by rising mean, or by rising variance where means cannot be told apart."""
        if self.palette is None or not self.is_symmetric:
            return state
        order = np.append(0, 1 + self.palette.rank(state.counts[:-1, 1:])[list(self.numbering) or slice(None)])
        if (np.diff(order) > 0).all():
            return state
        labels = np.argsort(order).astype(np.uint8)[state.labels]
        return state._replace(
            labels=labels, counts=state.counts.take(order, axis=1), costs=state.costs.take(order, axis=1)
        )

    def renumbered(self, order: np.ndarray) -> "BoundEnergy":
        """With the regions that were numbered by rising mean in this order, which counts them from 0."""
        blur = self.blur and replace(self.blur, means=self.blur.means[[0, *(1 + order)]])
        return replace(self, numbering=tuple(order.tolist()), blur=blur)

    def fitted_costs(self, counts: np.ndarray) -> np.ndarray:
        """The table of costs under the parameters that fit a state's counts best."""
        return self._costs(counts, "fit")

    def drawn_costs(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The table of costs under parameters drawn from their posterior."""
        return self._costs(counts, "draw", rng)

    def _costs(self, counts: np.ndarray, estimator: str, *arguments: Any) -> np.ndarray:
        costs = np.zeros(counts.shape, np.float32)
        if self.blur:
            costs[:-1, 1:] = self.blur.costs() / self.temperature
        elif self.model is not None and self.palette is not None:
            parameters = getattr(self.model, estimator)(self.palette, counts[:-1, 1:] / self.temperature, *arguments)
            costs[:-1, 1:] = self.model.costs(self.palette, parameters) / self.temperature
        if self.is_blank:
            costs[:, 1:] = costs[:, [self.sole_label]] + _BARRED * (np.arange(self.regions) + 1 != self.sole_label)
        return costs

    def value(self, state: State) -> float:
        """The energy of a state, under its present costs."""
        footprint = self.terms.blur
        blur = self.blur.value(state.labels, state.blurred, footprint) if self.blur and footprint else 0
        data = np.einsum("ij,ij", state.counts, state.costs) + (self.offset + blur) / self.temperature
        return float(data + spatial_energy(self.terms, state) + (self.extra(state.labels) if self.extra else 0))
