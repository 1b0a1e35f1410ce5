"""The folder of a tiled run: all that its tasks read and write. docs/large.md describes the format."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from stochseg.tiles.grid import Box, Grid, Index, shape_of

FORMAT = 1
IMAGE, LABELS, PROBABILITY = "", "labels/regions", "probability"
LAYERS = ("mask", "seeds", "corrections")
_OWN = "tiles"


def is_tiled(path: str | os.PathLike[str]) -> bool:
    """Whether this is the folder of a tiled run, finished or not."""
    return Path(path, _OWN, "run.json").is_file()


class Block(NamedTuple):
    """A box of the input."""

    pixels: np.ndarray  # (*spatial, channels)
    inside: np.ndarray
    seeds: np.ndarray | None
    corrections: np.ndarray | None


class Folder:
    """Any process can open one from its path, so a task needs nothing else."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._own = self.path / _OWN

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Folder, (self.path,)

    @cached_property
    def plan(self) -> dict[str, Any]:
        """The image's layout, and the settings."""
        if not is_tiled(self.path):
            raise ValueError(
                f"{self.path} holds no tiled run; on a cluster, give an output that every worker sees under that path"
            )
        plan = json.loads((self._own / "run.json").read_text("utf-8"))
        if plan["stochseg_tiles"] > FORMAT:
            raise ValueError(f"{self.path} is in format {plan['stochseg_tiles']}, newer than {FORMAT}; update stochseg")
        return plan

    @cached_property
    def grid(self) -> Grid:
        return Grid(tuple(self.plan["shape"]), self.plan["tile"])

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(self.plan["spacing"])

    def begin(self, plan: dict[str, Any]) -> None:
        """Lay out an empty run, over what is left of one that never got as far as its model."""
        import zarr

        from stochseg.tiles.ome import create_group

        self._own.mkdir(parents=True, exist_ok=True)
        self._write(
            "run.json", lambda file: file.write(json.dumps({"stochseg_tiles": FORMAT} | plan, indent=1).encode())
        )
        for name in ("plan", "grid"):
            vars(self).pop(name, None)
        for name in ("labels", PROBABILITY):
            shutil.rmtree(self.path / name, ignore_errors=True)
        for record in self._own.glob("*.npz"):
            record.unlink()
        self.create(IMAGE, plan["dtype"], plan["channels"] if plan["channels"] > 1 else None)
        # OME-Zarr has no place for an orientation.
        create_group(self.path).attrs["stochseg"] = {"geometry": plan["geometry"]}
        create_group(self._own)
        for name, dtype in plan["layers"].items():
            chunks = shape_of(self.grid.box(self.grid.tiles[0]))
            zarr.create_array(self._own / name, shape=self.grid.shape, chunks=chunks, dtype=dtype, overwrite=True)

    def create(self, name: str, dtype: Any, channels: int | None, **metadata: Any) -> None:
        from stochseg.tiles.ome import create_image

        create_image(self.path / name, self._placement, dtype, channels, **metadata)

    def array(self, name: str, mode: str = "r") -> Any:
        """An image at full size, or a layer."""
        import zarr

        return zarr.open_array(self._own / name if name in LAYERS else self.path / name / "0", mode=mode)

    def write(self, name: str, tile: Index, data: np.ndarray) -> None:
        from stochseg.tiles.ome import write_tile

        if name in LAYERS:
            self.array(name, "r+")[self.grid.box(tile)] = data
        else:
            write_tile(self.path / name, self._placement, self.grid.box(tile), data)

    def pixels(self, box: Box) -> np.ndarray:
        """All channels, last."""
        return np.moveaxis(self.array(IMAGE)[(..., *box)].reshape(-1, *shape_of(box)), 0, -1)

    def read(self, box: Box) -> Block:
        """With the channels that are segmented."""
        mask, seeds, corrections = (self.array(name)[box] if name in self.plan["layers"] else None for name in LAYERS)
        inside = np.ones(shape_of(box), bool) if mask is None else mask
        return Block(self.pixels(box)[..., self.plan["segmented"]], inside, seeds, corrections)

    def has(self, record: str | Index) -> bool:
        return (self._own / _file_of(record)).is_file()

    def save(self, record: str | Index, notes: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        """A record of the run or of a tile: `notes`, which JSON can hold, and arrays."""
        text = np.frombuffer(json.dumps(notes).encode(), np.uint8)
        self._write(_file_of(record), lambda file: np.savez(file, notes=text, **arrays))

    def discard(self, record: str) -> None:
        (self._own / _file_of(record)).unlink()

    def load(self, record: str | Index, wanted: Callable[[str], bool] = lambda name: True) -> dict[str, Any]:
        """A record's notes, and those of its arrays that are wanted."""
        with np.load(self._own / _file_of(record), allow_pickle=False) as file:
            arrays = {name: file[name] for name in file if name != "notes" and wanted(name)}
            return json.loads(file["notes"].tobytes()) | arrays

    @property
    def _placement(self) -> Any:
        from stochseg.tiles.ome import Placement

        ndim, is_nifti = len(self.spacing), (self.plan["geometry"] or {}).get("format") == "nifti"
        axes = "xyz"[:ndim] if is_nifti else "zyx"[-ndim:]
        return Placement(self.grid, self.spacing, self.plan["unit"], tuple(self.plan["origin"]), axes)

    def _write(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        """Whole or not at all."""
        partial = self._own / f"{name}.{uuid.uuid4().hex}.partial"
        with partial.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self._own / name)


def _file_of(record: str | Index) -> str:
    return f"{record if isinstance(record, str) else '.'.join(map(str, record))}.npz"
