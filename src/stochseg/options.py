"""Every option, declared once. Signatures, docstrings and the command line are all made from these classes."""

import inspect
import math
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

MOST_REGIONS = 255
Function = TypeVar("Function", bound=Callable[..., Any])
Group = TypeVar("Group", bound="Options")


class Progress(NamedTuple):
    """What a `callback` is told. The plan grows when a run needs longer."""

    stage: str
    done: int
    planned: int


def option(default: Any, doc: str, typed: Any = None, least: float | None = None, most: float = math.inf) -> Any:
    """`typed` is its type on the command line, if it can be given there. A number lies from `least` to `most`."""
    return field(default=default, metadata={"doc": doc, "typed": typed, "least": least, "most": most})


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    def __post_init__(self) -> None:
        for declared in fields(self):
            value, (_, typed, least, most) = getattr(self, declared.name), declared.metadata.values()
            if least is None or (value is None and declared.default is None):
                continue
            kind, noun = (Integral, "whole number") if typed is int else (Real, "finite number")
            if not (isinstance(value, kind) and math.isfinite(value) and least <= value <= most):
                limits = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
                raise ValueError(f"{declared.name} is {value!r}, which is out of range; give a {noun} {limits}")

    @classmethod
    def names(cls) -> set[str]:
        return {each.name for each in fields(cls)}

    @classmethod
    def take(cls: type[Group], given: dict[str, Any]) -> Group:
        """Build this group from its own entries in `given`, and remove them."""
        return cls(**{name: given.pop(name) for name in cls.names() & given.keys()})


