"""The cost of a step of `evolve`, against the size of the image and against the size of the front.

    python benchmarks/evolve.py

A step has speed, curvature and a grid of noise sources, and its cost includes redistancing. The set-up, which
reads the whole image once, is timed apart. Times are CPU times, the best of three.
"""

import time

import numpy as np

from stochseg.levelset import Front, NoiseSources
from stochseg.levelset.motion import move, random_steps

STEPS = 64
DT = 1 / 16  # the default step at noise 1

# The side of the image and the radius of the front, by title and number of dimensions.
SERIES = {
    ("Growing image", 2): [(128, 50), (512, 50), (2048, 50), (4096, 50)],
    ("Growing front", 2): [(2048, 50), (2048, 200), (2048, 800)],
    ("Growing image", 3): [(64, 16), (128, 16), (256, 16)],
    ("Growing front", 3): [(160, 16), (160, 32), (160, 64)],
}


def measure(ndim: int, side: int, radius: float) -> tuple[int, float, float]:
    """The band's size, and the seconds that the set-up and one step take."""
    phi = radius - np.sqrt(sum((index - side / 2 + 0.3) ** 2 for index in np.indices((side,) * ndim, sparse=True)))
    setups, steps = [], []
    for _ in range(3):
        started = time.process_time()
        front = Front(phi)
        sources = NoiseSources(front.grid, 8)
        pixels, ready = front.band.size, time.process_time()
        noise = random_steps(STEPS * DT, STEPS, 1.0, sources, np.random.default_rng(0))
        for _ in move(front, noise, lambda time: 0.1, 0.5, ito=False):
            pass
        setups.append(ready - started)
        steps.append((time.process_time() - ready) / STEPS)
    return pixels, min(setups), min(steps)


def main() -> None:
    print("| Series | Image | Radius | Band pixels | Set-up, ms | Step, ms | Image ratio | Band ratio | Step ratio |")
    print("|---" * 9 + "|")
    for (title, ndim), cases in SERIES.items():
        results = [measure(ndim, side, radius) for side, radius in cases]
        first_side, (first_pixels, _, first_step) = cases[0][0], results[0]
        for (side, radius), (pixels, setup, step) in zip(cases, results, strict=True):
            print(
                f"| {title} | {side}{'²³'[ndim - 2]} | {radius} | {pixels:,} | {1e3 * setup:.1f} | {1e3 * step:.2f} "
                f"| {(side / first_side) ** ndim:.0f} | {pixels / first_pixels:.1f} | {step / first_step:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
