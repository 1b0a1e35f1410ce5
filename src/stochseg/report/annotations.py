"""What a picture shows beside the regions, so that a wrong split or a misplaced mark can be seen."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stochseg.api.marks import box_slices
from stochseg.core.image import Image
from stochseg.plots.planes import Plane, Result, plane_of
from stochseg.plots.sections import Section


class Annotations(NamedTuple):
    objects: Mapping[int, Any]  # the `Objects` of some regions
    marks: list[Any]  # arrays of ids: the seeds, and the corrections over them
    box: tuple[slice, ...] | None

    @classmethod
    def of(cls, result: Result, settings: Mapping[str, Any], objects: Mapping[int, Any]) -> "Annotations":
        shape, box = result.scene.lattice.shape, settings.get("box")
        given = (settings.get(name) for name in ("seeds", "corrections"))
        marks = [each.data if isinstance(each, Image) else each for each in given]
        marks = [each for each in marks if getattr(each, "shape", None) == shape]
        return cls(objects, marks, None if box is None else box_slices(box, shape))

    def plane(self, result: Result, section: Section) -> Plane:
        plane = plane_of(result, section)
        if self.objects:
            numbers = np.zeros(plane.ranks.shape, np.int64)
            for region, offset in number_offsets(self.objects).items():
                own = section.upright(section.of(self.objects[region].labels)).astype(np.int64)
                numbers = np.where(own > 0, own + offset, numbers)
            plane = plane._replace(objects=numbers)
        for layer in self.marks:
            marked = section.upright(section.of(layer)) > 0  # marks are obeyed, so the labels tell their regions
            plane = plane._replace(marked=marked if plane.marked is None else marked | plane.marked)
        if self.box is not None:
            within = np.ones((), bool)
            for length, span, cut in zip(result.scene.lattice.shape, self.box, section.cut, strict=True):
                within = np.logical_and.outer(within, np.isin(np.arange(length)[cut], np.arange(length)[span]))
            plane = plane._replace(box=section.upright(within))
        return plane


def number_offsets(objects: Mapping[int, Any]) -> dict[int, int]:
    """What is added to the numbers of each region's objects, so that they run on through the regions."""
    highest = [int(np.max(found["object"], initial=0)) for found in objects.values()]
    return dict(zip(objects, np.cumsum([0, *highest]).tolist(), strict=False))
