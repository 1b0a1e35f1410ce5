"""The formats of microscopes, and those built on HDF5 and Zarr."""

import json
import pickle
from types import SimpleNamespace

import dask.array
import h5py
import mrcfile
import nd2
import nibabel
import numpy as np
import pytest
import zarr
from instruments import write_czi, write_dm3, write_lif, write_xradia

import stochseg as ss
from stochseg.files.overlay import read_onto
from stochseg.files.read import images_of

FILM = np.random.default_rng(0).integers(1, 4000, (2, 5, 12, 17), np.uint16)
STACK = FILM[0]
either_way = pytest.mark.parametrize("lazy", [False, True])


def pixels(image):
    """As a worker gets them."""
    return np.asarray(pickle.loads(pickle.dumps(image.data)))


def names(path):
    return [each.relative_to(path).as_posix() for each in images_of(path)]


@either_way
@pytest.mark.parametrize("packed", [False, True])
def test_czi_scenes_are_images_and_coarser_levels_are_passed_over(tmp_path, lazy, packed):
    blocks = [(FILM[s, z], {"S": s, "Z": z, "X": 900 * s - 40}) for z in (3, 0, 1, 4, 2) for s in range(2)]
    blocks.append((STACK[0, ::2, ::2], {"X": -40}, (12, 18)))
    path = write_czi(tmp_path / "a.czi", blocks, {"X": 2e-7, "Y": 3e-7, "Z": 1e-6}, packed)
    image = ss.read(path / "scene2", lazy=lazy)
    assert names(path) == ["scene1", "scene2"]
    assert np.array_equal(pixels(image), FILM[1])
    assert np.array_equal(ss.read(path / "scene1"), STACK)
    assert (image.spacing, image.unit) == (pytest.approx((1, 0.3, 0.2)), "um")


@pytest.mark.parametrize("packed", [False, True])
def test_czi_tiles_lie_where_the_stage_was_and_gaps_are_missing(tmp_path, packed):
    colours = np.moveaxis(STACK[:3], 0, -1)
    blocks = [(colours[:6, 8:], {"M": 1, "X": 8}), (colours[:, :10], {"M": 0})]
    image = ss.read(write_czi(tmp_path / "a.czi", blocks, packed=packed))
    wanted = colours.copy()
    wanted[6:, 10:] = 0
    assert np.array_equal(image.data.filled(0), wanted)
    assert np.array_equal(image.data.mask, wanted == 0)
    assert (image.spacing, image.unit) == (None, None)


def test_a_czi_that_lacks_a_slice_or_has_a_stray_tile_is_refused(tmp_path):
    with pytest.raises(ValueError, match="planes are missing"):
        ss.read(write_czi(tmp_path / "a.czi", [(STACK[z], {"Z": z}) for z in (0, 1, 3)]))
    with pytest.raises(ValueError, match="far apart"):
        ss.read(write_czi(tmp_path / "a.czi", [(STACK[m], {"M": m, "X": m << 24}) for m in (0, 1)]))


