import shutil
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball, noisy
from PIL import Image

import stochseg as ss
from stochseg.files.names import folded, folder_names
from stochseg.files.settings_file import load
from stochseg.tiles.memory import BASE, needed


def areas(table, folder="out"):
    rows = table(f"{folder}/measurements.csv", region=2, quantity="volume")
    return {row["image"]: float(row["mean"]) for row in rows}


def test_bad_files_are_told_and_odd_ones_do_not_set_the_model(run, disc, table):
    truths = {f"{name}.png": disc(f"in/{name}.png", 8 + seed, seed).sum() for seed, name in enumerate(["=b", "é <b>"])}
    Image.new("L", (48, 40)).save("in/0 blank.png")
    disc("in/1 noise.png", levels=(100, 100))
    Path("in/2 cut.png").write_bytes(Path("in/=b.png").read_bytes()[:500])
    Path("in/Thumbs.db").touch()
    done = run("segment in -o in/out")
    assert done.status == 1
    assert [done.err.count(name) for name in ("blank.png", "cut.png", "Thumbs")] == [1, 1, 0]
    found = areas(table, "in/out")
    assert found["0 blank.png"] == found["1 noise.png"] == 0
    assert (found["'=b.png"], found["é <b>.png"]) == pytest.approx(list(truths.values()), abs=4)
    proposals = [ss.Energy(ss.read(f"in/{name}")).smoothness for name in truths]
    assert ss.load("in/out/=b").smoothness == ss.load("in/out/é _b_").smoothness == max(proposals)
    assert Path("in/out/measurements.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    names = {(cell.value, cell.data_type) for cell in openpyxl.load_workbook("in/out/measurements.xlsx").active["A"]}
    assert ("=b.png", "s") in names
    assert "<b>.png" not in Path("in/out/report.html").read_text("utf-8")
    assert "Skipping 4 of 4" in run("segment in/* -o in/out").out


def test_a_rerun_with_more_images_keeps_the_seed_the_model_and_the_folders(run, disc, table, snapshot):
    disc("day1/a.png", noise=10), disc("day1/b.png", noise=40, seed=1)
    run("segment day1 -o out")
    before, recorded = snapshot("out/a"), load(Path("out"))
    disc("day1/a.tif", noise=70, seed=2), disc("day2/a.png", noise=70, seed=3)
    assert "Skipping 2 of 3" in run("segment day1 -o out").out
    assert "3 input(s) of earlier runs" in run("segment day2/a.png -o out").out
    now = load(Path("out"))
    assert (snapshot("out/a"), now.options, now.models["2D"].digest) == (
        before,
        recorded.options,
        recorded.models["2D"].digest,
    )
    assert {row["folder"] for row in table("out/measurements.csv")} == {"a", "b", "a_tif", "a_png"}
    assert set(areas(table)) == {"day1/a.png", "b.png", "a.tif", "day2/a.png"}
    assert (
        ss.load("out/a_png").smoothness
        == recorded.models["2D"].smoothness
        != ss.Energy(ss.read("day2/a.png")).smoothness
    )

    before = snapshot("out")
    assert "other settings" in run("segment day1 -o out --separate-models").err
    assert snapshot("out") == before
    disc("day1/a.png", seed=9)
    assert run("segment day1 -o out").status == 1
    assert snapshot("out/a").items() <= {name[2:]: data for name, data in before.items() if name[:2] == "a/"}.items()
    assert run("segment day1 -o out --separate-models --overwrite").status == 0
    assert ss.load("out/a").smoothness > ss.load("out/a_tif").smoothness


def test_a_mistyped_option_does_not_spoil_the_folder(run, disc):
    disc("in/a.png"), disc("in/b.png", seed=1)
    assert run("segment in -o out --model gausian").status == 1
    assert run("segment in -o out --model gaussian").status == 0


_NAMES = st.text("aA._ é1", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(st.tuples(_NAMES, _NAMES, st.sampled_from([".png", ".PNG", ".nii.gz"])), min_size=1, max_size=8))
def test_folders_differ_on_any_file_system(names):
    folders = folder_names([Path(parent, stem + suffix) for parent, stem, suffix in sorted(names)], ["a"])
    assert len({folded(folder).rstrip(". ") for folder in folders} - {"a", ""}) == len(names)
    assert not any(folder.startswith(".") or "/" in folder for folder in folders)


def test_each_image_gets_the_mask_of_its_name(run, disc):
    for seed, name in enumerate(["x/a", "y/a", "x/b", "x/c"]):
        disc(f"{name}.png", seed=seed)
    Path("masks/x").mkdir(parents=True)
    for radius, name in enumerate(["x/a.png", "y_a.tif", "B_mask.png"], 15):
        Image.fromarray(ball((40, 48), radius)).save(f"masks/{name}")
    done = run("segment x y --mask masks -o out")
    assert (done.status, "c.png: " in done.err) == (1, True)
    for radius, folder in enumerate(["x_a", "y_a", "b"], 15):
        assert np.array_equal(ss.read(f"out/{folder}/labels.tif").data > 0, ball((40, 48), radius))


def test_each_time_point_is_segmented_by_itself(run, table):
    truths = np.array([ball((40, 48), radius) for radius in (6, 9, 12)])
    tifffile.imwrite("film.tif", noisy(truths, 0.1).astype("f4"), imagej=True, metadata={"axes": "TYX"})
    assert run("segment film.tif -o out").status == 0
    for time, truth in enumerate(truths):
        assert np.array_equal(ss.read(f"out/t00{time}/labels.tif").data == 2, truth)
        assert table("out/measurements.csv", time=time, region=2, quantity="volume", mean=truth.sum())
    tifffile.imwrite("other.tif", truths.astype("u1"), imagej=True, metadata={"axes": "TYX"})
    assert "results of film.tif" in run("segment other.tif -o out").err


def test_the_images_of_one_file_are_a_batch(run, table):
    truths = {name: ball((40, 48), radius) for name, radius in (("small", 6), ("large", 12))}
    with h5py.File("both.h5", "w") as file:
        file.update({name: noisy(truth, 0.1) for name, truth in truths.items()})
    assert run("segment both.h5 -o out").status == 0
    assert areas(table) == {f"both.h5/{name}": truth.sum() for name, truth in truths.items()}
    assert run("segment both.h5/small -o one").status == 0 and Path("one/labels.tif").exists()


def test_groups_are_compared_in_one_unit(run, table):
    Path("in").mkdir()
    for number, radius in enumerate([8, 8.2, 12, 12.2]):
        notes = {"unit": "nm" if number == 3 else "um"}
        image, dots = noisy(ball((40, 48), radius), 0.3, number).astype("f4"), 0.002 if number == 3 else 2
        tifffile.imwrite(f"in/well{number}.tif", image, imagej=True, resolution=(dots, dots), metadata=notes)
    Path("groups.csv").write_text("well0;ctl\nwell1;ctl\nwell2;drug\nwel3;drug\n")
    assert "does not name well3.tif" in run("sample in -o out --groups groups.csv").err
    assert not Path("out").exists()
    run("sample in -o out --rng 0")
    Path("groups.csv").write_text("well0;ctl\nwell1;ctl\nwell2;drug\nwell3;drug\n")
    assert "Skipping 4" in run("sample in -o out --groups groups.csv").out
    [row] = table("out/comparisons.csv", region=2, quantity="volume", a="ctl", b="drug", unit="um^2")
    assert float(row["ratio"]) == pytest.approx((12.1 / 8.1) ** 2, rel=0.05)
    sizes = [ss.load(f"out/well{number}").measure("fraction", 2) for number in range(4)]
    [row] = table("out/comparisons.csv", region=2, quantity="fraction")
    ends = float(row["difference_low"]), float(row["difference_high"])
    assert ends == pytest.approx(ss.compare(sizes[:2], sizes[2:]).difference.interval(), rel=0.02)
    Path("pair.csv").write_text("well0,before\nwell1,-\nwell2,after\nwell3,-")
    run("sample in -o out --groups pair.csv")
    [row] = table("out/comparisons.csv", region=2, quantity="fraction")
    ends = float(row["difference_low"]), float(row["difference_high"])
    assert ends == pytest.approx(ss.compare(sizes[0], sizes[2]).difference.interval(), rel=0.02)


def test_results_are_alike_in_one_process_in_two_and_on_a_cluster(run, disc):
    distributed = pytest.importorskip("distributed")
    for seed in range(3):
        disc(f"in/{seed}.png", seed=seed, noise=30 + 10 * seed)
    Path("in/empty.png").touch()
    run("sample in -o one --rng 0")
    assert run("sample in -o two --rng 0 --workers 2").status == 1
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        assert "empty.png" in run("sample in -o far --rng 0 --scheduler", cluster.scheduler_address).err
        assert cluster.scheduler.n_tasks >= 4 + 1 + 3  # reading, the model, and the runs
    assert len({Path(folder, "measurements.csv").read_bytes() for folder in ("one", "two", "far")}) == 1
    shutil.rmtree("one/1")
    run("sample in -o one")
    assert Path("one/measurements.csv").read_bytes() == Path("two/measurements.csv").read_bytes()


@pytest.mark.parametrize("command", ["sample", "segment"])
def test_an_image_that_does_not_fit_is_run_in_tiles_beside_one_that_does(run, disc, table, monkeypatch, command):
    monkeypatch.setattr("stochseg.tiles.memory._MOST_SIDE", {2: 64})
    monkeypatch.setattr("stochseg.tiles.memory.tiles_at_once", lambda *_: 1)
    small, large = disc("in/small.png"), ball((80, 128), 25)
    tifffile.imwrite("in/large.tif", noisy(large, 0.2).astype("f4"))
    memory = BASE + needed((60, 60), 2, 1, at_worst=True)
    done = run(f"{command} in -o out --memory {memory}")
    assert done.status == 0, done.err
    assert areas(table) == pytest.approx({"large.tif": large.sum(), "small.png": small.sum()}, abs=5)
    assert Path("out/small/labels.tif").exists() and not Path("out/large/labels.tif").exists()
    assert (np.asarray(ss.load("out/large").labels) != 1 + large).sum() < 10
    assert "tiles" in run(f"{command} in/large.tif -o again --settings out/large").out
    assert Path("again/measurements.csv").read_bytes() == Path("out/large/measurements.csv").read_bytes()


def test_masks_beside_their_images_are_not_taken_for_images(run, disc, table):
    mask = ball((40, 48), 16)
    for seed, name in enumerate(["a", "b"]):
        disc(f"in/{name}.png", seed=seed)
        Image.fromarray(mask).save(f"in/{name}_mask.png")
    done = run("segment in -o plain")
    assert (done.status, "--mask in" in done.err, set(areas(table, "plain"))) == (0, True, {"a.png", "b.png"})
    for name in "ab":
        seeds = np.zeros((40, 48), "u1")
        seeds[20, 22:26], seeds[7, 22:26] = 1, 2
        Image.fromarray(seeds).save(f"in/{name}_seeds.png")
    done = run("segment in -o out --mask in --seeds in")
    assert (done.status, set(areas(table))) == (0, {"a.png", "b.png"})
    labels = ss.read("out/b/labels.tif").data
    assert np.array_equal(labels > 0, mask) and labels[18, 24] == 1


def test_two_images_of_one_name_are_not_each_others_mask(run, disc):
    disc("in/a.png"), disc("in/a.tif")
    assert "could be its mask or an image" in run("segment in -o out --mask in").err
    assert run("segment in/a.png -o out --mask in").status == 0


def test_one_table_holds_all_objects_in_one_unit(run, table):
    Path("in").mkdir()
    discs = np.hstack([ball((32, 32), 6), ball((32, 32), 10)])
    for unit, dots in (("um", 2), ("mm", 2000)):
        image = noisy(discs, 0.1).astype("f4")
        tifffile.imwrite(f"in/{unit}.tif", image, imagej=True, resolution=(dots, dots), metadata={"unit": unit})
    run("sample in -o out --rng 0")
    for name in ("um.tif", "mm.tif"):
        rows = table("out/objects.csv", image=name, length_unit="um")
        sizes = [discs[:, :32].sum() / 4, discs[:, 32:].sum() / 4]
        assert sorted(float(row["volume"]) for row in rows) == pytest.approx(sizes, rel=0.02)
        assert sorted(float(row["centroid_1"]) for row in rows) == pytest.approx([8, 24], abs=0.5)
    Path("out/mm/objects.csv").write_text("saved;again")
    assert "mm/objects.csv was changed" in run("sample in -o out").err
    assert {row["image"] for row in table("out/objects.csv")} == {"um.tif"}


def test_results_name_neither_the_users_folders_nor_what_a_masks_header_holds(run, disc, snapshot, monkeypatch):
    monkeypatch.setenv("HOME", str(home := Path("alice").absolute()))
    disc("alice/in/a.png"), disc("alice/in/b.png", seed=1)
    Path("alice/masks").mkdir()
    tifffile.imwrite("alice/masks/a.tif", ball((40, 48), 16).astype("u1"), description="PatientName=alice")
    for output, mask in (("alice/out", "masks"), ("share", "masks"), ("one", "masks/a.tif")):
        run("segment -o", output, home / "in", "--mask", home / mask)
        written = snapshot(output)
        assert [name for name, data in written.items() if b"alice" in data or bytes(Path.cwd()) in data] == []
        assert (b"masks holds no mask" in written["report.html"]) == (mask == "masks")
        assert "Skipping" in run("segment -o", output, home / "in", "--settings", output).out


def test_an_output_folder_that_cannot_be_made_is_named(run, disc):
    disc("a.png"), disc("b.png", seed=1)
    for images in ("a.png", "a.png b.png"):
        assert "out cannot be written to" in run(f"segment {images} -o a.png/out").err


def test_a_networks_batch_of_one_is_no_volume(run, table):
    chance = np.where(inside := ball((40, 48), 10), 0.95, 0.05)
    np.save("both.npy", np.stack([1 - chance, chance])[None]), np.save("one.npy", chance[None, None])
    run("segment both.npy one.npy --probabilities -o out")
    rows = table("out/measurements.csv", region=2, quantity="volume", unit="px^2")
    assert [float(row["mean"]) for row in rows] == pytest.approx([inside.sum()] * 2, abs=4)


def test_each_time_point_gets_its_own_mask(run):
    masks = np.array([ball((40, 48), radius) for radius in (13, 15, 17)])
    film = noisy(np.array([ball((40, 48), 8)] * 3), 0.1).astype("f4")
    for name, data in (("film", film), ("masks", masks.astype("u1")), ("short", masks[:2].astype("u1"))):
        tifffile.imwrite(f"{name}.tif", data, imagej=True, metadata={"axes": "TYX"})
    assert "has 2 time points" in run("segment film.tif --mask short.tif -o out").err
    run("segment film.tif --mask masks.tif -o out"), run("segment film.tif --settings out -o again")
    for folder in ("out", "again"):
        assert np.array_equal([ss.read(f"{folder}/t00{time}/labels.tif").data > 0 for time in range(3)], masks)


def test_a_picture_can_be_given_a_unit(run, disc, table):
    area = disc("a.png").sum()
    run("segment a.png -o out --spacing 0.5 --unit µm"), run("segment a.png -o again --settings out")
    [row] = table("again/measurements.csv", region=2, quantity="volume", unit="um^2")
    assert float(row["mean"]) == pytest.approx(area / 4, abs=1)
    assert (ss.read("out/labels.tif").spacing, ss.read("out/labels.tif").unit) == ((0.5, 0.5), "um")
    assert "give --spacing too" in run("segment a.png -o x --unit um").err
    assert "not known" in run("segment a.png -o x --spacing 2 --unit mu").err
    assert "are in um, not mm" in run("segment out/labels.tif -o x --unit mm").err


def test_a_mask_of_one_bit_is_the_same_work_as_its_copy(run, disc):
    disc("in/a.png"), disc("in/b.png", seed=1)
    Image.fromarray(ball((40, 48), 16)).save("mask.png")
    run("segment in -o out --mask mask.png")
    assert "Skipping 2 of 2" in run("segment in -o out --settings out").out


def test_dicom_files_named_one_by_one_point_to_their_folder(run, disc):
    for seed in range(2):
        disc("a.png", seed=seed)
        Path("series").mkdir(exist_ok=True)
        Path("a.png").rename(f"series/{seed}.dcm")
    assert "name the folder: series" in run("segment series/0.dcm series/1.dcm -o out").err
