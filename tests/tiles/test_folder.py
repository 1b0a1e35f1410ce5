"""Inputs, the output folder, going on with a stopped run, and what is refused."""

import gc
import json
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import zarr
from tiled import QUICK, blobs, records, same, seen

import stochseg as ss
from stochseg.api.large import needs_tiles
from stochseg.core.geometry import Geometry
from stochseg.energy.bound import BoundEnergy
from stochseg.tiles.memory import allowed

IMAGE = (seen(blobs((70, 90))) * 4000 + 9000).astype(np.uint16)
OPTIONS = QUICK | {"tile": 32}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return ss.sample(IMAGE, output=tmp_path_factory.mktemp("unbroken"), workers=1, **OPTIONS)


def assert_same(first, second):
    assert same(first.probability, second.probability) and same(first.draws[5], second.draws[5])
    assert same(first.measure("volume", 2).draws, second.measure("volume", 2).draws)


@pytest.mark.parametrize("kind", ["memmap", "zarr", "dask"])
def test_neither_the_kind_of_array_nor_the_workers_matter(tmp_path, unbroken, kind):
    np.save(tmp_path / "image.npy", IMAGE.astype(">u2"))
    image = {
        "memmap": lambda: np.load(tmp_path / "image.npy", mmap_mode="r"),
        "zarr": lambda: zarr.create_array(tmp_path / "image.zarr", data=IMAGE, chunks=(1, 90)),
        "dask": lambda: da.from_array(IMAGE, 25),
    }[kind]()
    assert_same(ss.sample(image, output=tmp_path / "run", workers=3, **OPTIONS), unbroken)
    assert same(ss.segment(image, rng=0).labels, ss.segment(IMAGE, rng=0).labels)


def test_a_stopped_run_goes_on_with_its_own_seed_and_keeps_its_tiles(tmp_path, unbroken):
    told = []

    def stop(progress):
        told.append(progress)
        if progress.stage.startswith("tiles") and progress.done >= 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ss.sample(IMAGE, output=tmp_path, callback=stop, workers=1, **OPTIONS)
    assert told[-1].stage.endswith("s left") and told[-1].planned == 9
    with pytest.raises(ValueError, match="of its 9 tiles; run the same call again"):
        ss.load(tmp_path)
    before = records(tmp_path)
    assert_same(ss.sample(IMAGE, output=tmp_path, **OPTIONS | {"rng": None}), unbroken)
    assert 3 <= len(before) < 9 and before.items() < records(tmp_path).items()


