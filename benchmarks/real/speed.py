"""The time from a real image to its first interval, beside one outline from scikit-image, in one run.

    python benchmarks/real/speed.py --data FOLDER

The peer is chan_vese in 2D, and 30 steps of morphological_chan_vese in 3D. Times are the best of two, after compiling.
No constant of the sampler was chosen on these images or crops, though some were on others from the same sets.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from skimage import segmentation

import stochseg as ss


def pixels(path):
    return np.asarray(ss.read(path).data)


def cases(data):
    """Each name, with its images and their options."""
    yield "Nuclei, 20 fields", [(pixels(path), {}) for path in sorted(data.glob("nuclei/*.image.*"))[20:40]]
    rock = pixels(data / "ct/sandstone_0400.tif")
    yield "Sandstone, 512²", [(rock[240:752, 240:752], {})]
    yield "Cement, 96³", [(pixels(data / "ct/cement.tif")[32:, 32:, 32:], {})]
    brain = pixels(data / "brain/t1.nii.gz")[50:146, 100:196, 40:136].astype(np.float32)
    noisy = brain + np.random.default_rng(0).normal(0, 0.03 * brain.max(), brain.shape).astype(np.float32)
    yield "Brain with 3% noise, 96³, three regions", [(noisy, {"regions": 3, "mask": brain > 0})]


def ours(image, options):
    posterior = ss.sample(image, rng=0, **options)
    posterior.measure("volume", 2).interval()
    return posterior.converged


def theirs(image, options):
    if image.ndim == 2:
        return segmentation.chan_vese(image.astype(np.float32))
    return segmentation.morphological_chan_vese(image, 30)


def timed(job, images):
    times = []
    for _ in range(2):
        started = time.perf_counter()
        results = [job(*each) for each in images]
        times.append(time.perf_counter() - started)
    return results, min(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    print("| Images | stochseg, s | scikit-image, s | Ratio | Converged |\n" + "|---" * 5 + "|")
    for name, images in cases(parser.parse_args().data):
        (converged, mine), (_, peer) = timed(ours, images), timed(theirs, images)
        print(
            f"| {name} | {mine:.2f} | {peer:.2f} | {mine / peer:.2f} | {sum(converged)} of {len(images)} |", flush=True
        )
