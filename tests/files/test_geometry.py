"""What is written lies on its image, and what is laid on an image fits it."""

import json
import sys
from dataclasses import asdict
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scans import TURN, VOLUME, corners, oblique, write_dicom, write_itk, write_nifti, write_series

import stochseg as ss
from stochseg.core.geometry import Geometry
from stochseg.files.formats import write_image
from stochseg.files.overlay import read_onto

MARKS = (VOLUME % 3).astype(np.uint8)


def rewritten(path, data=None, spacing=None):
    image = ss.read(path)
    geometry = image.geometry and Geometry(**json.loads(json.dumps(asdict(image.geometry), allow_nan=False)))
    data = image.data if data is None else data(image.data)
    return write_image(path.parent / "out.v1", data, spacing or image.spacing, image.unit, geometry)


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha", "dicom"])
@pytest.mark.parametrize(("channels", "slices"), [(False, 1), (False, 5), (True, 5)])
def test_itk_finds_a_result_on_its_image(tmp_path, suffix, channels, slices):
    volume, path = VOLUME[:slices], tmp_path / f"a.{suffix}"
    write_series(path, volume) if suffix == "dicom" else write_itk(path, oblique(volume))
    path = rewritten(path, (lambda data: np.stack([data / 2, data / 4])) if channels else None)
    result, compared = SimpleITK.ReadImage(path), slice(3 if (slices, suffix) == (1, "dicom") else 4)
    assert path.name == f"out.v1.{suffix.replace('dicom', 'nrrd')}"
    assert np.array_equal(
        SimpleITK.GetArrayFromImage(result), np.stack([volume / 2, volume / 4], -1) if channels else volume
    )
    assert np.allclose(corners(result)[compared], corners(oblique(volume))[compared], atol=1e-4)
    assert (ss.read(path).channel_axis, ss.read(path).time_axis) == (-1 if channels else None, None)


@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
def test_a_flat_image_stays_flat(tmp_path, suffix):
    image = SimpleITK.GetImageFromArray(VOLUME[0])
    image.SetSpacing((0.5, 0.7))
    image.SetOrigin((3, 4))
    image.SetDirection((0.6, -0.8, 0.8, 0.6))
    result = SimpleITK.ReadImage(rewritten(write_itk(tmp_path / f"a.{suffix}", image)))
    assert np.allclose(corners(result), corners(image), atol=1e-5)


@pytest.mark.parametrize("suffix", ["nii", "nrrd"])
def test_a_spacing_that_the_user_gives_is_written(tmp_path, suffix):
    spacing, wanted = (1, 3, 5), oblique()
    wanted.SetSpacing(spacing if suffix == "nii" else spacing[::-1])
    result = SimpleITK.ReadImage(rewritten(write_itk(tmp_path / f"a.{suffix}"), spacing=spacing))
    assert np.allclose(corners(result), corners(wanted), atol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
@pytest.mark.parametrize("name", ["a.nhdr", "\udce9.mha"])
def test_names_in_latin_1(tmp_path, name):
    (tmp_path / "scans").mkdir()
    write_itk(tmp_path / "scans" / f"a{name[1:]}").rename(tmp_path / "scans" / name)
    path = (tmp_path / "scans").rename(tmp_path / "\udce9") / name
    assert np.array_equal(ss.read(rewritten(path)).data, VOLUME)


def test_gantry_tilt_is_written(tmp_path):
    result = SimpleITK.ReadImage(rewritten(write_series(tmp_path / "a", step=(0, 0.6, 2), turn=np.eye(3))))
    assert result.TransformIndexToPhysicalPoint((0, 0, 4)) == pytest.approx((10, -17.6, 38))


@pytest.mark.parametrize("codes", list(product((0, 1), (0, 4))))
def test_nifti_keeps_both_forms_their_codes_and_the_unit(tmp_path, codes):
    qform = nibabel.affines.from_matvec(TURN * (0.5, 0.7, -2), (1, 2, 3))
    scan = nibabel.Nifti1Image(VOLUME, None)
    scan.header.set_qform(qform, codes[0])
    scan.header.set_sform(qform + np.outer((0.2, 0, 0, 0), (0, 1, 1, 9)), codes[1])
    scan.header.set_xyzt_units("micron")
    scan.to_filename(tmp_path / "a.nii")
    source, result = (nibabel.load(path) for path in (tmp_path / "a.nii", rewritten(tmp_path / "a.nii")))
    assert np.allclose(result.affine, source.affine, atol=1e-6)
    assert not codes[0] or np.allclose(result.get_qform(), qform, atol=1e-6)
    assert (result.header["qform_code"], result.header["sform_code"]) == codes
    assert (result.header.get_zooms(), result.header.get_xyzt_units()[0]) == (source.header.get_zooms(), "micron")


def test_imagej_finds_its_origin_unit_and_channels(tmp_path):
    notes = {"axes": "ZYX", "unit": "\\u00B5m", "spacing": 3.0, "xorigin": 4.0, "zorigin": -2.5}
    tifffile.imwrite(tmp_path / "a.tif", MARKS, imagej=True, resolution=(4, 2), metadata=notes)
    with tifffile.TiffFile(rewritten(tmp_path / "a.tif", lambda data: np.stack([data / 2] * 3))) as file:
        assert (file.series[0].axes, file.pages[0].resolution) == ("ZCYX", (4, 2))
        assert file.imagej_metadata.items() >= {"unit": "um", "spacing": 3, "xorigin": 4, "zorigin": -2.5}.items()


@pytest.mark.parametrize("name", ["a.tif", "a.nii", "a.nrrd", "a.mha"])
def test_large_labels_stay_exact(tmp_path, name):
    write_itk(tmp_path / name)
    path = rewritten(tmp_path / name, lambda data: data.astype(np.int64) + 2**31)
    # Before 2.6, SimpleITK misreads a TIFF of 32-bit integers.
    result = tifffile.imread(path) if name == "a.tif" else SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    assert np.array_equal(result, VOLUME.astype(np.int64) + 2**31)


@settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(permutations(range(3)))), st.tuples(*[st.booleans()] * 3), st.sampled_from(["nii", "nrrd"]))
def test_seeds_on_the_same_voxels_are_turned_to_fit(tmp_path, order, flips, suffix):
    turned = SimpleITK.Flip(SimpleITK.PermuteAxes(oblique(MARKS), order), flips)
    path = write_itk(tmp_path / f"seeds.{suffix}", turned)
    assert np.array_equal(read_onto(path, ss.read(write_series(tmp_path / "scan")), "seeds"), MARKS)
    assert np.array_equal(read_onto(path, ss.read(write_itk(tmp_path / "scan.nii")), "seeds"), MARKS.T)


