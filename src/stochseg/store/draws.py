"""Draws as they are saved: changes at positions in the image itself, whatever layout the kernels use."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.mcmc.changes import relaid
from stochseg.mcmc.draws import Draws
from stochseg.store.archive import ArchiveWriter


def write_changes(writer: ArchiveWriter, name: str, runs: Sequence[Draws]) -> list[int]:
    """Write the changes of all these draws end to end, and return where those of each draw end."""
    lattice = runs[0].lattice
    (padded, plain), size = _row_starts(lattice), math.prod(lattice.shape)
    records = [words for draws in runs for chain in draws.chains for words in chain]
    rows = (relaid(words, runs[0].bits, padded, plain, size) for words in records)
    return writer.joined(name, rows, sum(map(len, records)), name.removesuffix("s"))


def restored(lattice: Lattice, reference: np.ndarray, ids: np.ndarray, words: np.ndarray, edges: np.ndarray) -> Draws:
    """Draw d of chain c is words[edges[c, d] : edges[c, d + 1]], as changes from the flat `reference`."""
    draws, (padded, plain) = Draws(lattice, reference, ids, len(edges)), _row_starts(lattice)
    for chain, row in zip(draws.chains, edges.tolist(), strict=True):
        for start, stop in pairwise(row):
            own = checked_changes(words[start:stop], draws, math.prod(lattice.shape))
            chain.append(relaid(own, draws.bits, plain, padded, lattice.size))
    return draws


def checked_changes(words: np.ndarray, draws: Draws, size: int) -> np.ndarray:
    """One stored draw of `size` pixels. Kernels do not check their indices."""
    if words.dtype != np.uint16 or words.ndim != 1:
        raise ValueError("a draw is not stored as 16-bit words")
    gaps, labels = np.divmod(words, 1 << draws.bits)
    if gaps.sum(dtype=np.int64) >= size or labels.max(initial=0) > len(draws.ids):
        raise ValueError("a draw reaches beyond the image or its regions")
    return words


def _row_starts(lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of pixels starts in the lattice, and in the image in C order."""
    rows = np.indices(lattice.extent[:-1]).reshape(len(lattice.extent) - 1, -1)
    return lattice.strides[:-1] @ (rows + 1) + 1, np.arange(rows.shape[1]) * lattice.extent[-1]
