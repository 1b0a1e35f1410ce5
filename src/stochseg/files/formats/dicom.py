"""DICOM: one file, with one frame or many, or a folder of them. Frames go by their positions and times."""

import filecmp
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset

from stochseg.core.image import Image
from stochseg.files.formats import dicom_pixels
from stochseg.files.formats.axes import Readers, by_name, oriented_image_of, warn_of_unknown_gap
from stochseg.files.formats.dicom_pixels import group_of
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import check_fits

_PIXEL_SIZES = "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing"
_FILM = "FrameTime", "FrameTimeVector", "CineRate"
_ACROSS_SLICES = "SliceVector", "SliceLocationVector", "GridFrameOffsetVector", "PageNumberVector", "FrameLabelVector"
_SAME_PLACE = 1e-4  # mm; the slices of micro-CT lie ten times as far apart
_MOST_DRIFT = 0.1  # of a slice from its even place, in steps; scanners round positions to as little as 0.1 mm
_CENTIMETRES = 3  # the code of that unit in an ultrasound region


class DicomFrame(NamedTuple):
    path: Path
    dataset: Dataset
    number: int  # in its file

    @property
    def name(self) -> str:
        return self.path.name if dicom_pixels.frame_count(self.dataset) == 1 else f"frame {self.number + 1}"

    def get(self, group: str, keyword: str) -> Any:
        return group_of(self.dataset, self.number, group).get(keyword)


def images(path: Path) -> Any:
    return series_in([path])


@contextmanager
def series_in(paths: Sequence[Path]) -> Iterator[Readers]:
    """A reader for each series, and for each stack or segment that a series has."""
    series: dict[tuple[Any, ...], list[DicomFrame]] = {}
    for path, dataset in _distinct(paths):
        for number in range(dicom_pixels.frame_count(dataset)):
            frame = DicomFrame(path, dataset, number)
            stack = frame.get("FrameContentSequence", "StackID")
            segment = frame.get("SegmentIdentificationSequence", "ReferencedSegmentNumber")
            key = dataset.get("SeriesInstanceUID"), dataset.get("SeriesDescription"), stack, segment
            series.setdefault(key, []).append(frame)
    uses, readers = Counter(key[:2] for key in series), []
    for (uid, title, stack, segment), frames in series.items():
        name = str(title or f"series{frames[0].dataset.get('SeriesNumber') or ''}").replace("/", "_")
        part = f"/segment{segment}" if segment else f"/stack{stack}"
        readers.append((name + part * (uses[uid, title] > 1), partial(_read, frames)))
    yield by_name(readers)


