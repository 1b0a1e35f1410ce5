"""How much sooner `sample` ends on all cores than on one, with its four chains, and with a single one.

python benchmarks/cores.py
"""

import timeit
from functools import partial

import numpy as np
import phantoms

import stochseg as ss

if __name__ == "__main__":
    print("| Image | Four chains | One chain of 40 draws |\n|---|---|---|")
    for shape, repeats in {(512, 512): 9, (2048, 2048): 3, (96, 96, 96): 2}.items():
        rng = np.random.default_rng(0)
        image, gains = phantoms.gaussian(rng, phantoms.blobs(rng, shape, min(shape[0] / 14, 36)), 0.8), []
        for options in ({}, {"chains": 1, "draws": 40}):
            alone, together = (
                min(timeit.repeat(partial(ss.sample, image, rng=0, workers=count, **options), number=1, repeat=repeats))
                for count in (1, None)
            )
            gains.append(f"{alone / together:.2f}")
        print(f"| {shape[0]}{'²³'[len(shape) - 2]} | {' | '.join(gains)} |", flush=True)
