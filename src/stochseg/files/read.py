"""`read`: one entry for every file format."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from stochseg.files.formats.pictures import read_picture
from stochseg.files.formats.tiff import read_tiff
from stochseg.image import Image

# A reader's second argument says that the file holds labels, so that a palette's indices are wanted, not its colours.
READERS: dict[str, Callable[[Path, bool], Image]] = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), read_picture),
    **dict.fromkeys((".tif", ".tiff"), read_tiff),
}


def read(path: str | PathLike[str], *, labels: bool = False) -> Image:
    """Open a PNG, JPEG, BMP or TIFF file (also ImageJ and OME-TIFF), keeping its bit depth, axes, spacing and unit.

    Transparency is dropped, since it is not data.

    Parameters
    ----------
    path : str or Path
    labels : bool
        The file is a mask, seeds or labels, with one number a pixel. A palette's indices are then kept as they are.
    """
    path = Path(path)
    if not path.is_file():
        cause = "is a folder; name one image in it" if path.is_dir() else "does not exist; check its name and folder"
        raise ValueError(f"{path} {cause}")
    if path.suffix.lower() not in READERS:
        raise ValueError(f"{path} is of an unknown type; save it as one of {', '.join(READERS)}")
    try:
        image = READERS[path.suffix.lower()](path, labels)
    except Exception as error:  # decoders raise errors of every kind on a damaged file
        raise ValueError(f"{path} cannot be read: {error}") from error
    return _one_channel(image, path) if labels and image.channel_axis is not None else image


def _one_channel(image: Image, path: Path) -> Image:
    if (image.data != image.data[..., :1]).any():
        raise ValueError(
            f"{path} is in colour, so it has no single number for a pixel; save it as grayscale or indexed"
        )
    return Image(image.data[..., 0], image.spacing, image.unit, None, image.time_axis)
