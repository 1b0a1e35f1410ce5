"""The folder of a tiled run: all that its tasks read and write."""

import json
import os
import re
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar, get_args

import msgspec
import numpy as np

from stochseg.measure.blocks import BlockGrid, Box, Position, shape_of
from stochseg.store.atomic import replacing
from stochseg.tiles.records import FORMAT, Layer, RunRecord

Notes = TypeVar("Notes")

IMAGE, LABELS, PROBABILITY = "", "labels/regions", "probability"
LAYERS = get_args(Layer)
_RECORDS = "tiles"
_OWN_FILE = re.compile(
    rf"((labels/|{LABELS}/|{PROBABILITY}/)?(\d+/)?|{_RECORDS}/(({'|'.join(LAYERS)})/)?)"
    r"(zarr\.json|c(/\d+)+|(zarr|c(/\d+)+)\.[0-9a-f]{32}\.partial)"
    rf"|{_RECORDS}/(run\.json|(model|pilot|\d+(\.\d+)+)\.npz)(\.[0-9a-f]{{32}}\.partial)?"
)


def is_tiled(path: str | os.PathLike[str]) -> bool:
    """Whether this is the folder of a tiled run, finished or not."""
    return Path(path, _RECORDS, "run.json").is_file()


class Crop(NamedTuple):
    """A box of the input."""

    box: Box
    pixels: np.ndarray  # (*spatial, channels): those that are segmented
    inside: np.ndarray
    layers: dict[str, np.ndarray]  # all but the mask


class TileFolder:
    """Any process can open one from its path, so a task needs nothing else."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return TileFolder, (self.path,)

    @cached_property
    def plan(self) -> RunRecord:
        if not is_tiled(self.path):
            raise ValueError(
                f"{self.path} holds no tiled run; on a cluster, give an output that every worker sees under that path"
            )
        with self.reading("run.json"):
            entries = json.loads((self.path / _RECORDS / "run.json").read_bytes())
            if (number := entries["stochseg_tiles"]) <= FORMAT:
                return msgspec.convert(entries, RunRecord)
        raise ValueError(f"{self.path} is in format {number}, newer than {FORMAT}; update stochseg")

    @property
    def grid(self) -> BlockGrid:
        return BlockGrid(self.plan.shape, self.plan.tile)

    def files(self, *, own: bool) -> list[Path]:
        """Those that a run writes, or those that someone has put beside them."""
        found = (Path(parent, name) for parent, _, names in os.walk(self.path) for name in names)
        return [path for path in found if bool(_OWN_FILE.fullmatch(path.relative_to(self.path).as_posix())) == own]

    def check_contained(self) -> None:
        """A link in a received folder could make a run read or write anywhere."""
        for parent, folders, names in os.walk(self.path):
            for path in (Path(parent, name) for name in folders + names):
                if path.is_symlink() and not path.resolve().is_relative_to(self.path.resolve()):
                    raise ValueError(f"{path} is a link that leads out of the run's folder; replace it by a copy")

    def begin(self, plan: RunRecord) -> None:
        """Lay out an empty run, in place of one that never got as far as its model."""
        import zarr

        from stochseg.tiles.ome import create_group

        (self.path / _RECORDS).mkdir(parents=True, exist_ok=True)
        with self._replacing("run.json") as file:
            file.write(json.dumps(asdict(plan), indent=1).encode())
        self.plan = plan
        for path in self.files(own=True):
            if path.name != "run.json":
                path.unlink()
        self.create(IMAGE, plan.dtype, plan.channels if plan.channels > 1 else None)
        # OME-Zarr has no place for an orientation.
        create_group(self.path).attrs["stochseg"] = {"geometry": plan.geometry and asdict(plan.geometry)}
        create_group(self.path / _RECORDS)
        for name, dtype in plan.layers.items():
            maps, tile = (plan.prior_maps,) * (name == "prior"), shape_of(self.grid.box((0,) * len(plan.shape)))
            zarr.create_array(self.path / _RECORDS / name, shape=plan.shape + maps, chunks=tile + maps, dtype=dtype)

    def create(self, name: str, dtype: Any, channels: int | None, **metadata: Any) -> None:
        from stochseg.tiles.ome import create_image

        create_image(self.path / name, self.plan, dtype, channels, **metadata)

    def array(self, name: str, mode: str = "r") -> Any:
        """An image at full size, or a layer."""
        import zarr

        with self.reading(name or "image"):
            array = zarr.open_array(
                self.path / (f"{_RECORDS}/{name}" if name in LAYERS else Path(name, "0")), mode=mode
            )
            if self.plan.shape != (array.shape[:-1] if name == "prior" else array.shape[-len(self.plan.shape) :]):
                raise ValueError(f"its shape is {array.shape}")
        return array

    def write(self, name: str, tile: Position, data: np.ndarray) -> None:
        from stochseg.tiles.ome import write_tile

        if name in LAYERS:
            self.array(name, "r+")[self.grid.box(tile)] = data
        else:
            write_tile(self.path / name, self.grid, self.grid.box(tile), data)

    def pixels(self, box: Box) -> np.ndarray:
        """All channels, last."""
        return np.moveaxis(self.array(IMAGE)[(..., *box)].reshape(-1, *shape_of(box)), 0, -1)

    def read(self, box: Box) -> Crop:
        layers: dict[str, np.ndarray] = {name: self.array(name)[box] for name in self.plan.layers}
        inside = layers.pop("mask") if "mask" in layers else np.ones(shape_of(box), bool)
        return Crop(box, self.pixels(box)[..., self.plan.segmented], inside, layers)

    def has(self, record: str | Position) -> bool:
        return (self.path / _RECORDS / _file_of(record)).is_file()

    def save(self, record: str | Position, notes: Any, arrays: Mapping[str, Any]) -> None:
        """A record of the model or of a tile."""
        text = np.frombuffer(json.dumps(asdict(notes)).encode(), np.uint8)
        with self._replacing(_file_of(record)) as file:
            np.savez(file, notes=text, **arrays)

    def discard(self, record: str) -> None:
        (self.path / _RECORDS / _file_of(record)).unlink()

    @contextmanager
    def opened(self, record: str | Position, schema: type[Notes]) -> Iterator[tuple[Notes, Mapping[str, np.ndarray]]]:
        """A record's notes, and its arrays, which are read when they are asked for."""
        name = _file_of(record)
        with self.reading(name), np.load(self.path / _RECORDS / name, allow_pickle=False) as arrays:
            yield msgspec.convert(json.loads(arrays["notes"].tobytes()), schema), arrays

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, EOFError, FileNotFoundError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{self.path} is damaged, in its {part} ({error}); copy it again, or repeat the run in another folder"
            ) from error

    def _replacing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return replacing(self.path / _RECORDS / name, self.path / _RECORDS / f"{name}.{uuid.uuid4().hex}.partial")


def _file_of(record: str | Position) -> str:
    return f"{record if isinstance(record, str) else '.'.join(map(str, record))}.npz"
