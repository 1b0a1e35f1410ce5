"""Headers that name other files, and headers that claim too much."""

import bz2
import gzip
import io
import struct
import textwrap
import tracemalloc

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import zarr
from PIL import Image
from scans import VOLUME, write_dicom

import stochseg as ss
from stochseg.files.formats import write_image
from stochseg.files.read import files_of

NRRD = "NRRD0005\ntype: short\ndimension: 3\nsizes: 17 12 5\nendian: little\nencoding: raw\n"
META = "NDims = 3\nDimSize = 17 12 5\nElementType = MET_SHORT\n"
HEADERS = {"a.nhdr": NRRD + "data file: {}\n", "a.mhd": META + "ElementDataFile = {}\n"}


@pytest.fixture
def inner(tmp_path):
    """A folder with pixels in it, and the same ones outside."""
    (tmp_path / "inner").mkdir()
    for folder in (tmp_path, tmp_path / "inner"):
        VOLUME.tofile(folder / "all.raw")
        for z, plane in enumerate(VOLUME):
            plane.tofile(folder / f"s{z:02}.raw")
        with h5py.File(folder / "other.h5", "w") as file:
            file["data"] = VOLUME
        zarr.create_array(folder / "level", data=VOLUME)
    return tmp_path / "inner"


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize(
    "entry", ["{0}all.raw", "{0}s%02d.raw 0 4 1", "LIST" + "".join(f"\n{{0}}s0{z}.raw" for z in range(5))]
)
def test_a_detached_header_finds_its_pixels_only_in_its_folder(inner, name, entry):
    (path := inner / name).write_text(HEADERS[name].format(entry.format("")))
    image = ss.read(path)
    assert np.array_equal(image, VOLUME)
    assert image.unit is None
    assert sum(each.stat().st_size for each in files_of(path)[1:]) == VOLUME.nbytes
    for outside in ("../", f"{inner.parent}/"):
        path.write_text(HEADERS[name].format(entry.format(outside)))
        with pytest.raises(ValueError, match="outside its own folder"):
            ss.read(path)


def test_nor_does_a_link_lead_out(inner):
    (inner / "link.raw").symlink_to(inner.parent / "all.raw")
    (inner / "a.nhdr").write_text(HEADERS["a.nhdr"].format("link.raw"))
    with pytest.raises(ValueError, match="outside its own folder"):
        ss.read(inner / "a.nhdr")


def linked(file, name):
    file["image"] = h5py.ExternalLink(name, "data")


def virtual(file, name):
    layout = h5py.VirtualLayout(VOLUME.shape, VOLUME.dtype)
    layout[:] = h5py.VirtualSource(name, "data", VOLUME.shape)
    file.create_virtual_dataset("image", layout)


@pytest.mark.parametrize(
    "refer", [linked, virtual, lambda file, name: file.__setitem__("all", h5py.ExternalLink(name, "/"))]
)
def test_hdf5_follows_links_only_in_its_folder(inner, refer):
    for name, target in (("a.h5", "other.h5"), ("b.h5", "../other.h5")):
        with h5py.File(inner / name, "w") as file:
            refer(file, target)
    assert np.array_equal(ss.read(inner / "a.h5"), VOLUME)
    with pytest.raises(ValueError, match="outside its own folder"):
        ss.read(inner / "b.h5")


def test_nor_do_hdf5s_raw_storage_and_zarrs_levels_lead_out(inner):
    with h5py.File(inner / "a.h5", "w") as file:
        file.create_dataset("image", VOLUME.shape, VOLUME.dtype, external=str(inner.parent / "all.raw"))
    pyramid = {"axes": [*"zyx"], "datasets": [{"path": "../level"}]}
    zarr.create_group(inner / "a.zarr", attributes={"multiscales": [pyramid]})
    for name in ("a.h5", "a.zarr"):
        with pytest.raises(ValueError, match="outside it"):
            ss.read(inner / name)


def claiming_jpeg():
    Image.new("L", (8, 8)).save(buffer := io.BytesIO(), "jpeg")
    return buffer.getvalue().replace(b"\x08\0\x08\0\x08\1", b"\x08" + struct.pack(">HH", 20000, 20000) + b"\1")


