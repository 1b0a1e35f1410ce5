"""The images that `fit` is given, each with its own options and labels, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stochseg.api.layout import FOR_EACH_IMAGE, as_image, chosen_channels, layout
from stochseg.core.image import Image, channels_last, label_array, real_array
from stochseg.energy.lattice import ranks
from stochseg.options import MOST_REGIONS, Appearance, Problem

_MOST_TAUGHT = 32  # more ids than this are the numbers of objects


class Example(NamedTuple):
    """An image in which someone has marked or outlined the regions."""

    image: Image
    options: dict[str, Any]  # for `sample` on this image, with its own mask, box and prior
    pixels: np.ndarray  # (*spatial, channels), of the channels that are segmented
    labels: np.ndarray  # each pixel's place among the ids, from 1 up; 0 is unmarked
    objects: np.ndarray | None  # the number of each object, if they were outlined


@dataclass(frozen=True)
class ImageSet:
    """One image or many. A sequence that reads its images on demand is asked only for those that are needed."""

    images: Sequence[Any]
    shared: dict[str, Any]
    own: dict[str, Sequence[Any]]  # with an entry for each image

    @classmethod
    def of(cls, images: Any, options: dict[str, Any], **outlines: Any) -> "ImageSet":
        if isinstance(images, Image) and images.time_axis is not None:
            images = images.frames()
        is_single = not isinstance(images, Sequence) or isinstance(images, str)
        images = [images] if is_single else images
        if not len(images):
            raise ValueError("images is empty, so there is nothing to fit a model to; give at least one image")
        given = {name: value for name, value in (options | outlines).items() if value is not None}
        own = {}
        for name in given.keys() & {*FOR_EACH_IMAGE, *outlines}:
            is_list = _is_for_each(value := given.pop(name))
            own[name] = value if is_list else [value] * len(images)
            if len(own[name]) != len(images) or (name in outlines and not is_list and len(images) > 1):
                raise ValueError(
                    f"there are {len(images)} images, but {name} has {len(value) if is_list else 1} entries; "
                    "give a list with one for each image, and None where there is none"
                )
        return cls(images, given, own)

    def options(self, number: int) -> dict[str, Any]:
        own = {name: self.own[name][number] for name in self.own.keys() & set(FOR_EACH_IMAGE)}
        return self.shared | {name: value for name, value in own.items() if value is not None}

    def examples(self) -> tuple[np.ndarray | None, list[Example]]:
        """The regions' ids, and the images that have labels."""
        named = [name for name in ("labels", "objects", "seeds") if name in self.own]
        if {"labels", "objects"} <= set(named):
            raise ValueError("labels and objects are both given, but each says where the regions lie; give one of them")
        if not named:
            return None, []
        marked = (number for number, entry in enumerate(self.own[named[0]]) if entry is not None)
        examples = [self._example(number, named[0]) for number in marked]
        ids = np.unique(np.concatenate([[0], *(np.unique(each.labels) for each in examples)]))[1:].astype(np.int64)
        regions = self.shared.get("regions")
        if len(ids) > (regions or _MOST_TAUGHT) and named[0] == "labels":
            raise ValueError(
                f"labels hold {len(ids)} different ids, but there are {regions or 'hardly so many'} regions; if they "
                "number single objects, give them as objects=, and otherwise set regions"
            )
        if len(ids) == 1 and "box" in self.own and named == ["seeds"]:
            return None, []
        if not 2 <= len(ids) <= MOST_REGIONS or regions not in (None, len(ids)):
            raise ValueError(
                f"{named[0]} mark {len(ids)} region(s), with ids {ids[:8].tolist()}, but {regions or 'at least 2'} "
                "are needed; mark the background too, or give a whole mask as booleans or as 0 and 255"
            )
        return ids, [each._replace(labels=ranks(each.labels, ids)) for each in examples]

    def _example(self, number: int, name: str) -> Example:
        image, options = as_image(self.images[number]), self.options(number)
        spacing, channel_axis = layout(image, appearance := Appearance.of(options), Problem.of(options))
        whole = channels_last(real_array(image.data, "image"), channel_axis, spacing is not None)
        given = real_array(self.own[name][number], name)
        labels = label_array(given, f"entry {number} of {name}", whole.shape[:-1])
        is_mask = given.dtype == bool or (labels.max() == 255 and np.isin(labels, (0, 255)).all())
        regions = np.uint8(1) + (labels > 0) if name == "objects" or (name == "labels" and is_mask) else labels
        pixels = chosen_channels(whole, appearance)
        return Example(image, options, pixels, regions, labels if name == "objects" else None)


def _is_for_each(value: Any) -> bool:
    """A box is itself a sequence, of slices."""
    return isinstance(value, Sequence) and not isinstance(value, str) and not (value and isinstance(value[0], slice))
