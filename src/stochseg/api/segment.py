"""`segment`: the segmentation of least energy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.large import check_fits, in_tiles
from stochseg.api.running import generator, initial_state
from stochseg.core.image import Image
from stochseg.core.threads import Workers
from stochseg.mcmc.reporter import Reporter
from stochseg.optimize.minimise import METHODS, minimise, unless_blank
from stochseg.options import Appearance, Problem, Segmenting, Tiling, one_of, refuse_unknown, takes
from stochseg.results.segmentation import Segmentation


@takes(Appearance, Problem, Segmenting, Tiling)
def segment(image: ArrayLike | Image | Energy, /, **options: Any) -> Segmentation:
    """Find the segmentation of least energy. For error bars, use `sample`.

    Parameters
    ----------
    image : array, Image or Energy
        2D or 3D, with or without channels. NaN and inf pixels are missing data.
    {options}

    Returns
    -------
    Segmentation
        With labels, their energy, measurements, and sub-pixel contours or a mesh. With `output` it is a
        `TiledSegmentation`, whose labels stay on disk.
    """
    run, tiling = Segmenting.take(options), Tiling.take(options)
    refuse_unknown(options, Appearance, Problem, Segmenting, Tiling)
    one_of("method", run.method, METHODS)
    if tiling.output is not None:
        return in_tiles(image, options, run, tiling)
    check_fits(image, options, tiling, draws=False)
    rng = generator(run.rng)
    with Workers(run.workers) as workers:
        problem = Reporter(run.callback, "fitting").during(lambda: Energy.of(image, options, workers))
        if problem.calibration is not problem.fitted.calibration:
            raise ValueError("a calibration tells how outlines scatter, which one outline cannot show; use sample")
        (energy, pyramid, costs, *_), scene = problem.fit, problem.scene
        search = minimise(energy, pyramid, costs, initial_state(problem, run), run, rng, workers)
        if energy.model is not None and energy.local is energy and run.init is None and not problem.fit.cautions:
            search = unless_blank(search, costs)
    if search.best.value == np.inf:
        raise ValueError(
            "extra returned inf for all the labels that were tried, so none is allowed; give an init that it allows, "
            "or make it a finite penalty that falls towards the allowed labels"
        )
    best = energy.ordered(search.best.state)
    return Segmentation(scene, best.labels, search.best.value, np.array(search.history), run.method)
