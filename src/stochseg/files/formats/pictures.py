"""PNG, JPEG and BMP."""

from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from stochseg.core.image import Image
from stochseg.files.formats.limits import MOST_DEFLATION, check_fits, check_whole
from stochseg.files.formats.values import without_transparent

_GRAY = ("1", "L", "I", "I;16", "F")


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with _opened(path) as picture:
        is_jpeg = picture.format == "JPEG"
        shape = picture.height, picture.width, *([] if picture.mode in _GRAY else [4])
        check_fits(shape, np.uint16 if picture.mode == "I;16" else np.uint8, "save it as TIFF, or crop or bin it")
        # A pixel of PNG or BMP has at least one bit before it is packed, and 8 x 8 pixels of JPEG have one after.
        check_whole(path.stat().st_size, picture.height * picture.width // (512 if is_jpeg else 8 * MOST_DEFLATION))
        if getattr(picture, "is_animated", False):
            raise ValueError("it holds several frames; save them as a TIFF stack, or one by one")
        is_deep = picture.format == "PNG" and picture.mode not in _GRAY and ";16" in str(picture.tile[0][3])
        picture.verify()  # decoding passes over the checksums of a PNG
    data = _deep_png(path) if is_deep else _pixels(path, labels)
    if labels and is_jpeg and len(np.unique(data)) > 2:
        raise ValueError("JPEG has smeared its values, so they are no labels; save the original as PNG or TIFF")
    if data.ndim == 3 and data.shape[-1] in (2, 4):
        data = without_transparent(data[..., :-1], data[..., -1:], labels)
    if data.ndim == 3 and data.shape[-1] == 1:
        data = data[..., 0]
    return Image(data, channel_axis=-1 if data.ndim == 3 else None)


def _opened(path: Path) -> ImageFile.ImageFile:
    """Pillow's own `open` refuses a large scan whatever the memory, and its limit is one for the whole process."""
    with path.open("rb") as file:
        start = file.read(2)
    kinds = {b"BM": BmpImagePlugin.BmpImageFile, b"\xff\xd8": JpegImagePlugin.JpegImageFile}
    return kinds.get(start, PngImagePlugin.PngImageFile)(path)


def _pixels(path: Path, labels: bool) -> np.ndarray:
    with _opened(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "1":  # Pillow's own booleans hold 255 for True, which fingerprints tell from 1
            return np.array(picture.convert("L")) > 0
        if picture.mode in (*_GRAY, "LA", "RGB", "RGBA") or (labels and picture.mode == "P"):
            data, clear = np.array(picture), picture.info.get("transparency")
            if clear is None or labels:
                return data
            return np.dstack([data, (np.atleast_3d(data) != clear).any(-1)])  # one value stands for transparent
        colours = np.array(picture.convert("RGBA"))
        is_gray = picture.mode == "P" and not np.ptp(np.reshape(picture.getpalette() or (), (-1, 3)), axis=1).any()
        return colours[..., ::3] if is_gray else colours


def _deep_png(path: Path) -> np.ndarray:
    """Pillow would cut 16-bit colour to 8 bits."""
    import imagecodecs

    return imagecodecs.png_decode(path.read_bytes())
