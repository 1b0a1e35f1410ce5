"""The viewer's reader. It needs no screen."""

import nibabel
import numpy as np
import pytest
import tifffile
from scans import VOLUME, oblique, write_itk, write_nifti

pytest.importorskip("napari.layers")
opening = pytest.importorskip("stochseg.napari.opening")


def in_world(path, index):
    ((_, keywords, _),) = opening.layers_of(path)
    return (keywords["affine"] @ [*np.multiply(index, keywords["scale"]), 1])[:-1]


def test_a_voxel_lies_where_its_file_says(tmp_path):
    affine = nibabel.affines.from_matvec(np.array([[-0.5, 0.1, 0], [0, 0.7, 0], [0, 0.2, 2]]), (4, 5, 6))
    assert in_world(write_nifti(tmp_path / "a.nii", VOLUME, affine), (1, 2, 3)) == pytest.approx(
        (affine @ (1, 2, 3, 1))[:3]
    )
    wanted = oblique().TransformIndexToPhysicalPoint((3, 2, 1))
    assert sorted(in_world(write_itk(tmp_path / "a.nrrd"), (1, 2, 3))) == pytest.approx(sorted(wanted))


def test_a_batch_is_refused_with_the_cure(tmp_path):
    (tmp_path / "a/run.zarr").mkdir(parents=True)
    (tmp_path / "settings.toml").touch()
    with pytest.raises(ValueError, match="open the folder of one"):
        opening.layers_of(tmp_path)


@pytest.mark.parametrize(
    ("stated", "unit"), [("\\u00C5", "angstrom"), ("micron", "um"), ("s", "pixel"), ("V", "pixel")]
)
def test_the_unit_is_a_length(tmp_path, stated, unit):
    tifffile.imwrite(
        tmp_path / "a.tif", VOLUME[0], imagej=True, resolution=(2, 2), metadata={"unit": stated, "xorigin": 4}
    )
    assert opening.layers_of(tmp_path / "a.tif")[0][1]["units"] == (unit, unit)
    assert in_world(tmp_path / "a.tif", (2, 0)) == pytest.approx((1, -2))