@pytest.mark.parametrize(
    ("image", "change", "message"),
    [
        (IMAGE + (np.arange(90) == 89).astype(np.uint16), {}, "other pixels"),
        (IMAGE[:64], {}, "shape="),
        (IMAGE, {"smoothness": 2}, "smoothness=None, not 2"),
        (IMAGE, {"rng": 1}, "seed=0, not 1"),
        (IMAGE, {"mask": IMAGE > 0}, "layers="),
    ],
)
def test_the_output_of_another_run_is_left_alone(unbroken, image, change, message):
    before = records(unbroken.path)
    with pytest.raises(ValueError, match=message):
        ss.sample(image, output=unbroken.path, **OPTIONS | change)
    assert records(unbroken.path) == before and same(ss.read(unbroken.path), IMAGE)


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "labels").mkdir()
    with pytest.raises(ValueError, match="holds no tiled run"):
        ss.segment(IMAGE, output=tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["labels"]


def test_a_run_that_failed_in_its_fit_does_not_block_the_mended_call(tmp_path):
    with pytest.raises(ValueError, match="blur is"):
        ss.segment(IMAGE, output=tmp_path, blur=9)
    assert ss.segment(IMAGE, output=tmp_path).ids == (1, 2)


def test_the_output_is_ome_zarr_that_lies_on_its_image(tmp_path):
    data = np.stack([seen(blobs((150, 300)), 0.3, seed=seed) for seed in (1, 2)], -1)
    image = ss.Image(data, (0.5, 0.25), "um", -1, geometry=Geometry("tiff", header={"origin": [7.0, -2.0]}))
    post = ss.sample(image, output=tmp_path / "run.zarr", **QUICK | {"tile": 128})
    for name, expected in {
        "": data,
        "labels/regions": post.labels,
        "probability": post.probability.transpose(1, 2, 0),
    }.items():
        again = ss.read(post.path / name)
        assert same(again, expected)
        assert (again.spacing, again.unit, again.geometry.header["origin"]) == ((0.5, 0.25), "um", [7, -2])
    root = zarr.open_group(post.path, mode="r")
    labels = root["labels"][root["labels"].attrs["ome"]["labels"][0]]
    assert [each["label-value"] for each in labels.attrs["ome"]["image-label"]["colors"]] == [1, 2]
    top = labels.attrs["ome"]["multiscales"][0]["datasets"][-1]
    assert top["coordinateTransformations"][0]["scale"] == [2, 1]
    assert same(labels[top["path"]][:], post.labels[::4, ::4])
    assert post.plot().axes and "um^2" in repr(ss.load(tmp_path))


def test_a_copy_opens_and_lends_its_model(tmp_path, unbroken):
    unbroken.save(tmp_path / "copy")
    assert_same(copy := ss.load(tmp_path / "copy"), unbroken)
    assert ss.segment(IMAGE, like=copy).smoothness == unbroken.smoothness
    with pytest.raises(ValueError, match="overwrite"):
        unbroken.save(tmp_path / "copy")


def test_the_first_format_still_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format-1.zip", tmp_path)
    post = ss.load(tmp_path)
    sizes = [int((draw == 2).sum()) for draw in post.draws]
    assert sizes == post.measure("volume", 2).raw.tolist() == [68, 67, 62, 63, 67, 69, 68, 71]
    assert post.measure("perimeter", 2).interval() == pytest.approx((28.93, 30.79), abs=0.01)
    assert post.measure("volume", 2).is_corrected and post.diagnostics.tiles == 2 and len(post.objects(2)) == 1


def test_the_second_format_still_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format-2.zip", tmp_path)
    post = ss.load(tmp_path)
    area = post.measure("volume", 7)
    assert (
        [int((draw == 7).sum()) for draw in post.draws] == area.raw.tolist() == [275, 115, 198, 183, 308, 88, 260, 129]
    )
    assert post.doubt == "all" and area.budget["definition"] > area.budget["noise"] and post.fitted.ids == (3, 7)


def test_a_stopped_run_of_the_first_format_goes_on(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format-1.zip", tmp_path)
    before = ss.load(tmp_path)
    labels, image = np.asarray(before.labels), np.asarray(before.scene.pixels[..., 0])
    (tmp_path / "tiles" / "0.1.npz").unlink()
    post = ss.sample(image, output=tmp_path, tile=16, chains=2, draws=4)
    assert np.mean(np.asarray(post.labels) != labels) < 0.03 and post.measure("surface", 2).mean > 20


@pytest.mark.parametrize(
    "change",
    [
        {"shape": "large"},
        {"shape": [70, 9000]},
        {"shape": [10**8, 10**8]},
        {"tile": 0},
        {"spacing": [1]},
        {"segmented": [3]},
        {"settings": None},
        {"draws": 7},
        {"dtype": "object"},
        {"layers": {"../../outside": "bool"}},
        {"stochseg_tiles": "one"},
    ],
)
def test_a_wrong_entry_in_the_plan_is_refused_in_words(tmp_path, unbroken, change):
    plan = shutil.copytree(unbroken.path, tmp_path / "run") / "tiles" / "run.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | change))
    with pytest.raises(ValueError, match=r"is damaged|holds only"):
        ss.load(tmp_path / "run").measure("volume", 2)


@pytest.mark.parametrize(
    ("record", "change"),
    [
        ("model", {"notes": np.frombuffer(b'{"ids": 1.5, "halo": 8}', np.uint8)}),
        ("model", {"weights": np.zeros(5)}),
        ("0.0", {"notes": np.frombuffer(b"[]", np.uint8)}),
        ("0.0", {"sizes": np.zeros(3)}),
        ("0.0", {"draw.0": np.full(99, 2**16 - 3, np.uint16)}),
    ],
)
def test_a_wrong_entry_in_a_record_is_refused_in_words(tmp_path, unbroken, record, change):
    path = shutil.copytree(unbroken.path, tmp_path / "run") / "tiles" / f"{record}.npz"
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | change)
    with pytest.raises(ValueError, match="is damaged"):
        ss.load(tmp_path / "run").measure("profile", 2)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path, unbroken):
    run = shutil.copytree(unbroken.path, tmp_path / "run")
    (run / "probability").rename(tmp_path / "outside")
    (run / "probability").symlink_to(tmp_path / "outside")
    for use in (lambda: ss.load(run), lambda: ss.sample(IMAGE, output=run, **OPTIONS)):
        with pytest.raises(ValueError, match="leads out"):
            use()


