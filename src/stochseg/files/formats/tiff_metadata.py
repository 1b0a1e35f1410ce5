"""What programs and instruments note in a TIFF: the files of an OME set, the pixel size, an SEM's data bar."""

import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from stochseg.files.formats.axes import in_one_unit
from stochseg.files.formats.limits import AGAIN, beside, data_file

Sizes = dict[str, tuple[Any, Any]]  # a size and a unit for each axis

_PRINT_DPI = 72, 96, 150, 300, 600  # which converters also give per centimetre
_FINEST_PRINT = 5000  # dots per inch; more come from a microscope
_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_TESCAN = 50431
_MOST_PLANES = 10**7  # tifffile makes a list of as many as the OME-XML claims


def opened(path: Path) -> TiffFile:
    """Any file of an OME set, and its companion file, stands for the whole set."""
    if _is_companion(path):
        text = path.read_text("utf-8-sig")
        present = [each for each in _members(path, ElementTree.fromstring(text)) if each.is_file()]
        if not present:
            raise ValueError("the TIFF files that it describes are missing; put them beside it")
        return TiffFile(present[0], omexml=text)
    file = TiffFile(path)
    try:
        if not file.pages:
            raise ValueError(f"it holds no image; {AGAIN}")
        if not file.is_ome:
            return file
        _members(path, root := ElementTree.fromstring(file.ome_metadata or ""))
        if (pointer := root.find("{*}BinaryOnly")) is None:
            return file
    except BaseException:
        file.close()
        raise
    file.close()
    return opened(data_file(path, pointer.attrib["MetadataFile"]))


def files_of_set(path: Path) -> list[Path]:
    with opened(path) as file:
        own = Path(file.filehandle.path)
        members = _members(own, ElementTree.fromstring(file.ome_metadata or "")) if file.is_ome else []
    # A file that was renamed, or copied, still has its old name in it.
    is_member = _is_companion(path) or path.resolve() in members
    return [path, *(each for each in members if is_member and each.is_file())]


def _is_companion(path: Path) -> bool:
    return path.suffix.lower() in (".ome", ".xml")


