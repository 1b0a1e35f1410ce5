"""Check that a DICOM file is whole before GDCM sees it, and find the positions of its frames, which ITK keeps back.

GDCM fills in zeros for the pixels that a file lacks, and allocates whatever a damaged length claims, up to 4 GB.
"""

import mmap
import struct
from pathlib import Path
from typing import NamedTuple

from stochseg.files.formats.limits import AGAIN, check_whole

_UNDEFINED = 2**32 - 1  # a length: the content runs on to a delimiter
_ITEM, _SEQUENCE_END, _PIXELS, _SYNTAX = (0xFFFE, 0xE000), (0xFFFE, 0xE0DD), (0x7FE0, 0x0010), (0x0002, 0x0010)
_POSITION = 0x0020, 0x0032
_LONG_KINDS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())  # whose lengths have four bytes
_KINDS = _LONG_KINDS | {*b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split()}
_UNCHECKED = (b"1.2.840.10008.1.2.2", b"1.2.840.10008.1.2.1.99")  # big-endian, which is retired, and deflated


class Layout(NamedTuple):
    pixel_bytes: int | None  # None if they are packed
    corners: list[list[float]]  # the position of each frame, in a file that gives several


def layout_of(path: Path) -> Layout:
    check_whole(path.stat().st_size, 132)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        corners: list[list[float]] = []
        return Layout(_walk(content, 132 if content[128:132] == b"DICM" else 0, corners), corners)


def _walk(content: mmap.mmap, at: int, corners: list[list[float]]) -> int | None:
    """Step through the elements, and into sequences, until the end of the pixels that lie in none."""
    is_explicit, is_packed, in_fragments, depth, nested_until = None, False, False, 0, 0
    while at + 8 <= len(content):
        tag, kind = struct.unpack_from("<HH", content, at), content[at + 4 : at + 6]
        if is_explicit is None and tag[0] != 2:
            is_explicit = kind in _KINDS
        if is_explicit is False or tag[0] == _ITEM[0] or kind not in _KINDS:
            kind = b""
        start, at = (at + 8, at + 12) if kind in _LONG_KINDS else (at + (6 if kind else 4), at + 8)
        length = int.from_bytes(content[start:at], "little")
        is_nested = depth > 0 or at <= nested_until
        is_image = tag == _PIXELS and not is_nested
        if length == _UNDEFINED:
            is_packed, depth = is_packed or is_image, depth + (tag != _ITEM)
            in_fragments = tag == _PIXELS
            continue
        check_whole(len(content), at + length)
        if is_image or (is_packed and tag == _SEQUENCE_END):
            return None if is_packed else length
        if tag == _SYNTAX and content[at : at + length].rstrip(b"\0 ") in _UNCHECKED:
            return None
        if tag == _POSITION and is_nested and length:
            corners.append([float(number) for number in content[at : at + length].rstrip(b"\0").split(b"\\")])
        if tag == _SEQUENCE_END:
            depth, in_fragments = max(depth - 1, 0), False
        if kind == b"SQ" or (tag == _ITEM and not in_fragments):
            nested_until = max(nested_until, at + length)
        else:
            at += length
    raise ValueError(f"it ends before its pixels do, or is DICOM that holds no image; {AGAIN}")