def _distinct(paths: Sequence[Path]) -> Iterator[tuple[Path, Dataset]]:
    """Copies of one file count once. Its UID alone proves nothing, since anonymisers give one to all."""
    seen: dict[str, list[Path]] = {}
    for path in paths:
        with reading(path):
            dataset = dicom_pixels.header_of(path)
            key = repr([dataset.get(each) for each in ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")])
        if not any(filecmp.cmp(path, other, shallow=False) for other in seen.setdefault(key, [])):
            seen[key].append(path)
            yield path, dataset


def _read(frames: list[DicomFrame], labels: bool, lazy: bool) -> Image:
    first = frames[0]
    if "TotalPixelMatrixColumns" in first.dataset and len(frames) > 1:
        raise ValueError("its frames are the mosaic tiles of a slide; convert it to OME-TIFF, as bfconvert does")
    if {"MOSAIC", "GRID"} & {*(first.dataset.get("ImageType") or ())}:
        raise ValueError("it is a mosaic, with its slices side by side; convert it to NIfTI with dcm2niix")
    (plane, unit), shape = _plane(first), dicom_pixels.frame_shape(first.dataset, labels)
    # Slices repeat these tags letter for letter, and comparing the letters is far quicker.
    for frame in {_layout(frame): frame for frame in frames}.values():
        is_alike = np.allclose(_plane(frame)[0], plane, atol=1e-3 * np.abs(plane[:3, :2]).max())
        if not is_alike or dicom_pixels.frame_shape(frame.dataset, labels) != shape:
            raise ValueError(
                f"{frame.name} differs from {first.name} in size or orientation, as a localiser does; "
                "keep only the slices of one volume in the folder"
            )
    if not lazy:
        check_fits((len(frames), *shape), dicom_pixels.stored_type(first.dataset))
    corners = [_corner(frame, plane) for frame in frames]
    is_placed = all(corner is not None for corner in corners)
    if not is_placed or len({tuple(corner) for corner in corners if corner is not None}) < len(frames):
        ranked = sorted(range(len(frames)), key=lambda place: (_moment(frames[place]), _rank(frames[place])))
        frames, corners = [frames[place] for place in ranked], [corners[place] for place in ranked]
    order, affine = _grid(plane, np.array(corners) if is_placed else _counted_corners(frames, plane, unit), frames)
    data = dicom_pixels.values([frames[place] for place in order.flat], labels, lazy)
    return oriented_image_of(data.reshape(*order.shape, *shape), "TZYXC", affine, unit, "nrrd")


def _layout(frame: DicomFrame) -> object:
    if "PerFrameFunctionalGroupsSequence" in frame.dataset or "SharedFunctionalGroupsSequence" in frame.dataset:
        return frame.path, frame.number
    tags = "Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "ImageOrientationPatient", *_PIXEL_SIZES
    return repr([getattr(frame.dataset.get_item(tag), "value", None) for tag in tags])


def _plane(frame: DicomFrame) -> tuple[np.ndarray, str | None]:
    """An affine at the origin, with a step of 1 between slices, and its unit."""
    stated = [frame.get("PixelMeasuresSequence", keyword) for keyword in _PIXEL_SIZES]
    regions = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in frame.dataset.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    known = [each for each in (*stated, *(regions if len(regions) == 1 else ())) if each and np.all(each)]
    high, wide = frame.dataset.get("PixelAspectRatio") or (1, 1)
    sides = np.broadcast_to(np.array(known[0] if known else (high / wide if high and wide else 1, 1), float), 2)
    along = np.array(_patient(frame, "PlaneOrientationSequence", "ImageOrientationPatient") or (), float)
    along = along.reshape(2, 3) if along.any() else np.eye(3)[:2]
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([*(along * sides[::-1, None]), np.cross(*along)])
    return affine, "mm" if known else None


def _patient(frame: DicomFrame, group: str, keyword: str) -> Any:
    """Nuclear medicine keeps the position and the orientation with its detector."""
    return frame.get(group, keyword) or (frame.dataset.get("DetectorInformationSequence") or [{}])[0].get(keyword)


def _corner(frame: DicomFrame, plane: np.ndarray) -> np.ndarray | None:
    """The position of a frame's first pixel, if the file gives it for this frame."""
    dataset, stated = frame.dataset, _patient(frame, "PlanePositionSequence", "ImagePositionPatient")
    start = np.array(stated or (0, 0, 0), float)
    if dicom_pixels.frame_count(dataset) == 1:
        if stated or (height := dataset.get("SliceLocation")) is None:
            return start if stated else None
        return float(height) * plane[:3, 2]
    if "PlanePositionSequence" in (dataset.get("PerFrameFunctionalGroupsSequence") or {frame.number: ()})[frame.number]:
        return start
    heights = dataset.get("GridFrameOffsetVector") or dataset.get("SliceLocationVector")
    return start + float(heights[frame.number] - heights[0]) * plane[:3, 2] if heights else None


def _counted_corners(frames: list[DicomFrame], plane: np.ndarray, unit: str | None) -> np.ndarray:
    """With no positions, the frames of one moment are slices, in the order of their numbers."""
    counts, slices = Counter[tuple[float, ...]](), []
    for moment in map(_moment, frames):
        slices.append(counts[moment])
        counts[moment] += 1
    gaps = (frames[0].get("PixelMeasuresSequence", each) for each in ("SpacingBetweenSlices", "SliceThickness"))
    gap, width = next(filter(None, gaps), None) if unit else None, float(np.linalg.norm(plane[:3, 0]))
    if unit and gap is None and max(slices):
        warn_of_unknown_gap(width, unit)
    start = np.array(_patient(frames[0], "PlanePositionSequence", "ImagePositionPatient") or (0, 0, 0), float)
    return start + np.outer(slices, float(gap or width) * plane[:3, 2])


def _moment(frame: DicomFrame) -> tuple[float, ...]:
    """What sets a frame apart from the others at its place: its time, or an echo, a detector or an angle."""
    dataset = frame.dataset
    stated = [
        frame.get("FrameContentSequence", "TemporalPositionIndex") or dataset.get("TemporalPositionIdentifier"),
        frame.get("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime") or dataset.get("TriggerTime"),
    ]
    if (count := dicom_pixels.frame_count(dataset)) > 1:
        pointers = np.ravel(dataset.get("FrameIncrementPointer") or ()).tolist()
        vectors = [dataset[tag] for tag in pointers if tag in dataset and dataset[tag].keyword not in _ACROSS_SLICES]
        if any(keyword in dataset for keyword in _FILM):
            stated += [dataset.get("InstanceNumber"), frame.number]
        else:
            stated += [vector.value[frame.number] for vector in vectors if count == vector.VM]
    return tuple(float(each or 0) for each in stated)


def _rank(frame: DicomFrame) -> list[float]:
    """The order in which frames are stored counts last."""
    indices = np.ravel(frame.get("FrameContentSequence", "DimensionIndexValues") or ()).tolist()
    numbers = [frame.dataset.get(keyword) for keyword in ("AcquisitionNumber", "InstanceNumber")]
    return [float(each or 0) for each in (*indices, *numbers, frame.number)]


def _grid(plane: np.ndarray, corners: np.ndarray, frames: list[DicomFrame]) -> tuple[np.ndarray, np.ndarray]:
    """The frames' numbers by (time, z), and the volume's affine. Frames at one position are time points.

    The step between slices is measured, not read from a tag, and so is right under gantry tilt too.
    """
    heights = corners @ plane[:3, 2]
    upwards = np.argsort(heights)
    columns = [np.sort(each) for each in np.split(upwards, 1 + np.flatnonzero(np.diff(heights[upwards]) > _SAME_PLACE))]
    fewest, most = min(columns, key=len), max(columns, key=len)
    if len(fewest) < len(most):
        raise ValueError(
            f"{len(most)} slices lie where {frames[most[-1]].name} does, but {len(fewest)} where "
            f"{frames[fewest[0]].name} does; add the missing slices, or keep only one acquisition"
        )
    order, affine = np.stack(columns, 1), plane.copy()
    if np.abs(corners[order] - corners[order[0]]).max() > np.abs(plane[:3, :2]).max():
        raise ValueError("it has frames side by side in one plane, as mosaic tiles are; stitch them, or keep one stack")
    corners = corners[order[0]]
    affine[:3, 3] = corners[0]
    if len(corners) > 1:
        affine[:3, 2] = step = (corners[-1] - corners[0]) / (len(corners) - 1)
        drift = corners - np.linspace(corners[0], corners[-1], len(corners))
        if np.linalg.norm(drift, axis=1).max() > _MOST_DRIFT * np.linalg.norm(step):
            gaps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
            odd = np.abs(gaps - np.median(gaps)).argmax()
            below, above = (frames[place].name for place in order[0, odd : odd + 2])
            raise ValueError(
                f"its slices are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} mm, as between "
                f"{below} and {above}; add the missing slices, or resample the series"
            )
    return order, affine
