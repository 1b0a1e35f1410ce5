"""The result of `sample`."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.energy.flips import measure_dissent
from stochseg.energy.lattice import named
from stochseg.fitted.scene import Scene
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.mcmc.draws import Draws
from stochseg.measure.objects.table import Objects
from stochseg.measure.quantities import define
from stochseg.options import Picking, refuse_unknown, takes
from stochseg.results import saved
from stochseg.results.base import RunResult
from stochseg.results.saved import spatial_axes
from stochseg.store.archive import ArchiveReader, ArchiveWriter
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.modes import Mode, find_modes
from stochseg.uncertainty.quantity import Evidence
from stochseg.uncertainty.shifts import likeliest
from stochseg.uncertainty.simulation import Simulation
from stochseg.uncertainty.suggestion import Suggestion, suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Posterior(RunResult):
    """Many plausible segmentations of one image, and what follows from them. Maps are built when first asked for.

    Attributes
    ----------
    draws : sequence of label arrays
        Those of all chains, one chain after the other.
    diagnostics : Diagnostics
    """

    def __init__(
        self,
        scene: Scene,
        draws: Draws,
        sizes: np.ndarray,
        diagnostics: Diagnostics,
        simulation: Simulation | None = None,
        **evidence: Any,
    ) -> None:
        super().__init__(scene)
        self.draws, self.diagnostics = draws, diagnostics
        self._evidence = Evidence(draws, sizes, simulation, **evidence)

    @property
    def converged(self) -> bool:
        """Whether the diagnostics pass. If not, `diagnostics` says why."""
        return self.diagnostics.converged

    @property
    def calibrated(self) -> bool:
        """Whether a calibration has made the draws stand for the outlines that people would draw."""
        return self._evidence.calibrated

    @property
    def doubt(self) -> str:
        """ "all" if the draws hold doubt about the model, and "noise" if they are exact draws of the energy."""
        return "noise" if self._evidence.exact is None else "all"

    @cached_property
    def probability(self) -> np.ndarray:
        """(regions, *spatial): how often each pixel lies in each region, in the order of `ids`. 0 outside the mask."""
        return np.moveaxis(self.scene.lattice.crop(self.draws.frequencies.T), -1, 0)

    @cached_property
    def labels(self) -> np.ndarray:
        """The most probable region at each pixel. 0 outside the mask."""
        return named(self.scene.lattice.crop(likeliest(self.draws)), self.scene.ids)

    @cached_property
    def entropy(self) -> np.ndarray:
        """The doubt about each pixel's label, in bits: 0 when certain, 1 when torn between two regions."""
        entropy = np.zeros(self.scene.lattice.shape, np.float32)
        for probability in self.probability:
            doubtful = (probability > 0) & (probability < 1)
            entropy[doubtful] -= probability[doubtful] * np.log2(probability[doubtful])
        return entropy

    @cached_property
    def boundary_probability(self) -> np.ndarray:
        """How often each pixel shares a side with a pixel of another region."""
        lattice = self.scene.lattice
        sides = np.concatenate([lattice.strides, -lattice.strides])
        counts = np.zeros(lattice.size, np.min_scalar_type(len(self.draws)))
        for number in range(len(self.draws)):
            dissent = np.zeros(lattice.size, np.uint8)
            measure_dissent(self.draws.flat(number), sides, np.ones_like(sides), dissent)
            counts += dissent > 0
        return lattice.crop(counts).astype(np.float32) / len(self.draws)

    def measure(
        self, quantity: str | Callable[[np.ndarray], ArrayLike], region: int | None = None, **options: Any
    ) -> Estimate:
        """Measure every draw, and correct the result for bias where the image can be simulated.

        The first call runs the simulations.

        Parameters
        ----------
        quantity : str or function
            Any function from a label array to a number or an array, or one of these, in the units of `spacing`:

            - "volume" or "area": the region's size.
            - "fraction": its share of the pixels inside the mask.
            - "surface" or "perimeter": the size of its boundary with the other regions.
            - "count": its number of objects. Takes the options of `objects`.
            - "intensity": its mean value in each channel, or in one `channel`.
            - "connected": the share of it that reaches from end to end of an `axis`, by default the first.
            - "percolates": whether any of it does.
            - "thickness": its mean local thickness, or a `percentile` of that.
            - "thickness_distribution": the share of it whose local thickness lies in each of the `bins`.
            - "profile": its fraction in each slice along an `axis`.
            - "blocks": its fraction in each block, with `blocks` of them along each axis, by default 4.
            - "spread": the standard deviation of the fraction between those blocks.
        region : int
            The region's id. A function that is given one gets that region's boolean mask in place of the labels.
        """
        return self._evidence.estimate(define(quantity, region, self.scene, self.draws, **options))

    @takes(Picking)
    def objects(self, region: int, *, around: Any = None, within: Any = None, **options: Any) -> Objects:
        """A region's separate objects, matched across the draws: a table of them, and an image of their numbers.

        Parameters
        ----------
        region : int
        around : Objects, or an array of numbered objects
            Markers, such as nuclei. One object grows around each, and has its number.
        within : Objects, or an array of numbered objects
            Parents, such as cells. They add the column "parent", and let `per_parent` measure what each holds.
        {options}
        """
        refuse_unknown(options, Picking)
        return Objects(self.scene, self._evidence, region, Picking(**options), around, within)

    def suggest_mark(self) -> Suggestion | None:
        """Where one more seed would remove the most doubt from the whole map. None if the draws all agree."""
        return suggest(self.draws, self.doubt == "all")

    def modes(self, most: int = 6) -> list[Mode]:
        """Up to `most` distinct clusters of draws, the commonest first. The jitter of one outline is one mode."""
        return find_modes(self.draws, most)

    def plot_modes(self, most: int = 6) -> "Figure":
        """The outlines of each mode on the image, with its share of the draws."""
        from stochseg.plots.modes import side_by_side

        scene = self.scene
        return side_by_side(
            self.modes(most), self.ids, scene.lattice.spacing, scene.picture, scene.geometry, scene.background_label - 1
        )

    def plot(self) -> "Figure":
        """The outlines on the image, the doubt, and the volumes. A volume is shown by its three middle sections."""
        from stochseg.plots.overview import overview

        return overview(self)

    def _write(self, writer: ArchiveWriter) -> None:
        writer.facts["kind"] = "posterior"
        saved.write_evidence(writer, self.scene, self._evidence)
        writer.array("probability", self.probability, "region", *spatial_axes(self.scene))
        saved.write_diagnostics(writer, self.diagnostics)

    @classmethod
    def _read(cls, reader: ArchiveReader, scene: Scene) -> "Posterior":
        # The maps follow from the draws. They are saved for other programs, and checked since those cannot.
        reader.verify("labels")
        reader.verify("probability")
        return cls(scene, diagnostics=saved.read_diagnostics(reader), **saved.read_evidence(reader, scene)._asdict())

    def __repr__(self) -> str:
        rows = [f"  region {region} {self.measure('volume', region)}" for region in self.ids]
        return "\n".join([f"Posterior of {self.scene}", *rows, *self.cautions, str(self.diagnostics)])
