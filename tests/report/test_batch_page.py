import re
from urllib.parse import unquote

import numpy as np
from reported import PASSING, halves, row, stated, words

import stochseg as ss
from stochseg.report import Contrast, Entry, overview_png, render_batch
from stochseg.report.overview import thumbnail


def test_each_input_has_its_numbers_its_verdict_and_its_link():
    entries = [
        Entry("good", "a b/é#?%", [row(region=1), row(mean=10, low=9, high=11)], group="control"),
        Entry("slow", "javascript:x", [row(mean="20", low="19", high="21", converged="False", corrected="False")]),
        Entry("cut", error="the file ends early"),
    ]
    page = render_batch(entries)
    assert "Of 3 inputs, 1 failed and 1 did not converge" in words(page)
    for line in ("good ✓ Converged control 10.0 px² 9.0 to 11.0", "slow ✗ Not converged 20.0 px² † 19.0 to 21.0"):
        assert line in words(page)
    assert "cut ✗ Failed the file ends early" in words(page)
    links = re.findall('<a href="([^"#?]*)"', page)
    assert list(map(unquote, links)) == ["./a b/é#?%/report.html", "./javascript:x/report.html"]
    assert "All converged" in words(render_batch(entries[:1])) and "All converged" not in words(page)


def test_doubt_about_the_model_is_not_called_too_narrow():
    for definition, is_flagged in (("0", True), ("2.5", False)):
        page = render_batch([Entry("a", "a", [row(corrected="False", sd_definition=definition)])])
        assert ("†" in page) == is_flagged


def test_a_thumbnail_is_the_first_map(tmp_path):
    (tmp_path / "overview.png").write_bytes(overview_png(stated(halves((20, 40)), diagnostics=PASSING)))
    small = np.array(thumbnail(tmp_path / "overview.png", 100), int)
    assert small.shape == (50, 100, 3)
    assert not np.ptp(small[:, :45], axis=-1).any() and np.ptp(small[:, 55:], axis=-1).all()


def test_a_damaged_overview_costs_only_its_thumbnail(tmp_path):
    (tmp_path / "overview.png").write_bytes(b"")
    assert "good ✓ Converged" in words(render_batch([Entry("good", "good", [row()], tmp_path / "overview.png")]))


def test_groups_are_compared_second_against_first():
    def group(*means):
        return [ss.Estimate(draws := np.full(9, mean), draws, "fraction", "", True) for mean in means]

    comparison = ss.compare(group(0.19, 0.2, 0.21), group(0.39, 0.41, 0.39, 0.41))
    text = words(render_batch([], contrasts=[Contrast(2, "fraction", ("control", "treated"), comparison)]))
    assert "treated against control" in text and "control (n = 3) treated (n = 4)" in text
    assert "with each image as one replicate" in text
    # Student's interval for the first: 20 ± 2.92 / √3.
    assert re.search(r"Fraction % Region 2 20.0 18.3 to 21.7 40.0 .* 20.0 .* 2.00 .* over 99%", text)
