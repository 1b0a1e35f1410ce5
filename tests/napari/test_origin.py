"""What the worker makes of a layer's file, and what importing the plugin costs."""

import subprocess
import sys

import h5py
import nibabel
import numpy as np
import pytest
import tifffile

import stochseg as ss
from stochseg.napari.origin import origin

STACK = np.random.default_rng(0).integers(0, 999, (2, 8, 9)).astype(np.uint16)


def test_a_channel_is_found_in_its_file(tmp_path):
    tifffile.imwrite(path := tmp_path / "two.tif", STACK, imagej=True, metadata={"axes": "CYX"})
    image, options, is_file = origin(ss.Image(STACK[1]), path)
    assert (image.data.shape, options, is_file) == ((8, 9, 2), {"channels": [1]}, True)
    assert not origin(ss.Image(STACK[1] + 1), path).is_file


@pytest.mark.parametrize("axes, word", [("CYX", "channels"), ("TYX", "time points")])
def test_time_and_channels_do_not_pass_for_depth(tmp_path, axes, word):
    tifffile.imwrite(path := tmp_path / "two.tif", STACK, imagej=True, metadata={"axes": axes})
    with pytest.raises(ValueError, match=word):
        origin(ss.Image(STACK), path)


def test_the_files_geometry_is_kept_and_the_layers_scale_wins(tmp_path):
    affine = np.array([[0, 2, 0, 5], [3, 0, 0, 6], [0, 0, 4, 7], [0, 0, 0, 1.0]])
    nibabel.Nifti1Image(STACK, affine).to_filename(path := tmp_path / "scan.nii")
    image, options, is_file = origin(ss.Image(STACK, (3, 2, 4)), path)
    np.testing.assert_allclose(image.geometry.affine, affine)
    assert (options, is_file) == ({}, True)
    assert origin(ss.Image(STACK), path).image.spacing == (3, 2, 4)
    assert origin(ss.Image(STACK, (1, 1, 7)), path).image.spacing == (1, 1, 7)


def test_an_image_is_found_within_its_file(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw"], file["other"] = STACK[0], STACK[1]
    assert origin(ss.Image(STACK[0]), tmp_path / "a.h5/raw").is_file


def test_napari_starts_without_numba_and_the_worker_without_qt():
    code = (
        "import sys, stochseg.napari; assert not {'numpy', 'numba', 'napari'} & sys.modules.keys();"
        "import stochseg.napari.session; assert not {'qtpy', 'PySide6', 'napari'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
