"""From an energy and the options of a run to the lowest labels that a search finds."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.anneal import anneal
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.optimize.contours import Contours
from stochseg.optimize.fusion import fuse
from stochseg.optimize.quench import quench
from stochseg.optimize.search import Search, judged
from stochseg.options import Segmenting

METHODS = ("auto", "descent", "anneal")
_SLACKER = (0.6, 0.36)  # shares of the smoothness, under which outlines of faint regions are looked for
# Moves without progress that end a descent. On noisy phantoms a front can creep for 100 moves before it breaks free.
_PATIENCE = 128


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
        "descent": lambda: _descend(search, run.patience),
        "anneal": lambda: anneal(search, run),
    }

    def report() -> None:
        callback(search.progress)

    workers.map(lambda method: method(), [methods[run.method]], report)
    return search


def unless_blank(search: Search, costs: np.ndarray) -> Search:
    """The same search, or if it ended with a single region, a local minimum of the energy that has several.

    A blank image can have less energy than any one outline of a faint object, and yet be far less likely than all of
    them together. `costs` are those of the regions that the fit found.
    """
    energy, workers = search.energy, search.workers
    for stiffness in _SLACKER if _is_blank(search.best.state) else ():
        state = CoarseToFine(energy, search.pyramid, costs).search(np.random.default_rng(0), stiffness=stiffness)
        faint = Search(energy, search.pyramid, state.copy(), search.rng, workers)
        quench(energy, state, workers)
        if not _is_blank(state):
            faint.step_to(judged(energy, state))
            return faint
    return search


def _is_blank(state: State) -> bool:
    return np.count_nonzero(state.counts[:, 1:].any(0)) == 1


def _descend(search: Search, patience: int | None) -> None:
    """The classical active contour: gradient descent of level sets, with the parameters refitted as they move."""
    contours = Contours(search.energy, search.present.state, search.workers)
    while search.goes_on("descent", patience or _PATIENCE):
        search.step_to(judged(search.energy, contours.moved(search.present.state)))