def test_a_mask_for_one_slice(tmp_path):
    image = ss.read(write_dicom(tmp_path / "a.dcm", VOLUME[0], (10, -20, 30), turn=TURN))
    assert np.array_equal(read_onto(write_itk(tmp_path / "m.nii", oblique(MARKS[:1])), image, "mask"), MARKS[0])
    with pytest.raises(ValueError, match="another geometry"):
        read_onto(write_itk(tmp_path / "m.nii", oblique(MARKS)[:, :, 1:2]), image, "mask")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda mask: mask.SetOrigin(mask.TransformContinuousIndexToPhysicalPoint((0.5, 0, 0))),
        lambda mask: mask.SetOrigin(mask.TransformIndexToPhysicalPoint((0, 0, 1))),
        lambda mask: mask.SetSpacing((0.5, 0.7, 2.2)),
        lambda mask: mask.SetDirection((TURN * (-1, 1, 1)).ravel()),
    ],
)
def test_another_geometry_is_refused_with_both_named(tmp_path, spoil):
    spoil(mask := oblique(MARKS))
    with pytest.raises(ValueError, match=r"m\.nii has another .* 17 x 12 x 5 pixels .* 5 x 12 x 17 .* \(-10, 20, 30\)"):
        read_onto(write_itk(tmp_path / "m.nii", mask), ss.read(write_itk(tmp_path / "a.nrrd")), "mask")


def test_slicers_cropped_segmentation_in_layers(tmp_path):
    layers = SimpleITK.Compose(*(oblique((number == MARKS).astype(np.uint8)) for number in (1, 2)))[2:9, 3:, :4]
    image, wanted = ss.read(write_series(tmp_path / "scan")), np.zeros_like(MARKS)
    wanted[:4, 3:, 2:9] = MARKS[:4, 3:, 2:9]
    layers.SetMetaData("Segment0_ID", "Segment_1")
    assert np.array_equal(read_onto(write_itk(tmp_path / "a.seg.nrrd", layers, True), image, "seeds"), wanted)
    with pytest.raises(ValueError, match="another geometry"):
        read_onto(write_itk(tmp_path / "cropped.nrrd", oblique(MARKS)[2:9]), image, "seeds")


def test_files_with_no_geometry_fit_by_shape(tmp_path):
    scan, nifti = (ss.read(write_itk(tmp_path / name)) for name in ("a.nrrd", "a.nii"))
    tifffile.imwrite(tmp_path / "m.tif", MARKS)
    Image.fromarray(MARKS[0]).convert("RGB").save(tmp_path / "m.png")
    assert np.array_equal(read_onto(tmp_path / "m.tif", scan, "seeds"), MARKS)
    assert np.array_equal(read_onto(tmp_path / "m.tif", nifti, "seeds"), MARKS.T)
    assert np.array_equal(read_onto(tmp_path / "m.png", scan, "mask"), MARKS[[0] * 5])
    assert np.array_equal(read_onto(tmp_path / "m.png", nifti, "mask"), MARKS[[0] * 5].T)
    with pytest.raises(ValueError, match=r"12 x 17 pixels, and the image is 5 x 12 x 17"):
        read_onto(tmp_path / "m.png", scan, "seeds")


def test_an_order_of_axes_is_not_guessed(tmp_path):
    cube = MARKS[:5, :5, :5]
    image = ss.read(write_nifti(tmp_path / "a.nii", cube))
    tifffile.imwrite(tmp_path / "m.tif", cube)
    np.save(tmp_path / "m.npy", cube)
    assert np.array_equal(read_onto(tmp_path / "m.npy", image, "mask"), cube)
    with pytest.raises(ValueError, match=r"as \(x, y, z\) and as \(z, y, x\)"):
        read_onto(tmp_path / "m.tif", image, "mask")


def test_tiffs_are_compared_by_pixel_size(tmp_path):
    image = ss.read(write_image(tmp_path / "a", VOLUME, (2, 0.5, 0.5), "um", None))
    assert np.array_equal(
        read_onto(write_image(tmp_path / "m", MARKS, (2e3, 500, 500), "nm", None), image, "mask"), MARKS
    )
    with pytest.raises(ValueError, match=r"1 x 0\.5 x 0\.5 um, and the image is .* 2 x 0\.5 x 0\.5 um"):
        read_onto(write_image(tmp_path / "m", MARKS, (1, 0.5, 0.5), "um", None), image, "mask")
