"""The classical active contour: gradient descent of level sets, with the regions' parameters refitted as they move."""

from stochseg.optimize.contours import Contours
from stochseg.optimize.search import Search, judged

# Moves without progress that end it. On noisy phantoms a front can creep for 100 moves before it breaks free.
_PATIENCE = 128


def descend(search: Search, patience: int | None) -> None:
    contours = Contours(search.energy, search.present.state, search.workers)
    while search.goes_on("descent", patience or _PATIENCE):
        search.step_to(judged(search.energy, contours.moved(search.present.state)))