@either_way
def test_lif_names_tiles_wavelengths_and_upright_sections(tmp_path, lazy):
    plane = {2: 3e-7, 1: 2e-7}
    images = {
        "stack": (STACK, {3: 1e-6} | plane),
        "scan": (FILM, {10: 1, 4: 9} | plane),
        "spectrum": (STACK, {5: 1e-8} | plane),
        "section": (STACK[0], {3: 1e-6, 1: 2e-7}),
    }
    path = write_lif(tmp_path / "a.lif", images)
    assert names(path) == ["stack", "scan/tile1", "scan/tile2", "spectrum", "section"]
    stack, _, tile, spectrum, section = (ss.read(each, lazy=lazy) for each in images_of(path))
    assert np.array_equal(pixels(stack), STACK)
    assert (stack.spacing, stack.unit) == (pytest.approx((1, 0.3, 0.2)), "um")
    assert np.array_equal(tile, FILM[1])
    assert (tile.time_axis, spectrum.channel_axis, spectrum.spatial_shape) == (0, -1, (12, 17))
    assert section.spacing == pytest.approx((1, 0.2))
    with pytest.raises(ValueError, match=r"2 images: scan/tile1, scan/tile2; name one as a\.lif/scan/tile1"):
        ss.read(path / "scan")


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_nd2_positions_are_images_and_an_uncalibrated_size_is_unknown(tmp_path, monkeypatch, is_calibrated):
    class StandIn:
        """No free library writes ND2."""

        sizes, shape, is_legacy = dict(zip("PZYX", FILM.shape, strict=True)), FILM.shape, False
        metadata = SimpleNamespace(
            channels=[SimpleNamespace(volume=SimpleNamespace(axesCalibrated=[is_calibrated] * 3))]
        )
        __enter__, __exit__ = lambda self: self, lambda *_: None
        voxel_size, to_dask = lambda _: (0.2, 0.3, 1.0), lambda _, wrapper: dask.array.from_array(FILM)

    monkeypatch.setattr(nd2, "ND2File", lambda path: StandIn())
    (tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    image = ss.read(tmp_path / "a.nd2" / "position2")
    assert np.array_equal(image.data, FILM[1])
    assert (image.spacing, image.unit) == (((1, 0.3, 0.2), "um") if is_calibrated else ((1, 1, 1), None))


@either_way
def test_mrc_obeys_its_order_of_axes(tmp_path, lazy):
    with mrcfile.new(tmp_path / "a.map", STACK.transpose(1, 2, 0).copy()) as file:
        file.header.mapc, file.header.mapr, file.header.maps = 3, 1, 2
        file.voxel_size = 2, 3, 4
    image = ss.read(tmp_path / "a.map", lazy=lazy)
    assert np.array_equal(pixels(image), STACK)
    assert (image.spacing, image.unit) == (pytest.approx((4, 3, 2)), "A")


def test_an_mrc_stack_of_imods_unsigned_bytes_with_no_size(tmp_path):
    data = STACK.astype(np.uint8)
    with mrcfile.new(tmp_path / "a.mrc", data.view(np.int8)) as file:
        file.set_image_stack()
        file.header.extra2 = (bytes(40) + b"IMOD").ljust(84, b"\0")
    image = ss.read(tmp_path / "a.mrc")
    assert np.array_equal(image.data, data)
    assert (image.time_axis, image.spacing, image.unit) == (0, None, None)


@either_way
@pytest.mark.parametrize(("unit", "shape"), [("µm", (5, 12, 17)), ("", (12, 17)), ("eV", (12, 17))])
def test_the_third_axis_of_a_dm3_goes_by_its_unit(tmp_path, unit, shape, lazy):
    pytest.importorskip("rsciio")
    image = ss.read(write_dm3(tmp_path / "a.dm3", STACK, [(0.01, unit), (3, "nm"), (2, "nm")]), lazy=lazy)
    assert np.array_equal(pixels(image), np.moveaxis(STACK, 0, -1) if unit == "eV" else STACK)
    assert (image.spatial_shape, image.spacing, image.unit) == (shape, pytest.approx((10, 3, 2)[-len(shape) :]), "nm")


@either_way
@pytest.mark.parametrize(("name", "angles", "time"), [("a.txm", [0], None), ("a.txrm", [-45, 0, 45], 0)])
def test_xradias_projections_are_not_slices(tmp_path, name, angles, time, lazy):
    planes = np.resize(FILM, (3, 32, 64))
    image = ss.read(write_xradia(tmp_path / name, planes, 0.7, angles), lazy=lazy)
    assert np.array_equal(pixels(image), planes)
    assert (image.time_axis, {*image.spacing}, image.unit) == (time, {0.7}, "um")


@either_way
@pytest.mark.parametrize("name", ["a.mgz", "a.mgh", "a.hdr", "a.img", "a.img.gz"])
def test_mgz_and_pairs_lie_as_nibabel_has_them(tmp_path, name, lazy):
    affine = np.array([[-0.5, 0, 0, 4], [0, 0, 2, 5], [0, -0.7, 0, 6], [0, 0, 0, 1]])
    kind = nibabel.MGHImage if ".mg" in name else nibabel.Nifti1Pair
    kind(STACK.astype(np.int16), affine).to_filename(tmp_path / name)
    image = ss.read(tmp_path / name, lazy=lazy)
    assert np.array_equal(pixels(image), STACK)
    assert np.allclose(image.geometry.affine, affine, atol=1e-5)
    assert (image.spacing, image.unit) == (pytest.approx((0.5, 0.7, 2)), "mm")


@pytest.mark.parametrize("order", "<>")
def test_analyze_in_either_byte_order(tmp_path, order):
    header = nibabel.Spm2AnalyzeHeader(endianness=order)
    header.set_data_dtype(np.int16)
    nibabel.Spm2AnalyzeImage(STACK / 8, np.diag([0.5, 0.7, 2, 1]), header).to_filename(tmp_path / "a.hdr")
    image = ss.read(tmp_path / "a.hdr")
    assert np.allclose(image.data, STACK / 8, atol=0.02)
    assert image.spacing == pytest.approx((0.5, 0.7, 2))


def write_hdf5(path, datasets, **options):
    with h5py.File(path, "w", **options) as file:
        for name, (data, notes) in datasets.items():
            file.create_dataset(name, data=data).attrs.update(notes)
    return path


@either_way
@pytest.mark.parametrize(
    "notes",
    [
        {"axistags": json.dumps({"axes": [{"key": key} for key in "xytz"]})},
        {"axes": "xytz"},
        {"DIMENSION_LABELS": ["x", "y", "time", "z"]},
    ],
)
def test_named_axes_of_hdf5_are_obeyed(tmp_path, notes, lazy):
    path = write_hdf5(tmp_path / "a.h5", {"data": (FILM.transpose(3, 2, 0, 1), notes), "times": (np.ones((9, 1)), {})})
    image = ss.read(path, lazy=lazy)
    assert np.array_equal(pixels(image), FILM)
    assert image.time_axis == 0


def test_a_square_mask_with_named_axes_is_turned(tmp_path):
    mask = STACK[0, :, :12] % 2
    path = write_hdf5(tmp_path / "a.h5", {"masks/tissue": (mask.T, {"axes": "xy"}), "raw": (STACK, {})})
    assert np.array_equal(read_onto(path / "masks" / "tissue", ss.Image(STACK[0, :, :12]), "mask"), mask)
    with pytest.raises(ValueError, match="no image of that name, but masks/tissue, raw"):
        ss.read(path / "mask")


@either_way
def test_fijis_datasets_are_the_channels_of_one_image(tmp_path, lazy):
    notes = {"element_size_um": np.float32([2, 0.7, 0.5])}
    image = ss.read(write_hdf5(tmp_path / "a.h5", {f"t0/channel{c}": (FILM[c], notes) for c in (0, 1)}), lazy=lazy)
    assert np.array_equal(pixels(image), np.moveaxis(FILM, 0, -1))
    assert (image.spacing, image.unit) == ((2, 0.7, 0.5), "um")


@either_way
def test_imaris_without_its_padding_and_with_time_in_order(tmp_path, lazy):
    def spelt(**notes):
        return {key: np.frombuffer(str(value).encode(), "S1") for key, value in notes.items()}

    film = STACK + np.arange(11, dtype=np.uint16)[:, None, None, None]
    with h5py.File(tmp_path / "a.ims", "w") as file:
        for time, volume in enumerate(film):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time}/Channel 0")
            group["Data"] = np.pad(volume, (0, 3))
            group.attrs.update(spelt(ImageSizeZ=5, ImageSizeY=12, ImageSizeX=17))
        ends = spelt(ExtMin0=-17, ExtMax0=17, ExtMin1=0, ExtMax1=36, ExtMin2=10, ExtMax2=35, Unit="nm")
        file.create_group("DataSetInfo/Image").attrs.update(ends)
    image = ss.read(tmp_path / "a.ims", lazy=lazy)
    assert np.array_equal(pixels(image), film)
    assert (image.spacing, image.unit, image.time_axis) == ((5, 3, 2), "nm", 0)


