"""From an energy and the options of a run to the lowest labels that a search finds."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.anneal import anneal
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.optimize.descent import descend
from stochseg.optimize.fusion import fuse
from stochseg.optimize.search import Search
from stochseg.options import Segmenting

METHODS = ("auto", "descent", "anneal")


def minimise(
    energy: BoundEnergy,
    pyramid: Pyramid,
    costs: np.ndarray,
    init: State | None,
    run: Segmenting,
    rng: np.random.Generator,
    workers: Workers,
) -> Search:
    start, callback = init, run.callback or (lambda progress: None)
    if start is None or (run.method == "auto" and not energy.keeps_topology):
        # Its seed is fixed, so that a descent from it is the same in every run.
        start = CoarseToFine(energy, pyramid, costs).search(np.random.default_rng(0), workers=workers)
    search = Search(energy, pyramid, start, rng, workers)
    methods = {
        "auto": lambda: fuse(search, init, run),
        "descent": lambda: descend(search, run.patience),
        "anneal": lambda: anneal(search, run),
    }

    def report() -> None:
        callback(search.progress)

    workers.map(lambda method: method(), [methods[run.method]], report)
    return search
