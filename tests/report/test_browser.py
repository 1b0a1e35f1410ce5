"""The pages in headless Chromium. A script that is added to a page acts as its reader, and writes down what it sees."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from reported import HOSTILE, PASSING, page_of, row, stated

import stochseg as ss
from stochseg.report import Contrast, Entry, overview_png, render_audit, render_batch

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
READER = """<script>
const seen = {errors: [], wanted: []}, all = selector => [...document.querySelectorAll(selector)];
addEventListener("error", event => seen.errors.push(event.message || event.target.outerHTML), true);
addEventListener("securitypolicyviolation", event => seen.wanted.push(event.blockedURI));
const pixels = image => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 64});
  canvas.getContext("2d").drawImage(image, 0, 0, 64, 64);
  return canvas.toDataURL();
};
const until = (image, name) => new Promise(done => image.addEventListener(name, done));
addEventListener("load", async () => {
  const root = document.documentElement, box = each => each.getBoundingClientRect();
  seen.text = document.body.innerText;
  seen.injected = all("#injected, [onerror]").length;
  seen.widths = all("img").map(image => image.naturalWidth);
  seen.overflow = root.scrollWidth - root.clientWidth;
  seen.proportions = all(".picture").map(each => box(each).height / box(each).width);
  seen.bars = all(".scale").map(each => [each.innerText, box(each.firstChild).width / box(each).width]);
  for (const slider of all("input[type=range]").slice(0, 1)) {
    const images = all(".stack:first-child img"), before = images.map(pixels);
    const loads = images.map(image => until(image, "load"));
    slider.value = 0;
    slider.dispatchEvent(new Event("input"));
    await Promise.all(loads);
    seen.changed = images.map((image, n) => pixels(image) != before[n]);
    seen.slice = all("output")[0].innerText;
    all("#layers")[0].click();
    seen.visible = images.map(image => getComputedStyle(image).visibility == "visible");
  }
  seen.wanted.push(...performance.getEntriesByType("resource").map(entry => entry.name));
  setTimeout(() => document.body.textContent = JSON.stringify(seen), 100);
});
</script>"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


def opened(page, folder, width, reader=READER):
    path = folder / "page.html"
    path.write_text(page.replace("</title>", "</title>" + reader, 1), "utf-8")
    flags = [*FLAGS.split(), *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]
    flags += [f"--user-data-dir={folder / 'profile'}", f"--window-size={width},900", "--virtual-time-budget=5000"]
    done = subprocess.run([CHROMIUM, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=120, check=True)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.S)[1]))


def assert_sound(seen):
    assert seen["errors"] == seen["wanted"] == [] and seen["injected"] == seen["overflow"] == 0
    assert seen["widths"] and all(seen["widths"])


@pytest.fixture(scope="module")
def ball():
    radius = np.linalg.norm(np.moveaxis(np.indices((10, 30, 40)), 0, -1) * (3, 1, 1) - (15, 15, 20), axis=-1)
    inside = np.clip((12 - radius) / 4, 0, 1)
    arrays = {"probability": np.stack([1 - inside, inside]), "gray": (255 - 5 * radius).astype(np.uint8)}
    return stated(
        1 + (inside > 0.5), spacing=(3, 1, 1), unit=HOSTILE, diagnostics=PASSING, cautions=(HOSTILE,), **arrays
    )


@pytest.mark.parametrize("width", [1200, 500])
def test_a_report_renders_and_its_slider_changes_the_picture(ball, tmp_path, width):
    seen = opened(page_of(ball, [row(unit=HOSTILE)], name=HOSTILE, features=HOSTILE), tmp_path, width)
    assert_sound(seen)
    assert seen["text"].startswith(HOSTILE) and seen["text"].count(HOSTILE) >= 5
    assert seen["changed"] == [True] * 4 and seen["slice"] == "0" and seen["visible"] == [True, False] * 2
    assert seen["proportions"] == pytest.approx([30 / 40] * 4 + [30 / 30] * 2, rel=0.01)
    for (label, share), extent in zip(seen["bars"], [40] * 4 + [30] * 2, strict=True):
        assert float(label.split()[0]) == pytest.approx(share * extent, rel=0.01)


def test_a_batch_renders_with_its_names_as_text(ball, tmp_path):
    (tmp_path / "overview.png").write_bytes(overview_png(ball))
    entries = [Entry(HOSTILE, HOSTILE, [row()], tmp_path / "overview.png", HOSTILE), Entry(HOSTILE, error=HOSTILE)]
    group = [ss.Estimate(draws := np.arange(9.0) + n, draws, "volume") for n in range(3)]
    contrast = Contrast(2, "volume", (HOSTILE, "b"), ss.compare(group, group))
    seen = opened(render_batch(entries, contrasts=[contrast], name=HOSTILE), tmp_path, 500)
    assert_sound(seen)
    assert seen["text"].count(HOSTILE) == 7


def test_the_reader_notices_a_page_that_wants_a_file(ball, tmp_path):
    seen = opened(page_of(ball).replace("<footer>", '<footer><img src="absent.png">'), tmp_path, 1200)
    assert seen["wanted"] and seen["errors"]


ANSWERER = """<script>
addEventListener("load", async () => {
  const seen = {points: []}, press = key => dispatchEvent(new KeyboardEvent("keydown", {key}));
  const context = document.createElement("canvas").getContext("2d");
  let saved;
  URL.createObjectURL = file => { saved = file; return "#"; };
  HTMLAnchorElement.prototype.click = () => {};
  press("0"), press("ArrowLeft");
  for (let point = 0; point < 19; point++) {
    const shades = [...document.querySelectorAll(".point:not([hidden]) img")].map(image => {
      context.drawImage(image, -(image.naturalWidth >> 1), -(image.naturalHeight >> 1));
      return context.getImageData(0, 0, 1, 1).data[0];
    });
    seen.points.push(shades);
    press(shades[0] > 127 ? "2" : "1");
  }
  seen.progress = document.querySelector("output").textContent;
  press("S");
  seen.table = await saved.text();
  document.body.textContent = JSON.stringify(seen);
});
</script>"""


def test_a_person_who_reads_the_middle_of_each_view_saves_the_right_answers(tmp_path):
    speckle = np.random.default_rng(0).random((9, 12, 14)) < 0.5
    turned = ss.Geometry("nrrd", [[0, 0, 1, 0], [0, -1, 0, 0], [2, 0, 0, 0], [0, 0, 0, 1]], {})
    result = ss.segment(ss.Image(speckle * 1.0, (2, 1, 1), geometry=turned), smoothness=0.01, blur=0, rng=0)
    asked = ss.audit(result, points=20, rng=0)
    seen = opened(render_audit(asked, [result], name=HOSTILE), tmp_path, 1200, ANSWERER)
    header, *rows = (line.split(",") for line in seen["table"].splitlines())
    truth = speckle[tuple(asked.points.T)]
    assert header == ["point", "image", "axis_0", "axis_1", "axis_2", "answer"] and seen["progress"] == "Point 20 of 20"
    assert [row[2:5] for row in rows] == asked.points.astype(str).tolist()
    assert [row[-1] for row in rows] == [*(1 + truth[:19]).astype(str), ""]
    assert np.array_equal(np.array(seen["points"]) > 127, np.tile(truth[:19, None], 6))
