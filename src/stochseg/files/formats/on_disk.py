"""An array that stays in its file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.files.formats.errors import reading


@dataclass(frozen=True)
class OnDisk:
    """It holds no open file, and so can be sent to another process."""

    load: Callable[[Path, Any], np.ndarray]  # gives a file's pixels at an index
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...] | None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        with reading(self.path):
            return self.load(self.path, index)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)
