"""PNG, JPEG and BMP."""

from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL import ImageOps

from stochseg.files.formats.limits import check_fits
from stochseg.image import Image


def read_picture(path: Path, labels: bool) -> Image:
    with Picture.open(path) as picture:
        check_fits(picture.width * picture.height * 8)
        if getattr(picture, "is_animated", False) and picture.format != "MPO":
            raise ValueError("it holds several frames; save them as a TIFF stack, or one by one")
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile[0][3]):
            data = _deep_png(path)
        else:
            upright = ImageOps.exif_transpose(picture)
            is_plain = upright.mode in ("1", "L", "I", "I;16", "F") or (labels and upright.mode == "P")
            data = np.asarray(upright if is_plain else upright.convert("L" if upright.mode == "LA" else "RGBA"))
    if data.ndim == 3:
        data = data[..., :3] if data.shape[-1] >= 3 else data[..., 0]
    return Image(data, channel_axis=-1 if data.ndim == 3 else None)


def _deep_png(path: Path) -> np.ndarray:
    """Pillow would cut 16-bit colour to 8 bits."""
    import imagecodecs

    return imagecodecs.png_decode(path.read_bytes())
