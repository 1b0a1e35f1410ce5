"""Probability of boundary on BSDS500: sampling against descent, for the default energy and the four published ones.

    python benchmarks/real/boundaries.py --data DIR [--images N]

DIR/bsds holds the 100 validation photographs (ID.jpg) beside people's outlines (ID.mat). Every second one is scored,
from the first on; the constants were chosen on the others. Times are CPU times.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from outline_score import f_measures, tally
from PIL import Image
from scipy.io import loadmat

import stochseg as ss

ENERGIES = {
    "Colour and fine contrast (default)": {},
    "Kernel densities, after Kim et al.": {"model": "kde"},
    "Filter statistics, after Heiler and Schnörr": {"features": "filter-statistics"},
    "Shape operator, after Houhou et al.": {"features": "shape-operator"},
    "Steerable pyramid, after Chang and Fisher": {"features": "steerable-pyramid"},
}
THRESHOLDS = {"auto": np.arange(1, 7) / 10, "descent": np.array([0.5])}


def read(truth: Path) -> tuple[str, np.ndarray, list[np.ndarray]]:
    name = truth.name.split(".")[0]
    people = [entry["Boundaries"].item() != 0 for entry in loadmat(truth)["groundTruth"].ravel()]
    return name, np.array(Image.open(next(truth.parent.glob(f"{name}.*jpg")))), people


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--images", type=int, default=50)
    args = parser.parse_args()
    cases = [read(truth) for truth in sorted((args.data / "bsds").glob("*.mat"))[::2][: args.images]]
    if not cases:
        parser.error(f"no outlines (*.mat) to score in {args.data / 'bsds'}")
    for method in THRESHOLDS:  # compiles the kernels
        ss.boundaries(cases[0][1], channel_axis=-1, method=method, chains=1)
    print(f"{len(cases)} photographs\n| Energy | Method | F | Threshold | Seconds | Worst photographs |")
    print("|---" * 6 + "|")
    for title, options in ENERGIES.items():
        for method, thresholds in THRESHOLDS.items():
            tables, seconds = [], []
            for _, image, people in cases:
                start = time.process_time()
                strength = ss.boundaries(image, channel_axis=-1, method=method, rng=0, workers=1, **options)
                seconds.append(time.process_time() - start)
                tables.append(tally(strength, people, thresholds))
            overall = f_measures(np.sum(tables, axis=0))
            best = overall.argmax()
            each = f_measures(np.array(tables))[:, best]
            worst = ", ".join(f"{cases[i][0]} ({each[i]:.2f})" for i in np.argsort(each)[:3])
            row = f"{overall[best]:.3f} | {thresholds[best]:.1f} | {np.median(seconds):.2f} | {worst}"
            print(f"| {title} | {method} | {row} |", flush=True)


if __name__ == "__main__":
    main()
