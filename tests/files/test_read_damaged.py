import gzip
import struct
import sys
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scans import VOLUME, write_dicom, write_itk

import stochseg as ss
from stochseg.files import formats

GRAY = (VOLUME[0] // 16).astype(np.uint8)
PAGES = [Image.fromarray(plane) for plane in VOLUME.astype(np.uint16)]
WRITERS = {
    **dict.fromkeys(["a.png", "a.jpg", "a.bmp"], lambda path: Image.fromarray(GRAY).save(path)),
    **dict.fromkeys(["a.nii", "a.nii.gz", "a.nrrd", "a.mha"], write_itk),
    **dict.fromkeys(["packed.nrrd", "packed.mha"], lambda path: write_itk(path, packed=True)),
    "a.tif": lambda path: tifffile.imwrite(path, VOLUME),
    "imagej.tif": lambda path: tifffile.imwrite(path, VOLUME, imagej=True),
    "pages.tif": lambda path: PAGES[0].save(path, save_all=True, append_images=PAGES[1:]),
    "a.ome.tif": lambda path: tifffile.imwrite(path, VOLUME, compression="zlib"),
    "a.npy": lambda path: np.save(path, VOLUME),
    "a.dcm": lambda path: write_dicom(path, VOLUME[0]),
    "packed.dcm": lambda path: write_itk(path, SimpleITK.GetImageFromArray(VOLUME[0]), packed=True),
}


def outcome(path, capfd, **options):
    """The pixels, or None after one line that names the file."""
    try:
        return np.array(ss.read(path, **options))
    except ValueError as error:
        assert str(error).startswith(f"{path} cannot be read: ")
        assert "\n" not in str(error)
    finally:
        assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused_unless_it_lost_no_pixel(tmp_path, capfd, caplog, name):
    WRITERS[name](path := tmp_path / name)
    whole, content = outcome(path, capfd), path.read_bytes()
    for length in np.linspace(0, len(content) - 1, 25).astype(int):
        path.write_bytes(content[:length])
        data = outcome(path, capfd)
        assert data is None or (length > 0.9 * len(content) and np.array_equal(data, whole))
    assert not caplog.records


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(place=st.integers(0, 300), bits=st.sampled_from([1, 8, 128, 255]))
def test_a_flipped_header_gives_pixels_or_one_line(tmp_path, capfd, name, place, bits):
    WRITERS[name](path := tmp_path / name)
    whole, content = outcome(path, capfd), bytearray(path.read_bytes())
    content[place % len(content)] ^= bits
    path.write_bytes(content)
    data = outcome(path, capfd)
    if data is not None and name in ("a.png", "a.nii.gz"):  # they have checksums
        assert np.array_equal(data, whole)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.nii.gz", "a.nrrd", "a.mha", "a.dcm"])
@pytest.mark.parametrize("other", ["b.tif", "b.nii", "b"])
def test_the_content_decides_the_format(tmp_path, name, other):
    WRITERS[name](path := tmp_path / name)
    wanted = ss.read(path).data
    assert np.array_equal(ss.read(path.rename(tmp_path / other)).data, wanted)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tif", b"", "is empty"),
        ("a.png", b"<!DOCTYPE html>", "starts with b'<!DOCTYPE"),
        ("a.oib", b"OLYMPUS", "unknown"),
    ],
)
def test_what_is_no_image_is_told_so(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        ss.read(tmp_path / name)


def huge_png():
    chunk = lambda body: struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))  # noqa: E731
    header = struct.pack(">4sIIBBBBB", b"IHDR", 10**7, 2_700_000, 16, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


def huge_nifti():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    header.set_data_dtype(np.int16)
    return gzip.compress(header.binaryblock + bytes(4))


HUGE = {
    "a.png": huge_png(),
    "a.nii.gz": huge_nifti(),
    "a.nrrd": b"NRRD0004\ntype: short\ndimension: 3\nsizes: 30000 30000 30000\nendian: little\nencoding: gzip\n\n0",
    "a.mha": b"NDims = 3\nDimSize = 30000 30000 30000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n0",
    "a.npy": b"\x93NUMPY\1\0\x46\0" + b"{'descr':'<i2','fortran_order':False,'shape':(30000,30000,30000)}".ljust(70),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_header_that_claims_more_than_memory_is_refused_with_the_size(tmp_path, name):
    (tmp_path / name).write_bytes(HUGE[name])
    with pytest.raises(ValueError, match=r"need 54,000\.0 GB"):
        ss.read(tmp_path / name)


def test_a_missing_plane_is_not_filled_in(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", VOLUME, metadata={"axes": "ZYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="5"', 'SizeZ="6"'))
    with pytest.raises(ValueError, match="plane 6 of 6 is missing"):
        ss.read(path)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(ValueError, match="pickled"):
        ss.read(tmp_path / "a.npy")


def test_a_missing_extra_names_its_command(tmp_path, monkeypatch):
    write_itk(tmp_path / "a.mha")
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    monkeypatch.delitem(sys.modules, f"{formats.__name__}.metaimage", raising=False)
    monkeypatch.delattr(formats, "metaimage", raising=False)
    with pytest.raises(ValueError, match=r'(?i)a\.mha .*stochseg\[itk\].* install .*"simpleitk>='):
        ss.read(tmp_path / "a.mha")
