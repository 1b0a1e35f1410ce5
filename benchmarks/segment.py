"""The time of `segment(image)` against scikit-image's level sets, as ratios in one run.

    python benchmarks/segment.py [--workers N] [--cpu]

The images are smooth blobs under noise as strong as their contrast. `segment` gets the bare array, so its time includes
the choice of model and smoothness; the search alone is timed apart. Each time is the best of three, after compiling.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import segmentation

import stochseg as ss

PEERS = {
    (1024, 1024): partial(segmentation.chan_vese),
    (128, 128, 128): partial(segmentation.morphological_chan_vese, num_iter=30),
}


def best_of_three(job: Callable[[], object], clock: Callable[[], float]) -> tuple[object, float]:
    times = []
    for _ in range(3):
        started = clock()
        result = job()
        times.append(clock() - started)
    return result, min(times)


def wrong(found: np.ndarray, truth: np.ndarray) -> float:
    """The share of wrong pixels, whichever way round the regions are named."""
    share = np.mean(found != truth)
    return min(share, 1 - share)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, help="threads for segment; by default one for each core")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    segment = partial(ss.segment, rng=0, workers=options.workers)
    print("| Image | Peer | Peer, s | segment, s | Search alone, s | Ratio | Peer wrong | segment wrong |")
    print("|---" * 8 + "|")
    for shape, peer in PEERS.items():
        rng = np.random.default_rng(0)
        field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), shape[0] / 14, mode="wrap")
        truth = field > np.quantile(field, 0.6)
        image = truth + rng.standard_normal(shape, np.float32)
        ours, whole = best_of_three(partial(segment, image), clock)
        _, search = best_of_three(partial(segment, ss.Energy(image)), clock)
        theirs, slow = best_of_three(partial(peer, image), clock)
        print(
            f"| {shape[0]}{'²³'[len(shape) - 2]} | {peer.func.__name__} | {slow:.2f} | {whole:.3f} | {search:.3f} "
            f"| {whole / slow:.3f} | {wrong(theirs, truth):.2%} | {wrong(ours.labels == 2, truth):.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
