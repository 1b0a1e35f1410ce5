"""The values of DICOM frames: decoded by pydicom, with imagecodecs as its plug-in for JPEG, and calibrated."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder
from pydicom.pixels.decoders.base import Decoder

from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import AGAIN, check_whole
from stochseg.files.formats.stacks import stacked
from stochseg.files.formats.values import calibrated, calibrated_type

_PIXELS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
_MOST_RUN_LENGTH = 64  # bytes of pixels from one byte
# Pillow, the one plug-in of pydicom's own that needs no further library, reads only 8-bit lossy JPEG in full.
_CODECS = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


def header_of(path: Path) -> Dataset:
    """Long values stay on disk. The file is refused if it cannot hold the pixels that it claims."""
    dataset = pydicom.dcmread(path.absolute(), defer_size=2**12, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:  # old scanners write no preamble
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    if not (keyword := next((each for each in _PIXELS if each in dataset), None)):
        raise ValueError(f"it ends before its pixels do, or is DICOM that holds no image; {AGAIN}")
    syntax, size = dataset.file_meta.TransferSyntaxUID, path.stat().st_size
    needed = frame_count(dataset) * dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if syntax.is_compressed:
        check_whole(size, max(needed // _MOST_RUN_LENGTH * (syntax == uid.RLELossless), 8 * frame_count(dataset)))
    elif syntax.is_deflated:
        check_whole(len(dataset[keyword].value), max(needed, frame_count(dataset)))
    else:
        element: Any = dataset.get_item(keyword, keep_deferred=True)
        check_whole(size, element.value_tell + max(needed, frame_count(dataset)))
    return dataset


def frame_count(dataset: Dataset) -> int:
    return max(int(dataset.get("NumberOfFrames") or 1), 1)


def group_of(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """Where a frame's attributes of one kind are: in its own functional group, the shared one, or the data set."""
    for sequence, place in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if sequence in dataset and (groups := dataset[sequence].value) and (group := groups[place].get(keyword)):
            return group[0]
    return dataset


def frame_shape(dataset: Dataset, labels: bool) -> tuple[int, int, int]:
    return dataset.Rows, dataset.Columns, 3 if _has_palette(dataset, labels) else dataset.get("SamplesPerPixel") or 1


def stored_type(dataset: Dataset) -> np.dtype:
    kind = "f" if "PixelData" not in dataset else "i" if dataset.get("PixelRepresentation") else "u"
    return np.dtype(f"{kind}{max(dataset.BitsAllocated // 8, 1)}")


def values(frames: Sequence[tuple[Path, Dataset, int]], labels: bool, lazy: bool) -> Any:
    """(frames, y, x, channels). Each frame has a calibration of its own."""
    dtype = np.result_type(*{_conversion(dataset, number, labels)[1] for _, dataset, number in frames})
    planes = [
        partial(_frame, path.absolute(), None if lazy else dataset, number, labels, dtype)
        for path, dataset, number in frames
    ]
    return stacked(planes, frame_shape(frames[0][1], labels), dtype, lazy)


def _frame(path: Path, dataset: Dataset | None, number: int, labels: bool, dtype: np.dtype) -> np.ndarray:
    with reading(path):
        dataset = dataset or _last_header(path, path.stat().st_mtime_ns)
        unread = dataset.get_item("PixelData", keep_deferred=True)
        stored = _decoder(dataset.file_meta.TransferSyntaxUID).as_array(dataset, index=number)[0]
        if unread is not None and frame_count(dataset) == 1:  # or the series would be held twice
            dataset["PixelData"] = unread
        data = _conversion(dataset, number, labels)[0](stored).astype(dtype, copy=False)
        return data.reshape(frame_shape(dataset, labels))


@lru_cache(maxsize=1)  # the frames of one file are asked for one after another
def _last_header(path: Path, modified: int) -> Dataset:
    return header_of(path)


def _has_palette(dataset: Dataset, labels: bool) -> bool:
    return not labels and dataset.get("PhotometricInterpretation") == "PALETTE COLOR"


def _conversion(dataset: Dataset, frame: int, labels: bool) -> tuple[Callable[[np.ndarray], np.ndarray], np.dtype]:
    """What turns stored numbers into values, and their type."""
    stored, group = stored_type(dataset), group_of(dataset, frame, "PixelValueTransformationSequence")
    if _has_palette(dataset, labels):
        convert = partial(apply_color_lut, ds=dataset)
        return (lambda data: convert(data)[..., :3]), convert(np.zeros(1, stored)).dtype
    if group.get("ModalityLUTSequence"):
        return partial(apply_modality_lut, ds=group), np.dtype(np.uint16)
    slope = float(group.get("RescaleSlope") or dataset.get("DoseGridScaling") or 1)
    intercept, bits = float(group.get("RescaleIntercept") or 0), dataset.get("BitsStored") or 8 * stored.itemsize
    if (slope, intercept) == (1, 0) and not labels and dataset.get("PhotometricInterpretation") == "MONOCHROME1":
        return partial(np.subtract, 2**bits - 1 if stored.kind == "u" else -1), stored
    dtype = calibrated_type(stored, bits, slope, intercept)
    return partial(calibrated, slope=slope, intercept=intercept, dtype=dtype), dtype


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    if syntax in uid.MPEGTransferSyntaxes or syntax.is_private:
        raise ValueError(f"its pixels are stored as {syntax.name}; export it without compression")
    if syntax not in _CODECS:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    """pydicom asks this of a plug-in."""
    return syntax in _CODECS


def decode_frame(packed: bytes, runner: Any) -> bytes:
    import imagecodecs

    codec = _CODECS[runner.transfer_syntax]
    # pydicom turns YBR into RGB itself, so the samples must come as they are stored.
    is_colour_jpeg = codec == "jpeg_decode" and runner.samples_per_pixel == 3
    options = {"colorspace": "RGB", "outcolorspace": "RGB"} if is_colour_jpeg else {}
    data = getattr(imagecodecs, codec)(packed, **options)
    runner.set_option("planar_configuration", int(data.shape[:2] != (runner.rows, runner.columns)))
    return data.astype(f"<u{runner.bits_allocated // 8}").tobytes()
