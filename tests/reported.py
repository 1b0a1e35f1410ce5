"""Results to draw and to report, and ways to look at a page."""

import base64
import html
import io
import re
from types import SimpleNamespace

import numpy as np
from PIL import Image

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.report import render
from stochseg.uncertainty.estimate import Estimate

HOSTILE = """=1+1 <b id="injected">é $^$ "a" 'b' </script><img src=x onerror="document.title='run'"> {{ 7*7 }}"""
PASSING = Diagnostics({"energy": 1.0123}, {"energy": 77.5}, 150.0, 4, 36, 84, True)
FAILING = Diagnostics({"energy": 1.0, "volume 2": 1.75}, {"energy": 77.5}, 150.0, 4, 36, 84, True)


class Lazy:
    """An array that is a function of the indices, and counts what is read of it."""

    def __init__(self, shape, function):
        self.shape, self.function, self.read = shape, function, 0

    def __getitem__(self, index):
        ranges = [np.arange(n)[part] for n, part in zip(self.shape, index, strict=True)]
        grid = iter(np.ix_(*(each for each in ranges if each.ndim)))
        values = self.function(*(next(grid) if each.ndim else each for each in ranges))
        values = np.broadcast_to(values, [len(each) for each in ranges if each.ndim])
        self.read += values.size
        return values


def stated(labels, *, spacing=None, ids=(1, 2), probability=None, diagnostics=None, **scene):
    """A result that holds just what it is given, as one for a tiled volume does."""
    lattice = Lattice(labels.shape, spacing or [1] * len(labels.shape))
    defaults = {"unit": None, "model": "means", "smoothness": 1.5, "temperature": 1.0, "gray": None}
    scene = Scene(lattice, np.array(ids), blur=scene.pop("blur", (0,) * len(labels.shape)), **defaults | scene)
    result = SimpleNamespace(scene=scene, labels=labels, ids=tuple(ids), cautions=scene.cautions)
    result.measure = lambda quantity, region: 10.0
    if diagnostics:
        draws = np.linspace(9, 11, 50)
        result.diagnostics, result.measure = diagnostics, lambda quantity, region: Estimate(draws, draws, quantity)
        result.probability = np.float32([labels == each for each in ids]) if probability is None else probability
    return result


def halves(shape=(20, 30)):
    return np.broadcast_to(1 + (np.arange(shape[-1]) >= shape[-1] // 2), shape).astype(np.uint8)


def row(quantity="volume", mean=10.0, low=9.0, high=11.0, **others):
    usual = {"region": 2, "unit": "px^2", "converged": True, "corrected": True}
    return usual | {"quantity": quantity, "mean": mean, "low": low, "high": high} | others


def page_of(result, rows=(), name="image.tif", **settings):
    return render(result, name=name, settings=settings, rows=rows)


def words(page, section=None):
    """The text of a page, or of one of its sections."""
    part = re.search(f'<section id="{section}">(.*?)</section>' if section else "<body>(.*)</body>", page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).replace("\u202f", "").split())


def layers_of(page, layer):
    urls = re.findall(f'data-layer="{layer}" src="[^,]*,([^"]*)"', page)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(url))).convert("RGBA")) for url in urls]
