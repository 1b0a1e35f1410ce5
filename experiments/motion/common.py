"""Shapes, measurements and output shared by the motion experiments."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import measure


def output_folder(description: str) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where to write the picture")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def panels(count: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(4.2 * count, 3.4), layout="constrained")
    return figure, figure.subplots(1, count)


def save(figure: Figure, folder: Path, name: str) -> None:
    figure.savefig(folder / f"motion-{name}.png", dpi=80)


def ball(radius: float, side: float, ndim: int = 2, spacing: float = 1.0) -> np.ndarray:
    """The signed distance to a disc or ball, a little off the centre of a box so that the grid has no symmetry."""
    indices = np.indices((round(side / spacing),) * ndim)
    return radius - np.linalg.norm((indices + 0.7) * spacing - side / 2, axis=0)


def size(phi: np.ndarray, spacing: float = 1.0) -> float:
    """The area or volume of phi > 0, to a fraction of a pixel."""
    if phi.max() <= 0:
        return 0.0
    closed = np.pad(phi, 1, constant_values=-spacing)
    if phi.ndim == 2:
        outlines = [contour.T for contour in measure.find_contours(closed, 0)]
        return abs(sum(y[:-1] @ x[1:] - y[1:] @ x[:-1] for y, x in outlines)) / 2 * spacing**2
    vertices, faces, *_ = measure.marching_cubes(closed, 0)
    return abs(np.linalg.det(vertices[faces].astype(float)).sum()) / 6 * spacing**3


def brownian_paths(rng: np.random.Generator, count: int, duration: float, steps: int) -> np.ndarray:
    increments = rng.normal(0, np.sqrt(duration / steps), (count, steps))
    return np.pad(increments.cumsum(axis=1), ((0, 0), (1, 0)))


def mean_and_error(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean along the first axis, and its standard error."""
    return np.mean(samples, axis=0), np.std(samples, axis=0, ddof=1) / np.sqrt(len(samples))


def variance_and_error(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance along the first axis, and its standard error."""
    count = len(samples)
    return mean_and_error((samples - np.mean(samples, axis=0)) ** 2 * count / (count - 1))
