"""The options that pick objects out of a region."""

from dataclasses import dataclass

from stochseg.options.declaration import Options, option


@dataclass(frozen=True, kw_only=True, eq=False)
class Picking(Options):
    """What counts as an object."""

    split: bool | None = option(
        None,
        "Whether objects that touch are cut apart, at necks and dark seams. By default they are if they are compact, "
        "as nuclei and grains are, and not if they are like pores or fibres.",
        bool,
    )
    min_size: float | None = option(
        None,
        "The least area or volume of an object, in the units of the spacing. By default 4 pixels, or 8 in 3D.",
        float,
        0,
    )
    max_size: float | None = option(None, "The greatest area or volume of an object.", float, 0)
    exclude_border: bool = option(False, "Leaves out objects that the image's border or the mask cuts.", bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_size is not None and (self.min_size or 0) > self.max_size:
            raise ValueError(f"min_size is {self.min_size} and max_size is {self.max_size}, so nothing fits; swap them")
