"""The draws of all chains, as a sequence of label arrays that is decoded on demand."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from stochseg.energy.lattice import Lattice, named
from stochseg.mcmc import changes


class Draws(Sequence[np.ndarray]):
    """Label arrays, chain after chain. Each is kept as its changes from one reference, so any is quick to fetch."""

    def __init__(self, lattice: Lattice, reference: np.ndarray, ids: np.ndarray, chains: int) -> None:
        self.lattice, self.reference, self.ids = lattice, reference, ids
        self.chains: list[list[np.ndarray]] = [[] for _ in range(chains)]
        self.bits = len(ids).bit_length()

    def record(self, chain: int, labels: np.ndarray) -> None:
        self.chains[chain].append(changes.encode(labels, self.reference, self.bits))

    def __len__(self) -> int:
        return sum(map(len, self.chains))

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> list[np.ndarray]: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | list[np.ndarray]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return named(self.lattice.crop(self.flat(index)), self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} draws of shape {self.lattice.shape}, in {self.nbytes / 1e6:.2g} MB>"

    @property
    def nbytes(self) -> int:
        return self.reference.nbytes + sum(words.nbytes for chain in self.chains for words in chain)

    def flat(self, index: int) -> np.ndarray:
        """One draw as the lattice lays it out, with labels from 1 up in place of ids."""
        chain, number = divmod(range(len(self))[index], len(self.chains[0]))
        labels = self.reference.copy()
        changes.apply(self.chains[chain][number], self.bits, labels)
        return labels

    @cached_property
    def frequencies(self) -> np.ndarray:
        """(regions, size) float32: how often each pixel has each label. Ask only once all are recorded."""
        counts = np.zeros((len(self.ids), self.lattice.size), np.float32)
        rows = (np.arange(1 + len(self.ids)) - 1).clip(0).astype(np.uint8)
        for chain in self.chains:
            self._tally(chain, rows, counts)
        unchanged = counts.sum(0)
        np.subtract(len(self), unchanged, out=unchanged)
        for label, row in enumerate(counts, 1):
            np.copyto(row, unchanged, where=self.reference == label)
        counts /= len(self)
        return counts

    def add_departures(self, records: Iterable[np.ndarray], counts: np.ndarray) -> None:
        """Add to (size,) float32 `counts` how many of these records differ from the reference at each pixel."""
        self._tally(records, np.zeros(1 + len(self.ids), np.uint8), counts[None])

    def _tally(self, records: Iterable[np.ndarray], rows: np.ndarray, counts: np.ndarray) -> None:
        for words in records:
            changes.tally(words, self.bits, rows, counts)
