"""Sums over each part in every draw: the step for one block, and the step that adds the blocks up."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.measure import surface
from stochseg.measure.blocks import Blocks, corner_of
from stochseg.measure.objects.division import BlockTask, Division
from stochseg.measure.totals import Zones, totals


class Frames(NamedTuple):
    """For each part, the centre and the main axes of the object that it most likely belongs to."""

    centres: np.ndarray  # (parts, axes) in pixels
    directions: np.ndarray  # (parts, axes, axes): an offset in pixels times this is a length along each main axis


@dataclass(frozen=True, eq=False)
class SumTask:
    block: BlockTask
    parts: np.ndarray  # those that lie in the block
    own: np.ndarray  # for each basin, the place of its part among those
    saddles: np.ndarray  # the places, among all saddles that are asked for, of those in the block
    indices: tuple[np.ndarray, ...]  # of those in the block
    frames: Frames | None  # of its parts; None to count pixels only
    channels: int


class Sums(NamedTuple):
    """(draws, parts, ...)"""

    pixels: np.ndarray
    saddles: np.ndarray  # (draws, saddles): whether the region holds each
    surface: np.ndarray  # of the boundary with other regions
    squares: np.ndarray  # (draws, parts, axes) of the distance along each main axis
    intensity: np.ndarray  # (draws, parts, channels) of the finite values
    known: np.ndarray  # the number of those


def sum_tasks(
    division: Division, blocks: Blocks, saddles: np.ndarray, frames: Frames | None = None, channels: int = 0
) -> list[SumTask]:
    """`saddles` are distinct pixels, by their numbers in the whole image."""
    tasks, places = [], np.array(np.unravel_index(saddles, blocks.grid.shape))
    for position, (task, parts) in division.blocks.items():
        present, own = np.unique(parts, return_inverse=True)
        here = np.flatnonzero(np.equal(position, places.T // blocks.grid.side).all(1))
        indices = tuple(places[:, here] % blocks.grid.side)
        own_frames = frames and Frames(*(each[present] for each in frames))
        tasks += [SumTask(task, present, own, here, indices, own_frames, channels)] * bool(len(present))
    return tasks


def summed(blocks: Blocks, tasks: list[SumTask], parts: int, saddles: int, axes: int, channels: int) -> Sums:
    """With no `axes`, only the pixels and the saddles."""
    table = np.zeros((len(blocks), parts, 1 + bool(axes) + axes + 2 * channels), np.float32)
    is_held = np.zeros((len(blocks), saddles), bool)
    for task, (own, at_saddles) in zip(tasks, blocks.map(partial(_block_sums, blocks), tasks), strict=True):
        if len(tasks) == 1 and len(task.parts) == parts:
            table = own
        else:
            table[:, task.parts] += own
        is_held[:, task.saddles] = at_saddles
    flux, squares, intensity, gaps = np.split(table[..., 1:], np.cumsum([1, axes, channels]), -1)
    return Sums(table[..., 0], is_held, flux.sum(-1), squares, intensity, table[..., :1] - gaps)


def _block_sums(blocks: Blocks, task: SumTask) -> tuple[np.ndarray, np.ndarray]:
    zones, values, saddle_parts, constant = blocks.prepared(_prepared, task)
    count, draws = len(task.parts), blocks.draws(task.block.position)
    table, at_saddles = np.empty((len(draws), *constant.shape), np.float32), []
    for row, each in zip(table, totals(draws, task.block.label, zones, values), strict=True):
        found = np.column_stack([each.pixels, each.sums, each.gaps[:, values.shape[1] - task.channels :]])
        np.add.at(found, saddle_parts, found[count:].copy())
        np.add(found[:count], constant, out=row)
        at_saddles.append(each.pixels[count:] > 0)
    return table, np.array(at_saddles)


def _prepared(blocks: Blocks, task: SumTask) -> tuple[Zones, np.ndarray, np.ndarray, np.ndarray]:
    """Each saddle is a zone of its own, to see whether a draw holds it. Held pixels add the same to every draw."""
    lattice, (numbers, held) = blocks.lattice(task.block.position), task.block.basins(blocks)
    flat = lattice.pad(np.append(0, task.own + 1).astype(np.int32)[numbers])
    zones, count = lattice.crop(flat), len(task.parts)
    values = np.zeros((0, 0), np.float32) if task.frames is None else _values(blocks, task, task.frames, zones)
    constant = np.zeros((1 + count, 1 + values.shape[1] + task.channels))
    shown = lattice.crop(values)[held] if len(values) else np.zeros((len(held[0]), 0))
    is_gap = ~np.isfinite(shown)
    rows = np.column_stack(
        [np.ones(len(shown)), np.where(is_gap, 0, shown), is_gap[:, shown.shape[1] - task.channels :]]
    )
    np.add.at(constant, zones[held], rows)
    saddle_parts = zones[task.indices] - 1
    zones[held], zones[task.indices] = 0, 1 + count + np.arange(len(task.saddles))
    return Zones(flat, count + len(task.saddles)), values, saddle_parts, constant[1:]


def _values(blocks: Blocks, task: SumTask, frames: Frames, zones: np.ndarray) -> np.ndarray:
    """Flat columns: the weights of the boundary, the squares along the main axes, and the channels."""
    position, axes = task.block.position, frames.directions.shape[2]
    lattice, box = blocks.lattice(position), blocks.grid.box(position)
    values = np.zeros((lattice.size, 1 + axes + task.channels), np.float32)
    values[:, :1] = surface.flux_weights(blocks, position, task.block.label, surface.FINE)
    where = np.nonzero(zones)
    parts = zones[where] - 1
    offsets = [
        (each + start - frames.centres[parts, axis])
        for axis, (each, start) in enumerate(zip(where, corner_of(box), strict=True))
    ]
    for main in range(axes):
        along = sum(each * frames.directions[parts, axis, main] for axis, each in enumerate(offsets))
        lattice.crop(values[:, 1 + main])[where] = np.square(along)
    if task.channels:
        with np.errstate(over="ignore"):
            lattice.crop(values)[..., 1 + axes :] = blocks.pixels(box)
    return values
