"""`cells`: nuclei, a cell around each, and the foci in each cell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from stochseg.api.foci import focus_chances, usual_diameter
from stochseg.api.running import generator
from stochseg.api.sample import sample
from stochseg.core.image import Image
from stochseg.fitted.model import Model
from stochseg.fitted.scene import checked_index
from stochseg.options import Appearance, Picking, Problem, Sampling, one_of, refuse_unknown, takes
from stochseg.options.command import Staining, among
from stochseg.results.cells import BRIGHT, CellTable

_OF_REGION_MODELS = {"model", "blur", "smoothness"}  # which foci do without


@takes(Staining, Picking)
def cells(image: ArrayLike | Image, /, *, models: Mapping[str, Model] = {}, **options: Any) -> CellTable:
    """Find the nuclei in a fluorescence image, grow a cell around each, and count the foci in each cell.

    It also takes the options of `sample`, such as `channel_axis`, `spacing`, `mask` and `rng`.
    `split`, `min_size` and `max_size` concern the nuclei, and `exclude_border` the cells.

    Parameters
    ----------
    image : array or Image
        2D or 3D, with a channel for each stain. Stained things are bright.
    models : mapping
        A fitted model for "nuclei", and one for "cells". Images that will be compared should share these.
    {options}
    """
    staining, picking = Staining.take(options), among(options, Picking)
    Picking.take(options)  # refuses bad values before the runs
    refuse_unknown(options, Staining, Picking, Appearance, Problem, Sampling)
    for part in models:
        one_of("a key of models", part, ("nuclei", "cells"))
    root, checkpoint = generator(options.pop("rng", None)), options.pop("checkpoint", None)

    def run(part: str, **own: Any) -> Any:
        own |= {"checkpoint": checkpoint and f"{checkpoint}-{part}", "rng": int(root.integers(2**63))}
        shared = options if part != "foci" else {name: options[name] for name in options.keys() - _OF_REGION_MODELS}
        return sample(image, **shared | own, channels=[getattr(staining, part)], like=_model(models.get(part)))

    runs = {"nuclei": run("nuclei")}
    # A nucleus at the border still claims its cytoplasm, which would otherwise go to its neighbours.
    border = {"exclude_border": picking.pop("exclude_border", False)}
    found = {"nuclei": runs["nuclei"].objects(BRIGHT, **picking | (border if staining.cells is None else {}))}
    if staining.cells is not None:
        runs["cells"] = run("cells")
        found["cells"] = runs["cells"].objects(BRIGHT, around=found["nuclei"], **border)
    if staining.foci is not None:
        scene, parents = runs["nuclei"].scene, found.get("cells", found["nuclei"])
        assert scene.pixels is not None
        values, spacing = scene.pixels[..., checked_index("foci", staining.foci, scene.channels)], scene.lattice.spacing
        diameter = staining.focus_diameter or usual_diameter(parents["diameter"], min(spacing))
        chances = focus_chances(values, spacing, parents.labels > 0, diameter, staining.focus_height)
        runs["foci"] = run("foci", prior=chances)
        found["foci"] = runs["foci"].objects(BRIGHT, within=parents)
    return CellTable(runs, found)


def _model(model: Model | None) -> Model | None:
    """A stain is the bright region however much of the image it covers, so an image without it is empty."""
    return model and replace(model, background=model.ids[0])
