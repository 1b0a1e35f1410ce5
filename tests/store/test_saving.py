"""A loaded run is the run that was saved."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from runs import assert_same_draws, disc, scan

import stochseg as ss
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws
from stochseg.store import archive
from stochseg.store.draws import restored, write_changes


def reloaded(result, folder):
    result.save(folder / "run.zarr")
    return ss.load(folder / "run.zarr")


@pytest.fixture(scope="module")
def volume_run():
    image, options = scan()
    return ss.sample(image, **options, draws=8, rng=0)


def test_a_posterior_comes_back_whole(volume_run, tmp_path):
    run, loaded = volume_run, reloaded(volume_run, tmp_path)
    assert_same_draws(run, loaded)
    for name in ("labels", "probability", "entropy", "boundary_probability"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(run, name), strict=True)
    np.testing.assert_array_equal(loaded.scene.pixels, run.scene.pixels, strict=True)
    np.testing.assert_array_equal(loaded.scene.gray, run.scene.gray, strict=True)
    assert (repr(loaded), loaded.ids, loaded.scene.geometry) == (repr(run), (3, 7, 300), run.scene.geometry)
    for quantity in ("fraction", "surface", "count", "intensity", "profile", "connected", lambda m: m[2:5].sum()):
        before, after = run.measure(quantity, 7), loaded.measure(quantity, 7)
        assert (after.is_corrected, after.unit) == (True, before.unit)
        np.testing.assert_array_equal(after.draws, before.draws)
    assert repr(loaded.objects(7)) == repr(run.objects(7))
    assert loaded.plot().axes


def test_a_loaded_run_is_saved_again_to_the_byte(volume_run, tmp_path):
    reloaded(volume_run, tmp_path).save(tmp_path / "again")
    first, second = ([f.read_bytes() for f in sorted(top.rglob("*")) if f.is_file()] for top in tmp_path.iterdir())
    assert first == second


def test_a_segmentation_comes_back_whole(tmp_path):
    best = ss.segment(np.dstack([disc(0), disc(1)]), channel_axis=-1, channels=[1], spacing=(2, 1), rng=0)
    loaded = reloaded(best, tmp_path)
    assert isinstance(loaded, ss.Segmentation)
    assert (repr(loaded), loaded.energy, loaded.scene.appearance) == (repr(best), best.energy, best.scene.appearance)
    np.testing.assert_array_equal(loaded.history, best.history)
    np.testing.assert_array_equal(loaded.contours(2)[0], best.contours(2)[0])
    np.testing.assert_array_equal(loaded.measure("intensity", 2), best.measure("intensity", 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ss.Energy.from_costs(np.stack([disc(), 1 - disc()]), smoothness=1),
        lambda: ss.Energy(np.where(disc(1) > 1.5, np.nan, disc())[None]),
        lambda: ss.Energy((disc() * 30 + 100).astype(">u2")),
        lambda: ss.Energy(disc() > 0.5),
    ],
    ids=["costs", "one slice with gaps", "big-endian", "boolean"],
)
def test_odd_runs_come_back_and_are_strict_json(make, tmp_path):
    run = ss.sample(make(), draws=1, chains=1, rng=0)
    loaded = reloaded(run, tmp_path)
    assert_same_draws(run, loaded)
    assert repr(loaded) == repr(run)
    np.testing.assert_array_equal(loaded.scene.pixels, run.scene.pixels)
    json.loads((tmp_path / "run.zarr" / "zarr.json").read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "model", ["gaussian", ss.Gaussian(shared=True), ss.Mixture(np.int64(2), "kmeans"), ss.KernelDensity(0.2)], ids=repr
)
def test_a_loaded_run_lends_its_model(model, tmp_path):
    best = ss.segment(disc(), model=model, rng=0)
    loaded = reloaded(best, tmp_path)
    assert loaded.model == best.model
    assert ss.Energy(disc(1), like=loaded)(best.labels) == ss.Energy(disc(1), like=best)(best.labels)


class Mine(ss.Gaussian):
    pass


def doubled(image):
    return 2 * image


@pytest.mark.parametrize(("option", "own", "name"), [("model", Mine(), "Mine"), ("features", doubled, "doubled")])
def test_a_users_own_code_is_named_and_asked_for(option, own, name, tmp_path):
    reloaded(ss.segment(disc(), **{option: own}, rng=0), tmp_path).save(tmp_path / "again")
    loaded = ss.load(tmp_path / "again")
    with pytest.raises(ValueError, match=f"{name}, of which only the name.*{option}="):
        ss.Energy(disc(1), like=loaded)
    assert ss.Energy(disc(1), like=loaded, **{option: own}).smoothness == loaded.smoothness


def test_zarr_alone_reads_the_maps_and_the_draws(volume_run, tmp_path):
    volume_run.save(tmp_path / "run.zarr")
    run = zarr.open_group(tmp_path / "run.zarr", mode="r")
    assert run["probability"].metadata.dimension_names == ("region", "axis_0", "axis_1", "axis_2")
    assert run.attrs["stochseg"]["geometry"] == asdict(volume_run.scene.geometry)
    np.testing.assert_array_equal(run["labels"], volume_run.labels)
    np.testing.assert_array_equal(run["probability"], volume_run.probability)
    for draw, words in zip(volume_run.draws, np.split(run["changes"][:], run["ends"][:].ravel()[:-1]), strict=True):
        np.testing.assert_array_equal(decoded(run["reference"][:], words, run["region"][:]), draw)


def decoded(reference, words, ids):
    """As the manual says."""
    gaps, places = np.divmod(words.astype(int), 2 ** len(ids).bit_length())
    draw = reference.copy()
    draw.flat[gaps.cumsum()[places > 0]] = ids[places[places > 0] - 1]
    return draw


@given(
    st.sampled_from([(1, 1), (3, 700), (40, 50), (1, 9, 300), (30, 1, 20), (9, 8, 1), (7, 11, 13)]),
    st.sampled_from([2, 3, 4, 200]),
    st.sampled_from([0, 0.002, 0.3, 1]),
    st.integers(0, 99),
)
def test_any_draws_survive_across_chunks(tmp_path_factory, shape, regions, share, seed):
    rng, lattice, ids = np.random.default_rng(seed), Lattice(shape, [1] * len(shape)), np.arange(1, regions + 1)
    reference, *others = rng.integers(1, regions + 1, (4, *shape), np.uint8)
    wanted = [np.where(rng.random(shape) < share, other, reference) for other in others]
    draws, path = Draws(lattice, lattice.pad(reference), ids, 1), tmp_path_factory.mktemp("draws")
    for labels in wanted:
        draws.record(0, lattice.pad(labels))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "_CHUNK_BYTES", 1500)
        with archive.writing(path, False) as writer:
            ends = write_changes(writer, "changes", [draws])
            writer.array("reference", reference, *"abc"[: len(shape)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "RunFacts", dict)  # these arrays are no whole run
        reader = archive.ArchiveReader(path)
        words = reader.array("changes")
        np.testing.assert_array_equal(reader.array("reference"), reference)
    np.testing.assert_array_equal([decoded(reference, part, ids) for part in np.split(words, ends[:-1])], wanted)
    np.testing.assert_array_equal(restored(lattice, draws.reference, ids, words, np.array([[0, *ends]]))[:], wanted)
