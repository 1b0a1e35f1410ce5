import pickle
import tracemalloc
from dataclasses import asdict

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scans import VOLUME, oblique, write_itk, write_nifti, write_series

import stochseg as ss
from stochseg.core.geometry import origin_of
from stochseg.files.read import is_image, stem

SLICES = VOLUME.astype(np.uint16)


def write_slices(folder, names):
    for name, plane in zip(names, SLICES, strict=False):
        Image.fromarray(plane).save(folder / name)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["s8.png", "s9.png", "S10.PNG", "s11.png", "s12.png"],
        [f"core2_1.5um_{n:04}.tif" for n in range(0, 50, 10)],
        [f"{clock}_z{n}.tiff" for n, clock in enumerate([235901, 235930, 4, 37, 101])],
        ["a.png", "B.png", "c.png", "d.png", "e.png"],
    ],
)
def test_slices_come_in_order_without_what_scanners_leave(tmp_path, names):
    write_slices(tmp_path, names)
    write_slices(tmp_path, ["s_rec_spr.tif", "._s9.png", "preview.png"])
    for name in ("Thumbs.db", "s_rec.log", ".DS_Store"):
        (tmp_path / name).write_text("[System]")
    (tmp_path / "results").mkdir()
    image = ss.read(tmp_path)
    assert np.array_equal(image.data, SLICES)
    assert (image.spacing, image.channel_axis) == ((1, 1, 1), None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["s1.png", "s2.png", "s4.png"], "gap between s2.png and s4.png"),
        (["a1.png", "a2.png", "b1.png", "b2.png"], r"2 series of slices: a#.png \(2 files\), b#.png"),
        (["z1c1.png", "z1c2.png", "z2c1.png", "z2c2.png"], "several channels"),
        (["s1.png", "s2.png", "s3 fixed.png"], "s3 fixed.png is as large as a slice"),
        (["s1.png", "s2.png", "s3.tif"], "s3.tif is as large as a slice"),
        (["z-1.png", "z0.png", "z1.png"], "z-1.png is as large as a slice"),
        ([], "no images"),
    ],
)
def test_a_doubtful_folder_is_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        ss.read(write_slices(tmp_path, names))


@pytest.mark.parametrize("odd", [SLICES[0, 1:], SLICES[0].astype(np.uint8)])
def test_a_slice_of_another_size_or_depth_is_named(tmp_path, odd):
    Image.fromarray(odd).save(write_slices(tmp_path, ["1.png", "2.png"]) / "3.png")
    with pytest.raises(ValueError, match=r"3\.png is .* but 1\.png is"):
        ss.read(tmp_path)


def test_an_assumed_gap_and_a_file_left_out_are_told(tmp_path):
    for number, plane in enumerate(SLICES):
        tifffile.imwrite(tmp_path / f"{number}.tif", plane, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    Image.fromarray(SLICES[0, :5]).save(tmp_path / "histogram.png")
    with pytest.warns(UserWarning, match="histogram.png is left out"), pytest.warns(UserWarning, match="cubes of 0.25"):
        image = ss.read(tmp_path)
    assert (image.spacing, image.unit) == ((0.25, 0.25, 0.25), "um")


def test_what_counts_as_an_image_and_its_stem(tmp_path):
    write_itk(tmp_path / "a.1.mhd")
    write_series(tmp_path / "scan")
    zarr.create_array(tmp_path / "b.ome.zarr", data=VOLUME)
    (tmp_path / "empty").mkdir()
    for name in ("c.NII.GZ", "d.ome.tif", "._d.tif", "Thumbs.db", "e.json"):
        (tmp_path / name).touch()
    assert sorted(stem(path) for path in tmp_path.iterdir() if is_image(path)) == ["a.1", "b", "c", "d", "scan"]


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_has_its_axes_scale_and_origin(tmp_path, version):
    data = np.stack([VOLUME, VOLUME // 2])[None]
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": n, "type": "space", "unit": "nanometer" if n == "z" else "micrometer"} for n in "zyx"]
    steps = [{"type": "scale", "scale": [1, 1, 500, 2, 3]}, {"type": "translation", "translation": [0, 0, 1000, 5, 6]}]
    pyramid = {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}
    notes = {"multiscales": [pyramid | {"coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 1, 2]}]}]}
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2 if version == "0.4" else 3)
    group.attrs.update(notes if version == "0.4" else {"ome": {"version": version, **notes}})
    group.create_array("s0", data=data)
    image = ss.read(tmp_path / "a.zarr")
    assert not isinstance(image.data, np.ndarray)
    assert np.array_equal(image, np.moveaxis(data[0], 0, -1))
    assert (image.spacing, image.unit, image.channel_axis) == (pytest.approx((0.5, 2, 6)), "um", -1)
    assert origin_of(image.geometry, 3) == pytest.approx([1, 5, 12])


def test_a_result_in_ome_zarr_has_the_orientation_of_its_image(tmp_path):
    geometry = ss.read(write_itk(tmp_path / "a.nrrd")).geometry
    root = zarr.create_group(tmp_path / "a.zarr", attributes={"stochseg": {"geometry": asdict(geometry)}})
    pyramid = {"axes": [{"name": name, "type": "space"} for name in "zyx"], "datasets": [{"path": "0"}]}
    root.create_group("labels", attributes={"ome": {"multiscales": [pyramid]}}).create_array("0", data=VOLUME)
    assert ss.read(tmp_path / "a.zarr" / "labels").geometry == geometry


def write_hdf5(path, data):
    with h5py.File(path, "w") as file:
        file["volume"] = data


def write_folder(path, data):
    path.mkdir()
    for number, plane in enumerate(data):
        tifffile.imwrite(path / f"{number}.tif", plane)


LAZY = {
    "a.npy": np.save,
    "a.h5": write_hdf5,
    "a.tif": lambda path, data: tifffile.imwrite(path, data, byteorder=">"),
    "packed.tif": lambda path, data: tifffile.imwrite(path, data, compression="zlib"),
    "a.nii": write_nifti,
    "a.nii.gz": write_nifti,
    "a.nrrd": lambda path, data: write_itk(path, oblique(data)),
    "a.mhd": lambda path, data: write_itk(path, oblique(data)),
    "a.zarr": lambda path, data: zarr.create_array(path, data=data),
    "slices": write_folder,
    "series": write_series,
}


@pytest.mark.parametrize("name", LAZY)
def test_a_lazy_read_loads_nothing_and_can_be_sent_to_a_worker(tmp_path, name):
    data = np.tile(VOLUME, (4, 20, 20))
    LAZY[name](tmp_path / name, data)
    ss.read(tmp_path / name, lazy=True)  # its imports are not to count
    tracemalloc.start()
    image = ss.read(tmp_path / name, lazy=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4
    assert (image.data.shape, image.data.dtype.name) == (data.shape, "int16")
    assert np.array_equal(np.asarray(image.data[3:6, 7:30, 100:]), data[3:6, 7:30, 100:])
    assert np.array_equal(np.asarray(pickle.loads(pickle.dumps(image.data))[4]), data[4])


def test_time_points_channels_and_positions_in_a_folder_are_not_slices(tmp_path):
    for word in ("t", "ch", "pos"):
        (tmp_path / word).mkdir()
        write_slices(tmp_path / word, [f"run2_{word}{number:02}.png" for number in range(5)])
    assert ss.read(tmp_path / "t").time_axis == 0
    assert np.array_equal(ss.read(tmp_path / "ch"), np.moveaxis(SLICES, 0, -1))
    with pytest.raises(ValueError, match="stage positions or tiles"):
        ss.read(tmp_path / "pos")
