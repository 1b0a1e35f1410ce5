"""MetaImage: .mha, and .mhd with its pixels in a second file."""

import zlib
from pathlib import Path

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.core.image import Image
from stochseg.files.formats import itk
from stochseg.files.formats.limits import AGAIN, bytes_of, check_fits, check_whole

_IO = "MetaImageIO"


def read(path: Path, labels: bool, lazy: bool) -> Image:
    fields, source, start = _fields(path)
    header = itk.header_of(path, _IO)
    size, is_packed = bytes_of(header.shape, header.dtype), _is_set(fields, "CompressedData")
    is_block = int(fields.get("HeaderSize", 0)) == 0 and _is_set({"BinaryData": "True"} | fields, "BinaryData")
    is_big = _is_set(fields, "BinaryDataByteOrderMSB") or _is_set(fields, "ElementByteOrderMSB")
    dtype = header.dtype.newbyteorder(">" if is_big else "<")
    if not (lazy and source and is_block and not is_packed):
        check_fits(header.shape, dtype, "save it without compression and open it with lazy=True")
    if source is None or not is_block:
        data = itk.pixels_of(path, _IO).reshape(header.shape)
    elif is_packed:  # ITK would return whatever its memory held where a packed stream is damaged
        data = np.frombuffer(_unpacked(source, start, size), dtype).reshape(header.shape)
    else:
        check_whole(source.stat().st_size, start + size)
        data = np.memmap(source, dtype, "r", start, header.shape)
        data = data if lazy else np.array(data)
    return itk.placed(data, header.axes, header.affine, "mm", "metaimage")


def _fields(path: Path) -> tuple[dict[str, str], Path | None, int]:
    """The header, the one file that holds the pixels (None if there are several), and where they start in it."""
    fields = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            if not (line := file.readline()):
                raise ValueError(f"its header is cut short; {AGAIN}")
            key, _, value = line.decode("utf-8", "surrogateescape").partition("=")
            fields[key.strip()] = value.strip()
        if (name := fields["ElementDataFile"]).upper() == "LOCAL":
            return fields, path, file.tell()
    if name.startswith("LIST") or "%" in name:
        return fields, None, 0
    if not (path.parent / name).is_file():
        raise ValueError(f"its pixels are in {name}, which is missing; put that file beside it")
    return fields, path.parent / name, 0


def _is_set(fields: dict[str, str], key: str) -> bool:
    return fields.get(key, "").startswith(("T", "t", "1"))


def _unpacked(source: Path, start: int, size: int) -> bytearray:
    stream, pixels = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()
    with source.open("rb") as file:
        file.seek(start)
        while len(pixels) <= size and not stream.eof and (block := file.read(2**16)):
            pixels += stream.decompress(block)
    check_whole(len(pixels), size)
    if len(pixels) > size or not stream.eof:
        raise ValueError(f"its pixels do not end where its header says; {AGAIN}")
    return pixels


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    itk.write(path, data, spacing, geometry, {})
