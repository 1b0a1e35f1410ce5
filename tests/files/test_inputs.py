from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from scans import VOLUME

import stochseg as ss
from stochseg.files.companions import Companions
from stochseg.files.groups import read_groups
from stochseg.files.inputs import find_inputs
from stochseg.files.names import folder_names, shown_names
from stochseg.files.overlay import read_onto
from stochseg.files.read import located


@pytest.fixture
def folder(tmp_path):
    for name in ("a.h5", "b.h5"):
        with h5py.File(tmp_path / name, "w") as file:
            file["raw"], file["day 2/raw"] = VOLUME, VOLUME
    return tmp_path


def test_a_file_of_several_images_is_a_batch(folder):
    paths, is_batch = find_inputs([folder / "a.h5"], False, [])
    assert (shown_names(paths), is_batch) == (["a.h5/day 2/raw", "a.h5/raw"], True)
    assert folder_names(paths, []) == ["a_day 2_raw", "a_raw"]
    assert {located(path)[0] for path in paths} == {folder / "a.h5"}
    assert find_inputs([paths[1]], False, []) == ([paths[1]], False)
    assert find_inputs([folder / "a.h5"], False, [paths[0]]) == ([paths[1]], False)


def test_a_pair_counts_once_a_bad_file_stays_and_sidecars_go(tmp_path):
    nibabel.Nifti1Pair(VOLUME, np.eye(4)).to_filename(tmp_path / "a.hdr")
    (tmp_path / "b.lif").write_text("damaged")
    assert [path.name for path in find_inputs([tmp_path / "*"], False, [])[0]] == ["a.hdr", "b.lif"]
    (tmp_path / "cube.hdr").write_text("ENVI")
    assert [path.name for path in find_inputs([tmp_path], False, [])[0]] == ["a.hdr", "b.lif"]


def test_images_in_files_have_companions_and_groups(folder):
    paths = find_inputs([folder], False, [])[0]
    (labels := folder / "labels").mkdir()
    tifffile.imwrite(labels / "b_raw_labels.tif", VOLUME)
    assert Companions(labels, "labels").for_each(paths, optional=True) == [None] * 3 + [labels / "b_raw_labels.tif"]
    images = dict(zip(folder_names(paths, []), paths, strict=True))
    (table := Path(folder, "groups.csv")).write_text("a.h5,one\nb.h5/day 2/raw,two\nb_raw,three")
    assert list(read_groups(table, images, images).groups.values()) == ["one", "one", "two", "three"]


def test_a_prior_keeps_its_probabilities_with_the_regions_first(tmp_path):
    chances = np.random.default_rng(0).random((2, *VOLUME.shape[1:]), np.float32)
    tifffile.imwrite(tmp_path / "p.tif", chances, imagej=True, metadata={"axes": "CYX"})
    assert np.array_equal(read_onto(tmp_path / "p.tif", ss.Image(VOLUME[0]), "prior"), chances)


def test_a_prior_in_eight_bits_is_scaled_and_a_mask_is_not(tmp_path):
    image, levels = ss.Image(VOLUME[0]), np.random.default_rng(0).integers(0, 256, VOLUME.shape[1:], np.uint8)
    tifffile.imwrite(tmp_path / "map.tif", levels)
    tifffile.imwrite(tmp_path / "mask.tif", mask := np.uint8(255) * (levels > 127))
    assert np.allclose(read_onto(tmp_path / "map.tif", image, "prior"), levels / 255)
    assert np.array_equal(read_onto(tmp_path / "mask.tif", image, "prior"), mask)
