"""Blocks from all over an image, laid in a row as one small image, and the energy of any block without its data."""

from dataclasses import replace

import numpy as np

from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.lattice import Lattice, ranks
from stochseg.tiles.folder import Block, Folder
from stochseg.tiles.grid import Box, shape_of

# Masked pixels between blocks, so that no seam passes for an edge, and no estimate of noise or blur spans one.
_GAP = 8


def blank_energy(block: Block, folder: Folder, ids: np.ndarray) -> BoundEnergy:
    lattice, balloon = Lattice(block.inside.shape, folder.spacing), folder.plan["settings"].get("balloon")
    energy = BoundEnergy(Domain(lattice, lattice.pad(block.inside)), len(ids), np.zeros(lattice.size, np.uint16))
    if marks := [each for each in (block.seeds, block.corrections) if each is not None and each.any()]:
        given = np.where(marks[-1], marks[-1], marks[0]) * block.inside
        energy = replace(energy, seeds=lattice.pad(ranks(given, ids)))
    if balloon:
        field = np.zeros((lattice.size, len(ids)), np.float32)
        field[:, 1:] = -balloon
        energy = replace(energy, field=field)
    return energy


class Mosaic:
    """The blocks go by rising brightness, so that uneven light varies slowly along the row, as it does in an image.

    Attributes
    ----------
    block : Block
        The row.
    pixels : ndarray
        The row in all channels.
    places : list of two boxes
        Where each block lies in the image, and where in the row.
    """

    def __init__(self, folder: Folder, boxes: list[Box]) -> None:
        blocks = [folder.read(box) for box in boxes]
        order = np.argsort([_brightness(block) for block in blocks], kind="stable")
        axis, shape = int(np.argmax(folder.grid.shape)), np.max([shape_of(box) for box in boxes], 0)
        self.places, end = [], -_GAP
        for box in (boxes[number] for number in order):
            place = [slice(0, n) for n in shape_of(box)]
            place[axis] = slice(end + _GAP, end := end + _GAP + place[axis].stop)
            self.places.append((box, tuple(place)))
        shape[axis] = end

        def row(parts: list[np.ndarray]) -> np.ndarray:
            whole = np.zeros((*shape, *parts[0].shape[len(shape) :]), parts[0].dtype)
            for (_, place), number in zip(self.places, order, strict=True):
                whole[place] = parts[number]
            return whole

        seeds = [block.seeds for block in blocks if block.seeds is not None]
        inside = row([block.inside for block in blocks])
        self.block = Block(row([block.pixels for block in blocks]), inside, row(seeds) if seeds else None, None)
        is_whole = folder.plan["segmented"] == list(range(folder.plan["channels"]))
        self.pixels = self.block.pixels if is_whole else row([folder.pixels(box) for box in boxes])


def _brightness(block: Block) -> float:
    values = block.pixels[block.inside & np.isfinite(block.pixels).all(-1)]
    return float(values.sum(dtype=float) / max(len(values), 1))
