"""Phantoms, measurements and output shared by the sampler experiments."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import stochseg as ss


def polar(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Radius, as a share of the side, and angle, about a point a little off the centre."""
    y, x = np.indices((side, side)) / side - np.reshape([0.49, 0.52], (2, 1, 1))
    return np.hypot(y, x), np.arctan2(y, x)


def star(side: int) -> np.ndarray:
    radius, angle = polar(side)
    return 1 + (radius < 0.3 + 0.08 * np.cos(5 * angle))


def disc(side: int, radius: float = 0.23) -> np.ndarray:
    return 1 + (polar(side)[0] < radius)


def observe(truth: np.ndarray, noise: float, seed: int = 0) -> np.ndarray:
    return truth + noise * np.random.default_rng(seed).standard_normal(truth.shape)


def timed_sample(energy: ss.Energy, **options) -> tuple[ss.Posterior, float]:
    """A run on one thread and its CPU seconds, without compiling."""
    ss.sample(energy, **options | {"chains": 2, "draws": 1, "thin": 1, "workers": 1})
    start = time.process_time()
    post = ss.sample(energy, **options, workers=1)
    return post, time.process_time() - start


def output_folder(description: str) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where to write the picture")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def picture_grid(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(2.2 * columns, 2.4 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, subplot_kw={"xticks": [], "yticks": []})


def save(figure: Figure, folder: Path, name: str) -> None:
    path = folder / f"samplers-{name}.png"
    figure.savefig(path, dpi=70)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
