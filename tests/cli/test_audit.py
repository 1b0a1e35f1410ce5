"""An audit from the command line: its page, its answers however they are saved, and its place in the tables."""

from pathlib import Path

import pytest

import stochseg as ss


def answered(folder, truths, separator=",", encoding="utf-8", above=()):
    asked = ss.load(f"{folder}/audit.json")
    rows = [
        (n + 1, k, *at, 1 + truths[k][tuple(at)])
        for n, (k, at) in enumerate(zip(asked.images, asked.points, strict=True))
    ]
    lines = [*above, ("Point", "image", "Axis 0", "axis_1", "answer"), *sorted(rows, key=lambda row: row[-1])]
    Path("answers.csv").write_text("".join(separator.join(map(str, line)) + "\r\n" for line in lines), encoding)


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_the_answers_overrule_the_result(run, disc, table, separator, encoding):
    disc("disc.png")
    drawn = disc("larger.png", radius=12)
    run("segment disc.png -o out")
    assert run("audit out --rng 0").status == 0 and "cross" in Path("out/audit.html").read_text("utf-8")
    answered("out", [drawn], separator, encoding)
    assert "Region 2, audited volume" in run("audit out --answers answers.csv").out
    [audited], [plain] = (table("out/measurements.csv", region=2, quantity=q) for q in ("audited_volume", "volume"))
    assert float(plain["mean"]) < float(audited["low"]) < drawn.sum() < float(audited["high"])
    assert "Audited area" in Path("out/report.html").read_text("utf-8")


def test_a_batch_is_audited_for_its_total(run, disc, table):
    truths = [disc(f"plate/{name}.png", radius) for name, radius in (("a", 8), ("b", 13))]
    run("sample plate -o out --draws 4")
    run("audit out --points 60")
    answered("out", truths, above=[("sep=", ""), ("Plate 1",), ()])
    assert run("audit out --answers answers.csv").status == 0
    [total] = table("out/measurements.csv", region=2, quantity="audited_volume")
    assert float(total["mean"]) == pytest.approx(sum(map(sum, truths)).sum(), rel=0.05)
    assert "All images together" in Path("out/report.html").read_text("utf-8")


def test_an_audit_is_kept_and_takes_only_its_own_answers(run, disc, snapshot):
    drawn = disc("disc.png")
    run("segment disc.png -o out")
    assert "make one first" in run("audit out --answers answers.csv").err
    run("audit out")
    answered("out", [drawn])
    before = snapshot("out")
    assert run("audit out").status == 0 and "--overwrite" in run("audit out --points 50").err
    assert snapshot("out") == before
    run("audit out --overwrite")
    assert "no point of this audit" in run("audit out --answers answers.csv").err
    assert "lacks the columns" in run("audit out --answers out/measurements.csv").err
    Path("notes.txt").write_text("no table " * 20_000)
    assert "it is no table" in run("audit out --answers notes.txt").err
    run("segment disc.png -o out --smoothness 2 --overwrite")
    assert "no audit of its present results" in run("audit out --answers answers.csv").err
