"""`stochseg calibrate`."""

from pathlib import Path
from typing import Any

import stochseg
from stochseg.files.read import read, read_onto
from stochseg.files.settings import MARKS, located


def run_calibration(images: list[Path], truths: list[Path], path: Path, overwrite: bool, flags: dict[str, Any]) -> None:
    if path.exists() and (not overwrite or any(path.samefile(given) for given in (*images, *truths))):
        raise ValueError(f"{path} exists already; choose another name, or for an old calibration add --overwrite")
    if len(images) != len(truths):
        raise ValueError(f"there are {len(images)} images and {len(truths)} truths; give one truth for each image")
    opened, options = list(map(read, images)), {name: located(name, value, Path()) for name, value in flags.items()}
    outlines = [read_onto(truth, image, "truth") for truth, image in zip(truths, opened, strict=True)]
    marks = {name: read_onto(options[name], opened[0], name) for name in MARKS if isinstance(options.get(name), Path)}
    calibration = stochseg.calibrate(opened, outlines, **options | marks)
    path.parent.mkdir(parents=True, exist_ok=True)
    calibration.save(path)
    print(f"{calibration!r}\nSaved as {path}")
