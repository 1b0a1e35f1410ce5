from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import ball, noisy

import stochseg as ss

SHAPE = (56, 120)
CENTRES = [(28, 10), (28, 45), (28, 90)]  # the first cell reaches the border, and touches the second


def field(foci, seed=0, glow=0.4):
    """Nuclei, cells, and so many foci in each nucleus, which glows in their channel too."""
    nuclei, cells = (sum(ball(SHAPE, radius, centre=at) for at in CENTRES) > 0 for radius in (9, 19))
    spots = np.zeros(SHAPE)
    for (y, x), count in zip(CENTRES, foci, strict=True):
        for turn in range(count):
            spots += ball(SHAPE, 1.9, centre=(y + 5 * np.cos(2.1 * turn), x + 5 * np.sin(2.1 * turn)))
    channels = nuclei, cells, spots + glow * nuclei
    return np.dstack([noisy(each, 0.05, 3 * seed + number, blur=0.7) for number, each in enumerate(channels)])


def test_each_cell_has_its_nucleus_and_its_foci_and_those_at_the_border_can_be_left_out():
    found = ss.cells(field([1, 3, 0]), channel_axis=-1, cells=1, foci=2, exclude_border=True, rng=0)
    order = np.argsort(found["centroid_1"])
    assert found["centroid_1"][order] == pytest.approx([45, 90], abs=1)
    assert found["foci_count"][order] == pytest.approx([3, 0], abs=0.3)
    assert found["volume"] == pytest.approx([np.pi * 19**2] * 2, rel=0.05)
    assert found["nucleus_volume"] == pytest.approx([np.pi * 9**2] * 2, rel=0.05)
    assert [found.estimates[name].mean for name in ("count", "foci_per_cell")] == pytest.approx([2, 1.5], abs=0.2)


@pytest.mark.parametrize("glow", [0, 1])
def test_a_glow_is_no_focus(glow):
    found = ss.cells(field([0, 0, 0], glow=glow), channel_axis=-1, foci=2, rng=0)
    assert len(found) == 3 and found["foci_count"].max() < 0.1


def test_a_plate_gives_one_table_of_cells_and_a_comparison_and_replays(run, table):
    Path("plate").mkdir()
    wells = {"a": [1, 0, 1], "b": [0, 1, 0], "c": [3, 2, 3], "d": [2, 3, 2]}
    images = {name: field(foci, seed) for seed, (name, foci) in enumerate(wells.items())}
    for name, image in (images | {"blank": noisy(np.zeros((*SHAPE, 3)), 0.05)}).items():
        notes = {"axes": "CYX", "unit": "um"}
        tifffile.imwrite(
            f"plate/{name}.tif", image.transpose(2, 0, 1).astype("f4"), imagej=True, resolution=(2, 2), metadata=notes
        )
    Path("groups.csv").write_text("a,control\nb,control\nc,treated\nd,treated\nblank,-")
    assert "--foci is 3" in run("cells plate -o out --foci 3").err
    done = run("cells plate -o out --cells 1 --foci 2 --groups groups.csv --draws 20 --rng 0")
    assert done.status == 0, done.err
    for name, foci in wells.items():
        rows = sorted(table("out/cells.csv", image=f"{name}.tif"), key=lambda row: float(row["centroid_1"]))
        assert [round(float(row["foci_count"])) for row in rows] == foci
        assert float(rows[2]["volume"]) == pytest.approx(np.pi * 19**2 / 4, rel=0.05)
    assert table("out/measurements.csv", image="blank.tif", quantity="count", mean=0)
    [row] = table("out/comparisons.csv", quantity="foci_per_cell", a="control")
    assert float(row["ratio"]) == pytest.approx(5, rel=0.1)
    assert len(table("out/c/foci/objects.csv")) == 8

    assert "stochseg cells; run that" in run("sample plate/c.tif -o again --settings out").err
    run("cells plate/c.tif -o again --settings out")
    assert Path("again/cells.csv").read_bytes() == Path("out/c/cells.csv").read_bytes()
