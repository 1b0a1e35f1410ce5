"""A result's scene, to and from a saved run. Every name here is part of the format in docs/saving.md."""

from dataclasses import asdict, replace

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.core.image import checked_spacing
from stochseg.energy.lattice import Lattice, ranks
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.fitting.numbering import region_looks
from stochseg.store.archive import Reader, Writer
from stochseg.store.choices import described, rebuilt


def spatial_axes(scene: Scene) -> list[str]:
    """Not z, y and x, since the axes keep the order of the image's own file."""
    return [f"axis_{axis}" for axis in range(len(scene.lattice.shape))]


def write_scene(writer: Writer, scene: Scene) -> None:
    writer.facts |= {
        "shape": described(scene.lattice.shape),
        "spacing": described(scene.lattice.spacing),
        "unit": scene.unit,
        "geometry": scene.geometry and asdict(scene.geometry),
        "model": described(scene.model),
        "smoothness": float(scene.smoothness),
        "temperature": float(scene.temperature),
        "blur": described(scene.blur),
        "appearance": {name: described(choice) for name, choice in scene.appearance.items()},
        "cautions": list(scene.cautions),
        "background": int(scene.ids[scene.background_label - 1]),
        "fitted": scene.fitted.entries(),
    }
    writer.array("region", scene.ids, "region")
    if scene.pixels is not None:
        writer.array("image", scene.pixels, *spatial_axes(scene), "channel")
    if scene.gray is not None:
        writer.array("gray", scene.gray, *spatial_axes(scene))
    if scene.numbers is not None:
        writer.array("numbers", scene.numbers, *spatial_axes(scene))


def read_scene(reader: Reader) -> Scene:
    facts = reader.facts
    if facts["shape"] != facts["arrays"]["labels"]["shape"]:
        raise ValueError("its shape is not that of its labels")
    ids = reader.array("region")
    if ids.ndim != 1 or ids.dtype.kind not in "iu" or len(facts["blur"]) != len(facts["shape"]):
        raise ValueError("its regions or its blur are not of the right kind")
    scene = Scene(
        lattice=Lattice(facts["shape"], checked_spacing(facts["spacing"], len(facts["shape"]))),
        ids=ids,
        background_label=1 + ids.tolist().index(facts.get("background") or ids[0]),
        unit=facts["unit"],
        model=rebuilt("model", facts["model"]),
        smoothness=facts["smoothness"],
        temperature=facts["temperature"],
        blur=facts["blur"],
        gray=reader.array("gray") if "gray" in reader else None,
        cautions=facts["cautions"],
        pixels=reader.array("image") if "image" in reader else None,
        appearance={name: rebuilt(name, choice) for name, choice in facts["appearance"].items()},
        geometry=Geometry(**facts["geometry"]) if facts["geometry"] else None,
        numbers=reader.array("numbers") if "numbers" in reader else None,
    )
    return replace(
        scene, settled=Model.from_entries(facts["fitted"]) if "fitted" in facts else _implied_model(reader, scene)
    )


def _implied_model(reader: Reader, scene: Scene) -> Model:
    """Of a run that holds none. Ids that do not count up from 1 came from seeds, and its labels show their looks."""
    if scene.pixels is None or scene.ids[-1] == len(scene.ids):
        return scene.choices()
    pixels = scene.pixels[..., np.ravel(scene.fitted.channels or range(scene.channels))]
    return scene.choices(region_looks([(pixels, ranks(reader.array("labels"), scene.ids))], len(scene.ids)))