@dataclass(frozen=True, kw_only=True, eq=False)
class Appearance(Options):
    """How regions look in an image. Given costs take the place of these."""

    model: Any = option(
        "auto",
        'How the pixels of a region look. "means": regions differ in brightness or colour, with the same noise. '
        '"local": the same under uneven light, or with objects of differing brightness. "gaussian": each region has '
        'its own mean and covariance. "mixture": each is a mixture of Gaussians. "kde": each has a density of any '
        'shape. "none": only edges, balloon and seeds count. "auto" chooses among the first three, or '
        "takes mixtures with connected or box.",
        str,
    )
    features: Any = option(
        None,
        'What to segment in place of the pixel values. "texture" suits regions that differ in pattern. '
        '"filter-statistics", "shape-operator" and "steerable-pyramid" are published descriptions of texture. '
        "In Python it may be a function of the image.",
        str,
    )
    blur: Any = option(
        None,
        "The standard deviation of the instrument's blur, in the units of the spacing: one value, or one for each "
        "axis. 0 takes edges to be sharp. By default it is estimated, for a gray image.",
        list[float],
    )
    edge_blur: float = option(
        1.0, "The blur, in shortest pixel sides, after which edges are looked for.", float, 0, 100
    )
    channel_axis: int | None = option(None, "The axis that holds colours or channels, if any.", int, -4, 3)
    channels: Any = option(
        None, "The channels to segment on, counted from 0. By default all. Intensities are measured in all.", list[int]
    )
    like: Any = option(
        None,
        "A result or an Energy of an image that this one will be compared with. Its model, smoothness, blur, "
        "features, channels and number of regions are used, unless given. The intensities and the noise are refitted.",
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem(Options):
    """What is to be segmented, however the regions look."""

    regions: int | None = option(
        None, "The number of regions. By default 2, or as many as the seeds name.", int, 2, MOST_REGIONS
    )
    smoothness: float | None = option(
        None,
        "The cost of a unit of boundary length or area, in units of the shortest pixel side. Higher gives smoother "
        "outlines and fewer specks; 0 makes pixels independent. By default it is chosen from the image.",
        float,
        0,
        1e6,
    )
    temperature: float | None = option(
        None,
        "Divides the data term, so that higher trusts each pixel less. "
        "By default it is estimated from how alike neighbouring pixels are; for given costs it is 1.",
        float,
        1e-6,
    )
    spacing: Any = option(
        None, "The size of a pixel along each spatial axis. By default the file's, or 1.", list[float]
    )
    mask: Any = option(
        None,
        "Nonzero where pixels take part. The rest get label 0, and count in no measurement. A 2D mask serves every "
        'slice, and "specimen" finds a specimen in air.',
        Path,
    )
    seeds: Any = option(
        None, "A region id at each marked pixel, 0 elsewhere. Marks are obeyed, and teach how regions look.", Path
    )
    connected: bool = option(
        False,
        "The seeds also pick out objects, so that a look-alike far from any mark is not taken. "
        "The lowest id is the background.",
        bool,
    )
    box: Any = option(
        None,
        "A box around one object, which is region 2; all outside is region 1. One slice for each spatial axis, "
        "as in `np.s_[20:180, 50:300]`, or the text `20:180,50:300`.",
        str,
    )
    edges: Any = option(
        None,
        "Makes the boundary cheap on the image's edges, as in geodesic active contours. "
        "By default a milder form of this is used with connected or box, and none otherwise. "
        "In Python it may also be an array of weights from 0 to 1.",
        bool,
    )
    balloon: float = option(
        0.0,
        "Added to the data term: a reward for each pixel outside the first region, times its edge weight. "
        "Negative shrinks.",
        float,
        -1e6,
        1e6,
    )
    calibration: Any = option(
        None, "A result of calibrate, or its file. The draws then stand for the outlines that people would draw.", Path
    )
    topology: str | None = option(None, '"fixed" keeps the pieces and holes that init has.', str)
    extra: Callable[[Any], float] | None = option(
        None, "Any function from labels to a number, which is added to the energy. It needs no gradient."
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Running(Options):
    """What all runs share."""

    init: Any = option(
        None,
        'Labels to start from. A named method starts exactly there; "auto" takes them as one candidate among its own.',
        Path,
    )
    rng: Any = option(None, "A seed, or a NumPy Generator. The same seed gives the same result for any workers.", int)
    workers: int | None = option(None, "The number of threads. By default, one for each core.", int, 1, 1024)
    callback: Callable[[Progress], object] | None = option(
        None, "Called with the Progress several times a second, on the calling thread. If it raises, the run stops."
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling(Running):
    method: str = option(
        "auto",
        'The moves that the chains make. "auto" is the fastest schedule. "bfps", "ufps" and "gimh" move level sets, '
        'and are exact too. "fan", "chen-radke", "fan-unbiased" and "chen-radke-unbiased" are approximate baselines '
        "for one 2D shape without holes.",
        str,
    )
    chains: int = option(4, "The number of independent chains.", int, 1, 1024)
    draws: int | None = option(
        None, "Draws per chain. By default, the chains run until the diagnostics pass.", int, 1, 1e7
    )
    thin: int | None = option(
        None, "Sweeps between draws. By default 2 or 4 in 2D and 8 in 3D, and more if the chains prove slow.", int, 1
    )
    max_sweeps: int = option(8000, "Sweeps per chain within which a run without a number of draws must end.", int, 10)


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmenting(Running):
    method: str = option(
        "auto",
        '"descent" is the classical active contour, which stops at the nearest local minimum. "anneal" adds random '
        'motion, and so leaves it. "auto" reaches the lowest energy soonest, from any start.',
        str,
    )
    patience: int | None = option(
        None, "Steps without progress that end the search. By default it suits the method and the image.", int, 1
    )
    births: bool = option(True, "Lets annealing start pieces and holes away from the contour.")
    piecewise: bool = option(
        True, "Lets annealing accept each connected piece of a step on its own, rather than all of them or none."
    )
    noise: float | None = option(
        None,
        "The standard deviation of annealing's displacement in one step, in the units of spacing. "
        "By default each step draws its own, from 0.5 to 4 pixels.",
        float,
        0,
        1e6,
    )
    source_spacing: float | None = option(
        None,
        "The distance between annealing's sources of noise, in the units of spacing. "
        "By default each step draws its own, from 3 to 32 pixels.",
        float,
        0,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Picking(Options):
    """What counts as an object."""

    split: bool = option(False, "Parts objects that touch, at the necks between them.", bool)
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


def takes(*groups: type[Options]) -> Callable[[Function], Function]:
    """Show a function's `**options` as the groups' keywords, in its signature and at `{options}` in its docstring."""
    declared = [each for group in groups for each in fields(group)]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in declared
        ]
        own = list(signature.parameters.values())[:-1]
        function.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
        entries = (
            f"{each.name}\n{textwrap.indent(textwrap.fill(each.metadata['doc'], 100), '    ')}" for each in declared
        )
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", "\n".join(entries))
        return function

    return decorate


def refuse_unknown(given: Collection[str], *groups: type[Options]) -> None:
    known = {name for group in groups for name in group.names()}
    for name in set(given) - known:
        close = get_close_matches(name, known, 1)
        raise TypeError(f"there is no option {name!r} here" + (f"; did you mean {close[0]!r}?" if close else ""))


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}, which is not known; choose from {', '.join(map(repr, choices))}")
    return value