def test_a_users_files_outlast_overwriting_and_starting_again(tmp_path, unbroken):
    run = shutil.copytree(unbroken.path, tmp_path / "run")
    notes = [run / "notes.txt", run / "labels" / "notes.txt", run / "0" / "c" / "notes.txt", run / "tiles" / "my.npz"]
    for each in notes:
        each.write_text("mine")
    unbroken.save(run, overwrite=True)
    (run / "tiles" / "model.npz").unlink()
    assert ss.segment(IMAGE[:40], output=run, tile=48).labels.shape == (40, 90)
    assert [each.read_text() for each in notes] == ["mine"] * 4 and len(records(run)) == 2


def test_an_image_beyond_all_measure_is_refused_at_once(tmp_path):
    vast = zarr.create_array(tmp_path / "vast.zarr", shape=(10**6, 10**6, 10**4), dtype="u1", chunks=(64, 64, 64))
    for use in (lambda: needs_tiles(vast, {}), lambda: ss.sample(vast, spacing=1, output=tmp_path / "run")):
        with pytest.raises(ValueError, match="at most 1e"):
            use()
    assert not (tmp_path / "run").exists()


def test_memory_is_read_with_its_unit():
    assert (allowed("2GiB"), allowed("1.5 GB"), allowed(3e9)) == (2**31, 1_500_000_000, 3_000_000_000)
    for bad in ("8", "lots", -1, [2]):
        with pytest.raises(ValueError, match="8GB"):
            allowed(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": np.s_[5:20, 5:20]}, "box cannot be used in tiles"),
        ({"extra": np.sum}, "extra cannot"),
        ({"init": IMAGE}, "init holds"),
        ({"checkpoint": "elsewhere"}, "checkpoint cannot"),
        ({"mask": np.ones((3, 3))}, "mask has shape"),
        ({"mask": 0 * IMAGE}, "no data"),
        ({"seeds": IMAGE > 0}, "seeds mark 1 region"),
        ({"corrections": 0 * IMAGE + 3}, "names region 3"),
        ({"prior": np.ones((3, 3))}, "prior has shape"),
        ({"model": "none"}, "nothing to go by"),
        ({"memory": "100MB"}, "even in tiles"),
        ({"output": None, "tile": 32}, "add output"),
    ],
)
def test_what_cannot_run_in_tiles_is_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        ss.sample(IMAGE, **{"output": tmp_path} | options)


@pytest.mark.parametrize("solve", [ss.sample, ss.segment])
def test_a_run_that_cannot_fit_says_so_before_it_reads_a_pixel(solve):
    def unreadable(block):
        raise AssertionError

    huge = da.zeros((9000,) * 3, chunks=3000, dtype=np.uint16).map_blocks(
        unreadable, meta=np.empty((0,) * 3, np.uint16)
    )
    with pytest.raises(ValueError, match=r"needs [\d,.]+ GB .* add output="):
        solve(ss.Image(huge))
    assert needs_tiles(ss.Image(huge), {}) and not needs_tiles(IMAGE, {})


def test_blur_counts_in_the_memory_that_a_run_needs():
    truth = blobs((600, 600), 6)
    assert ss.segment(seen(truth, 0.2), memory="330MB").ids == (1, 2)
    with pytest.raises(ValueError, match="add output="):
        ss.segment(seen(truth, 0.2, blur=1.2), memory="330MB")


@pytest.mark.parametrize("solve", [ss.sample, ss.segment])
def test_no_tile_waits_for_the_garbage_collector(tmp_path, solve):
    solve(IMAGE, output=tmp_path / "compiling", tile=48, rng=0)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        solve(IMAGE, output=tmp_path / "run", tile=48, rng=0)
        gc.collect()
        assert not sum(type(each) is BoundEnergy for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