def _members(path: Path, root: Element) -> list[Path]:
    """The other files that the OME-XML names. It is checked here, before tifffile acts on it."""
    for pixels in root.iterfind(".//{*}Pixels"):
        counts = [int(each.get("PlaneCount", each.get("NumPlanes", 0))) for each in pixels.iterfind("{*}TiffData")]
        if (planes := max([math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT"), *counts])) > _MOST_PLANES:
            raise ValueError(f"it claims {planes:,} planes; {AGAIN}")
    own = root.get("UUID")
    names = {each.get("FileName", ""): each.text == own for each in root.iterfind(".//{*}TiffData/{*}UUID")}
    return [path if is_own else beside(path, name) for name, is_own in names.items() if name]


def ome_pixels(file: TiffFile) -> list[Element | None]:
    """For each series, the element that describes it. tifffile passes over images whose planes are all missing."""
    found = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image") if file.is_ome else []
    described = [(image.get("Name"), pixels) for image in found for pixels in image.iterfind("{*}Pixels")]
    left = iter(described)

    def own(series: TiffPageSeries) -> Element | None:
        size = str(series.keyframe.imagelength), str(series.keyframe.imagewidth)
        for name, pixels in left if series.kind == "ome" else described:
            if (pixels.get("SizeY"), pixels.get("SizeX")) == size and (
                series.kind != "ome" or name == series.name or not name
            ):
                return pixels
        return None

    return [own(series) for series in file.series]


def imagej_notes(file: TiffFile) -> dict[str, Any]:
    """Scripts often give tifffile ImageJ's `spacing` and `unit` without asking for its format."""
    return file.imagej_metadata or (file.shaped_metadata or [{}])[0]


def pixel_size(file: TiffFile, page: TiffPage, pixels: Element | None) -> tuple[dict[str, float], str | None]:
    """The sides that are known, by axis, and their unit."""
    for sizes in filter(None, (_ome_sizes(pixels), _instrument_sizes(file, page), _resolution(file, page))):
        sides, unit = in_one_unit(sizes)
        if "X" in sides:
            return sides, unit
    return {}, None


def data_bar(file: TiffFile, page: TiffPage) -> int:
    """The rows of text that a scanning electron microscope adds below its scan."""
    fei = _fei(file, page)
    rows = fei["Image"].get("ResolutionY") if fei else page.imagelength - _tescan(page).get("ImageStripSize", 0)
    return page.imagelength - int(rows) if rows and 0 < rows < page.imagelength else 0


def _ome_sizes(pixels: Element | None) -> Sizes:
    notes = {} if pixels is None else pixels.attrib
    sizes = {axis: (notes.get(f"PhysicalSize{axis}"), notes.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"}
    return {axis: (float(size), unit) for axis, (size, unit) in sizes.items() if size}


def _instrument_sizes(file: TiffFile, page: TiffPage) -> Sizes:
    def square(side: Any, unit: Any, depth: Any = None) -> Sizes:
        return {"Z": (depth, unit), "Y": (side, unit), "X": (side, unit)}

    if notes := file.lsm_metadata:
        return {axis: (notes[f"VoxelSize{axis}"] * 1e6, "um") for axis in "ZYX"}
    if scan := _fei(file, page).get("Scan"):
        return {axis: (1e9 * (scan.get(f"Pixel{side}") or 0), "nm") for axis, side in (("Y", "Height"), ("X", "Width"))}
    if notes := _tescan(page):
        return {axis: (1e9 * notes.get(f"PixelSize{axis}", 0), "nm") for axis in "YX"}
    if notes := file.sem_metadata:  # Zeiss; its plain pixel size is for a scan of 1024 columns
        if len(entry := notes.get("ap_image_pixel_size", ())) == 3:
            return square(entry[1], entry[2])
        if len(entry := notes.get("ap_pixel_size", ())) == 3:
            return square(entry[1] * 1024 / page.imagewidth, entry[2])
    if file.is_svs and (found := re.search(r"\|MPP = ([\d.]+)", file.pages.first.description)):
        return square(float(found[1]) * file.pages.first.imagewidth / page.imagewidth, "um")
    if (notes := file.stk_metadata) and notes.get("SpatialCalibration"):
        sizes = square(notes.get("XCalibration"), unit := notes.get("CalibrationUnits"), notes["ZDistance"][0])
        return sizes | {"Y": (notes.get("YCalibration"), unit)}
    if (notes := (file.metaseries_metadata or {}).get("PlaneInfo", {})).get("spatial-calibration-state"):
        unit = notes.get("spatial-calibration-units")
        return {axis: (notes.get(f"spatial-calibration-{axis.lower()}"), unit) for axis in "YX"}
    if (notes := file.sis_metadata) and notes.get("pixelsizex", 1) != 1:
        return {axis: (1e6 * notes[f"pixelsize{axis.lower()}"], "um") for axis in "YX"}
    if notes := file.fluoview_metadata:
        return {
            name.upper(): (step, unit) for name, _, _, step, unit in notes["Dimensions"] if name.upper() in [*"ZYX"]
        }
    if file.is_micromanager and (notes := (file.micromanager_metadata or {}).get("Summary")):
        return square(notes.get("PixelSize_um"), "um", notes.get("z-step_um"))
    return {}


def _fei(file: TiffFile, page: TiffPage) -> dict[str, Any]:
    """Nothing, if the picture has been resized since the notes were written."""
    notes = file.fei_metadata or {}
    return (
        {"Image": {}} | notes
        if notes and notes.get("Image", {}).get("ResolutionX", page.imagewidth) == page.imagewidth
        else {}
    )


def _tescan(page: TiffPage) -> dict[str, float]:
    if _TESCAN not in page.tags:
        return {}
    text = page.tags.valueof(_TESCAN)
    found = re.findall(
        r"(PixelSize[XY]|ImageStripSize)=([-+.\deE]+)", text.decode("latin-1") if isinstance(text, bytes) else str(text)
    )
    return {key: float(value) for key, value in found}


def _resolution(file: TiffFile, page: TiffPage) -> Sizes:
    """From the resolution tags, in ImageJ's unit or their own. Those of a print or a screen describe no specimen."""
    notes = imagej_notes(file)
    units = {key: _unescaped(str(notes[key])) for key in ("unit", "yunit", "zunit") if key in notes}
    (across, down), own = page.resolution, _RESOLUTION_UNITS.get(page.resolutionunit)
    unit = units.get("unit", own)
    if own == "cm" and unit == "um":  # ImageJ reads just this pair so
        across, down = across / 1e4, down / 1e4
    is_print = (
        (unit == "cm" and "unit" not in units and (across == 1 or round(across * 2.54) in _PRINT_DPI))
        or (unit == "inch" and (round(across) in _PRINT_DPI if "unit" in units else across < _FINEST_PRINT))
        or (not file.is_imagej and (across, down) == (1, 1))
    )
    # ImageJ leaves out a slice spacing of 1.
    depth = notes.get("spacing", 1.0 if "unit" in units and file.is_imagej else None)
    depth = depth if isinstance(depth, int | float) else None
    if is_print or not across or not down or (unit is None and depth is None):
        return {}
    return {"Z": (depth, units.get("zunit", unit)), "Y": (1 / down, units.get("yunit", unit)), "X": (1 / across, unit)}


def _unescaped(text: str) -> str:
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), text)
