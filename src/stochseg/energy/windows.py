"""Small windows of a large image, which stand for it in fits and trials."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.lattice import Lattice

Window = tuple[slice, ...]  # along the lattice's own axes

_LEAST_SAVING = 3  # how many times larger than a window an image must be for it to pay
_CANDIDATES = 12


class Faces(NamedTuple):
    """Each side that a pixel shares with one of another region. Regions count from 0."""

    pixels: np.ndarray
    own: np.ndarray
    other: np.ndarray
    counts: np.ndarray  # (regions, regions)

    @classmethod
    def of(cls, lattice: Lattice, labels: np.ndarray, regions: int) -> "Faces":
        pixels, beside = [], []
        for stride in lattice.strides:
            first = np.flatnonzero(labels[:-stride] != labels[stride:])
            first = first[(labels[first] > 0) & (labels[first + stride] > 0)].astype(np.uint32)
            pixels += [first, first + np.uint32(stride)]
            beside += [labels[first + stride], labels[first]]
        own, other = labels[found := np.concatenate(pixels)] - 1, np.concatenate(beside) - 1
        return cls(found, own, other, pair_counts(own, other, regions))


def pair_counts(first: np.ndarray, second: np.ndarray, regions: int) -> np.ndarray:
    return np.bincount(first.astype(np.int32) * regions + second, minlength=regions**2).reshape(regions, regions)


def windows_around(lattice: Lattice, centres: np.ndarray, pixels: float) -> Iterator[Window]:
    """Of about so many pixels each, around these flat pixels, and as near to cubes as the image allows."""
    extent, sides = np.array(lattice.extent), np.zeros(len(lattice.extent), int)
    for rank, axis in enumerate(np.argsort(extent)):  # a short axis leaves more to the others
        sides[axis] = min(round(pixels ** (1 / (len(extent) - rank))), extent[axis])
        pixels /= sides[axis]
    corners = (np.transpose(np.unravel_index(centres, lattice.padded)) - sides // 2).clip(0, extent - sides)
    return (tuple(map(slice, at, at + sides)) for at in corners)


def typical_window(energy: BoundEnergy, labels: np.ndarray, pixels: int) -> Window | None:
    """One that has a good share of every region's outline. None if the image is not much larger, or has no outline."""
    lattice = energy.lattice
    if math.prod(lattice.extent) < _LEAST_SAVING * pixels or energy.field is not None:
        return None
    shown = labels * (energy.codes < len(energy.palette or ()))
    faces = Faces.of(lattice, shown, energy.regions)
    if not (outlines := faces.counts.sum(1)).all():
        return None

    def least_share(window: Window) -> float:
        return (Faces.of(*cut_out(lattice, shown, window), energy.regions).counts.sum(1) / outlines).min()

    centres = np.random.default_rng(0).choice(faces.pixels[faces.own == outlines.argmin()], _CANDIDATES)
    return max(windows_around(lattice, centres, pixels), key=least_share)


def cut_out(lattice: Lattice, flat: np.ndarray, window: Window, fill: int = 0) -> tuple[Lattice, np.ndarray]:
    part = lattice.boxed(flat)[window]
    small = Lattice(part.shape, lattice.sides, keep_axes=True)
    return small, small.pad(part, fill=fill)


def energy_in(energy: BoundEnergy, window: Window) -> BoundEnergy:
    """Of an energy without a field."""
    lattice, codes = cut_out(energy.lattice, energy.codes, window, len(energy.palette or ()))
    domain = Domain(lattice, cut_out(energy.lattice, energy.inside, window)[1])
    seeds, edge_weights = (
        None if each is None else cut_out(energy.lattice, each, window)[1]
        for each in (energy.seeds, energy.edge_weights)
    )
    blur = energy.blur and replace(energy.blur, lattice=lattice, codes=codes)
    return replace(energy, domain=domain, codes=codes, seeds=seeds, edge_weights=edge_weights, blur=blur)