def test_matlabs_rows_and_columns_are_as_matlab_shows_them(tmp_path):
    variables = {
        "I": (STACK.transpose(0, 2, 1), {"MATLAB_class": b"uint16"}),
        "names": (STACK[0], {"MATLAB_class": b"char"}),
    }
    path = write_hdf5(tmp_path / "a.mat", variables, userblock_size=512)
    assert np.array_equal(ss.read(path).data, STACK)
    path.write_bytes(b"MATLAB 5.0 MAT-file")
    with pytest.raises(ValueError, match=r"-v7\.3"):
        ss.read(path)


def write_pyramid(group, data, axes):
    levels = [
        {"path": str(n), "coordinateTransformations": [{"type": "scale", "scale": [1, 3 << n, 2 << n]}]} for n in (0, 1)
    ]
    kinds = ["channel", "space", "space"]
    described = [{"name": name, "type": kind, "unit": "nanometer"} for name, kind in zip(axes, kinds, strict=True)]
    group.attrs["ome"] = {"multiscales": [{"axes": described, "datasets": levels}]}
    for level in (0, 1):
        group.create_array(str(level), data=data[:, :: 1 + level, :: 1 + level])


def test_a_zarr_plate_its_levels_and_axes_of_any_name(tmp_path):
    plate = zarr.create_group(path := tmp_path / "a.zarr")
    write_pyramid(plate.create_group("A/1/0"), STACK, ["stain", "down", "across"])
    write_pyramid(plate.create_group("B/1/0"), STACK, "cxy")
    assert names(path) == ["A/1/0", "B/1/0"]
    level, turned = ss.read(path / "A/1/0/1"), ss.read(path / "B")
    assert np.array_equal(level, np.moveaxis(STACK[:, ::2, ::2], 0, -1))
    assert np.array_equal(turned, STACK.T)
    assert (level.spacing, level.unit, turned.spacing) == ((6, 4), "nm", (2, 3))
