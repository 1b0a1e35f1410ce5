"""Would a level-set move improve the default schedule? Effective draws of the map per CPU second, with and without."""

import numpy as np
from common import observe, star, timed_sample

import stochseg as ss
from stochseg.mcmc.moves.levelsets import BiasedPoints, GibbsShift
from stochseg.mcmc.schedules import SCHEDULES

DOSES = (0.05, 0.5)  # of the move's own sweep, for each sweep of the default moves


def register(move: type, dose: float) -> str:
    name, lighter = f"{move.__name__} x {dose}", type(move.__name__, (move,), {"passes": dose * move.passes})
    SCHEDULES[name] = lambda energy: [*SCHEDULES["auto"](energy), lighter]
    return name


def main() -> None:
    ball = 1 + (np.linalg.norm(np.indices((32, 32, 32)) - 15.7, axis=0) < 10)
    cases = {
        "noise 0.7": (star(128), 0.7, {}),
        "noise 2": (star(128), 2.0, {}),
        "noise 1, fixed topology": (star(128), 1.0, {"topology": "fixed"}),
        "3D, noise 1": (ball, 1.0, {}),
    }
    # A name other than "auto" makes every schedule start exactly at the truth.
    SCHEDULES["default"] = SCHEDULES["auto"]
    methods = ["default", *(register(move, dose) for move in (GibbsShift, BiasedPoints) for dose in DOSES)]
    print("| Image |", *(f"{method} |" for method in methods), "\n|---|" + "--:|" * len(methods))
    for name, (truth, noise, options) in cases.items():
        energy = ss.Energy(observe(truth, noise), **options)
        runs = [timed_sample(energy, method=method, init=truth, chains=2, draws=150, rng=0) for method in methods]
        print(f"| {name} |", *(f"{post.diagnostics.map_ess / seconds:,.0f} |" for post, seconds in runs), flush=True)


if __name__ == "__main__":
    main()
