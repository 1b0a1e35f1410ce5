"""overview.png: a result at a glance. Pillow draws it, since importing Matplotlib takes longer than a small run."""

import io
import json
import textwrap
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from stochseg.plots import layers
from stochseg.plots.colours import MOST_DOUBT, MOST_LISTED, colour, doubt_ramp
from stochseg.plots.histogram import Histogram
from stochseg.plots.planes import Result, diagnostics_of, middle_sections
from stochseg.plots.sections import Section
from stochseg.report.annotations import Annotations
from stochseg.report.numbers import Number, quantity_name, scene_unit
from stochseg.uncertainty.estimate import Estimate

_MAPS, _NUMBERS, _GAP, _LINE = 920, 300, 20, 22  # the two columns' widths, the margin, and a line of text, in pixels
_TALLEST = 560  # of a map
_LETTERS = 150  # in a line across the sheet
_INK, _FAINT, _ALARM, _CAUTION = "#1c2128", "#59636e", "#b3261e", "#8a5300"
_FIRST_MAP = "stochseg:first-map"  # the PNG's note of where that lies

Box = tuple[int, int, int, int]


def overview_png(result: Result, *, settings: Mapping[str, Any] = {}, objects: Mapping[int, Any] = {}) -> bytes:
    """The regions on the image, the doubt, the regions' sizes, and any cautions. A volume shows its middle sections.

    `settings` and `objects` are those of `render`, and add the marks, the box, and the objects' cuts and numbers.
    """
    diagnostics, cuts = diagnostics_of(result), middle_sections(result)
    notes = [(caution, _CAUTION) for caution in result.cautions]
    if diagnostics:
        notes.insert(0, (str(diagnostics), _FAINT if diagnostics.converged else _ALARM))
    lines = [(line, ink) for note, ink in notes for line in textwrap.wrap(note, _LETTERS)]
    sheet = Image.new("RGB", (_MAPS + _NUMBERS + 3 * _GAP, 3 * _TALLEST + _LINE * len(lines)), "white")
    pen = ImageDraw.Draw(sheet)
    top = _GAP
    if diagnostics and not diagnostics.converged:
        pen.rectangle((0, 0, sheet.width, 2 * _LINE), _ALARM)
        pen.text((_GAP, _LINE), "NOT CONVERGED: do not rely on these numbers", "white", _font(20), "lm")
        top += 2 * _LINE
    boxes = _draw_maps(sheet, result, Annotations.of(result, settings, objects), cuts, top)
    bottom = max(boxes[-1][3] + 2 * _LINE, _draw_sizes(pen, result, top, boxes[-1][3] - top)) + _GAP // 2
    for line, ink in lines:
        pen.text((_GAP, bottom), line, ink, _font(14))
        bottom += _LINE
    file, note = io.BytesIO(), PngInfo()
    note.add_text(_FIRST_MAP, json.dumps(boxes[0]))
    sheet.crop((0, 0, sheet.width, bottom + _GAP // 2)).save(file, "png", pnginfo=note, compress_level=3)
    return file.getvalue()


def thumbnail(overview: Path, side: int) -> Image.Image:
    """The first map of an overview."""
    with Image.open(overview) as sheet:
        box = json.loads(sheet.info.get(_FIRST_MAP, "null"))
        small = sheet.crop(box).convert("RGB")
    small.thumbnail((side, side))
    return small


def _draw_maps(
    sheet: Image.Image, result: Result, annotations: Annotations, cuts: list[Section], top: int
) -> list[Box]:
    """A volume has a column for each section. An image's two maps lie side by side, unless it is long."""
    pen, planes = ImageDraw.Draw(sheet), [annotations.plane(result, cut) for cut in cuts]
    limits, is_sampled = layers.window([plane.picture for plane in planes]), planes[0].doubt is not None
    is_abreast = is_sampled and len(cuts) == 1 and cuts[0].proportion > 0.4
    pitch = (_MAPS + _GAP) // (2 if is_abreast else len(cuts))
    sizes = [cut.size(pitch - _GAP, _TALLEST if len(cuts) == 1 else 1.2 * pitch) for cut in cuts]
    tallest, boxes = max(height for _, height in sizes), []
    titles = ["Most probable regions", "Chance that the label is wrong"] if is_sampled else ["Regions"]
    for row, title in enumerate(titles):
        left, upper = (_GAP + row * pitch, top) if is_abreast else (_GAP, top + row * (tallest + 4 * _LINE))
        pen.text((left, upper), title, _INK, _font(16))
        upper += _LINE + 4
        for column, (cut, plane, size) in enumerate(zip(cuts, planes, sizes, strict=True)):
            above, x = layers.doubt(plane) if row else layers.regions(plane, size), left + column * pitch
            sheet.paste(layers.flat(layers.backdrop(plane.picture, limits), above, size), (x, upper))
            boxes.append((x, upper, x + size[0], upper + tallest if row or column else upper + size[1]))
            if not row:
                _draw_scale(pen, cut, scene_unit(result.scene), (x, upper + size[1] + 8), size[0])
        if row:
            _draw_ramp(sheet, (left, upper + tallest + 8))
    return boxes


def _draw_scale(pen: ImageDraw.ImageDraw, cut: Section, unit: str, corner: tuple[int, int], width: int) -> None:
    (x, y), (length, share) = corner, cut.scale_bar()
    pen.rectangle((x, y + 5, x + max(round(share * width) - 1, 0), y + 8), _INK)
    pen.text((x + share * width + 8, y), f"{length:g} {_line(unit)}", _INK, _font(13))
    pen.text((x, y + 18), ", ".join(filter(None, [cut.name, cut.note])), _FAINT, _font(12))


def _draw_ramp(sheet: Image.Image, corner: tuple[int, int]) -> None:
    (x, y), pen = corner, ImageDraw.Draw(sheet)
    pen.text((x, y), "0", _INK, _font(13))
    sheet.paste(Image.fromarray(doubt_ramp(160)[None].repeat(12, 0)), (x + 16, y + 2))
    pen.text((x + 184, y), f"{MOST_DOUBT:.0%} or more", _INK, _font(13))


def _draw_sizes(pen: ImageDraw.ImageDraw, result: Result, top: int, height: int) -> int:
    """Returns where they end."""
    ndim, x, shown = len(result.scene.lattice.shape), _MAPS + 2 * _GAP, sorted(result.ids)[:MOST_LISTED]
    title = f"{quantity_name('volume', ndim == 2)} in {_line(scene_unit(result.scene, ndim))}"
    pen.text((x, top), title, _INK, _font(16))
    y, bars = top + _LINE + 4, min(max(height // len(shown) - 3 * _LINE, 24), 110)
    remarks = [f"and {len(result.ids) - len(shown)} more regions"] * (len(result.ids) > len(shown))
    for place, region in enumerate(shown):
        size = result.measure("volume", region)
        number, ink = Number.of(size), colour(place, result.scene.background_label - 1)
        pen.rectangle((x, y + 3, x + 11, y + 14), ink)
        pen.text((x + 20, y), f"Region {region}: {number.mean}", _INK, _font(15))
        y += _LINE
        if isinstance(size, Estimate):
            pen.text((x + 20, y), f"90% interval {number.interval}", _FAINT, _font(13))
            y += _LINE + bars
            _draw_histogram(pen, Histogram.of(size), (x + 20, y - bars, x + _NUMBERS - 20, y), ink)
            y += _LINE // 2
    for remark in remarks + ["Not corrected for bias"] * (not number.is_complete):
        pen.text((x, y), remark, _FAINT, _font(13))
        y += _LINE
    return y


def _draw_histogram(pen: ImageDraw.ImageDraw, histogram: Histogram, box: Box, ink: str) -> None:
    left, top, right, bottom = box
    width = (right - left) / len(histogram.heights)
    for n, (height, is_within) in enumerate(zip(histogram.heights, histogram.is_within, strict=True)):
        bar = left + n * width, bottom - height * (bottom - top), left + (n + 1) * width - 2, bottom
        if height:
            pen.rectangle(bar, ink if is_within else "#d5d9de")


def _line(text: str) -> str:
    """A unit comes from the user's file, and may be anything."""
    return " ".join(text.encode("utf-8", "replace").decode().split())[:20]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font lacks µ and ², so this is the one that comes with Matplotlib, found without importing it."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
