import math
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import ball, noisy

import stochseg as ss


def numbers(row, *names):
    return [float(row[name]) for name in names]


def test_blank_wells_of_dark_particles_are_empty_and_every_table_has_their_caution(run, disc, table):
    for seed in range(2):
        disc(f"in/dark{seed}.png", 8 + seed, seed, levels=(170, 70))
        disc(f"in/none{seed}.png", seed=2 + seed, levels=(170, 170))
    Path("groups.csv").write_text("dark0,full\ndark1,full\nnone0,blank\nnone1,blank")
    assert run("sample in -o out --rng 0 --groups groups.csv").status == 0
    counts = table("out/measurements.csv", quantity="count")
    assert [(row["region"], round(float(row["mean"]))) for row in counts] == [("1", 1)] * 2 + [("1", 0)] * 2
    assert [bool(row["cautions"]) for row in counts] == [False, False, True, True]
    assert [row["cautions"] for row in table("out/objects.csv")] == ["", ""]
    [row] = table("out/comparisons.csv", region=1, quantity="volume")
    assert row["cautions"] == f"none0.png, none1.png: {counts[2]['cautions']}"
    assert numbers(row, "mean_b", "ratio") == [0, 0]

    Path("groups.csv").write_text("none0,blank\nnone1,blank\ndark0,full\ndark1,full")
    done = run("sample in -o out --groups groups.csv")
    [row] = table("out/comparisons.csv", region=1, quantity="volume")
    assert (row["ratio"], row["ratio_high"]) == ("", "") and float(row["difference"]) > 200
    assert "undefined" in done.out and "inf" not in done.out


def test_the_table_holds_the_budget_and_the_regions_and_quantities_that_are_asked_for(run, table):
    band = np.zeros((40, 48), bool)
    band[15:25] = True
    tifffile.imwrite("a.tif", noisy(band, 0.25, blur=1).astype("f4"))
    run("sample a.tif -o out --rng 0 --objects-of 1 --measure connected connected_1")
    area = ss.load("out").measure("volume", 2)
    [row] = table("out/measurements.csv", region=2, quantity="volume")
    parts = numbers(row, "sd_noise", "sd_instrument", "sd_definition")
    assert parts == pytest.approx(list(area.budget.values())) and math.hypot(*parts) == pytest.approx(area.sd)
    assert [row["region"] for row in table("out/objects.csv")] == ["1", "1"]
    shares = [
        table("out/measurements.csv", region=2, quantity=name)[0]["mean"] for name in ("connected", "connected_1")
    ]
    assert list(map(float, shares)) == pytest.approx([0, 1], abs=0.01)
    run("segment a.tif -o thick --measure thickness --spacing 2"), run("sample a.tif -o both --measure thickness")
    for folder, width in (("thick", 20), ("both", 10)):
        rows = [row for row in table(f"{folder}/measurements.csv", region=2) if "thickness" in row["quantity"]]
        assert [float(row["mean"]) for row in rows] == pytest.approx([width] * 4, rel=0.15)
    assert "'thickness'" in run("sample a.tif -o other --measure thick").err


def test_specimens_are_paired_and_their_fields_are_one_replicate(run, table):
    Path("in").mkdir()
    lines = ["image,group,specimen"]
    for mouse, radius in enumerate([6, 10, 14]):
        for visit, growth in (("before", 1), ("after", 1.1)):
            image = noisy(ball((40, 48), radius * growth), 0.2, len(lines))
            tifffile.imwrite(f"in/{visit}{mouse}.tif", image.astype("f4"))
            lines.append(f"{visit}{mouse},{visit},m{mouse}")
    Path("groups.csv").write_text("\n".join(lines))
    run("sample in -o out --rng 0 --draws 20 --groups groups.csv")
    [row] = table("out/comparisons.csv", region=2, quantity="volume", paired=True, n_a=3)
    before, after = (
        [ss.load(f"out/{visit}{mouse}").measure("volume", 2) for mouse in range(3)] for visit in ("before", "after")
    )
    expected = ss.compare(before, after, paired=True).ratio
    assert numbers(row, "ratio_low", "ratio_high") == pytest.approx(expected.interval(), rel=0.005)
    assert ss.compare(before, after).ratio.interval()[0] < 1 < float(row["ratio_low"]) < 1.21 < float(row["ratio_high"])

    Path("groups.csv").write_text("\n".join(lines).replace("after,m", "after,x").replace("before,m1", "before,m0"))
    run("sample in -o out --draws 20 --groups groups.csv")
    [row] = table("out/comparisons.csv", region=2, quantity="volume", paired=False, n_a=2, n_b=3)
    assert float(row["mean_a"]) == pytest.approx(np.average([each.mean for each in before], weights=[1, 1, 2]))