PACKED = "NRRD0004\ntype: uint8\ndimension: 2\nsizes: {0} {0}\nencoding: {1}\n\n"
BAD = {
    "long.nrrd": b"NRRD0004\ntype: " + b"short" * 900 + b"\ndimension: 2\nsizes: 4 4\nencoding: raw\n\n" + bytes(32),
    "long.mha": b"NDims = 2\nDimSize = 4 4\nElementType = "
    + b"MET_" * 9000
    + b"\nElementDataFile = LOCAL\n"
    + bytes(32),
    "short.nrrd": PACKED.format(20000, "gzip").encode() + gzip.compress(bytes(99)),
    "negative.nrrd": PACKED.format(-4, "raw").encode() + bytes(16),
    "bomb.nrrd": PACKED.format(4, "bz2").encode() + bz2.compress(bytes(2**23)),
    "a.jpg": claiming_jpeg(),
    "a.mrc": (struct.pack("<4i48x3i16xi", 4, 4, 4, 0, 1, 2, 3, 2**29).ljust(208, b"\0") + b"MAP DD").ljust(1100, b"\0"),
}


@pytest.mark.parametrize("name", [*BAD, "a.dcm"])
def test_a_bad_header_is_refused_in_a_line_and_takes_no_memory(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(BAD[name]) if name in BAD else write_dicom(path, VOLUME[0], more={0x280008: ("IS", 10**6)})
    with pytest.raises(ValueError, match=f"{name} cannot be read: .{{20,400}}$"):
        ss.read(path)  # its imports are not to count
    tracemalloc.start()
    with pytest.raises(ValueError):
        ss.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.parametrize("encoding", ["raw", "text", "gzip", "bzip2"])
def test_nrrds_units_go_by_coordinate_and_are_written_where_others_look(tmp_path, encoding):
    header = {"space": "LPS", "space directions": np.diag([50, 70, 2]), "space units": ["nm", "nm", "um"]}
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME.T, header | {"encoding": encoding})
    image = ss.read(tmp_path / "a.nrrd")
    assert (image.spacing, image.unit) == (pytest.approx((2000, 70, 50)), "nm")
    data, header = nrrd.read(str(write_image(tmp_path / "b", image.data, image.spacing, image.unit, image.geometry)))
    assert np.array_equal(data, VOLUME.T)
    assert (header["space units"], np.diag(header["space directions"])) == (["nm"] * 3, pytest.approx([50, 70, 2000]))


def test_slicers_segments_are_numbered_as_they_are_listed(tmp_path):
    labels, header = VOLUME % 4, {"kinds": ["list", "domain", "domain", "domain"]}
    for number, (layer, value) in enumerate([(1, 7), (0, 1), (1, 2)]):
        header |= {
            f"Segment{number}_{key}": each for key, each in (("ID", "a"), ("Layer", layer), ("LabelValue", value))
        }
    nrrd.write(
        str(tmp_path / "a.seg.nrrd"),
        np.stack([np.take(each, labels.T) for each in ([0, 0, 1, 0], [0, 7, 0, 2])]),
        header,
    )
    assert np.array_equal(ss.read(tmp_path / "a.seg.nrrd", labels=True), labels)


@pytest.mark.parametrize(("stated", "unit"), [("unknown", None), ("mm", "mm")])
def test_pixels_of_one_at_the_origin_have_no_unit_unless_it_is_stated(tmp_path, stated, unit):
    scan = nibabel.Nifti1Image(VOLUME, np.eye(4))
    scan.header.set_xyzt_units(stated)
    scan.to_filename(tmp_path / "a.nii")
    assert ss.read(tmp_path / "a.nii").unit == unit


@pytest.mark.parametrize("entry", ["LOCAL", "pixels.txt"])
def test_a_metaimage_may_hold_its_pixels_as_text(tmp_path, entry):
    header = f"{META}BinaryData = False\nElementDataFile = {entry}\n"

    def read(values):
        text = textwrap.fill(" ".join(map(str, values)))
        (tmp_path / "pixels.txt").write_text(text)
        (tmp_path / "a.mhd").write_text(header + text if entry == "LOCAL" else header)
        return ss.read(tmp_path / "a.mhd").data

    data = read(VOLUME.ravel())
    assert data.dtype == np.int16 and np.array_equal(data, VOLUME)
    with pytest.raises(ValueError, match="holds 1,019 values, and its header calls for 1,020"):
        read(VOLUME.ravel()[1:])
    with pytest.raises(ValueError, match="cannot be read"):
        read(["none", *VOLUME.ravel()[1:]])
