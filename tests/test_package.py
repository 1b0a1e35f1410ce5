"""What is declared, what is packed, and that the wheel works where nothing else of the clone is."""

import ast
import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from stochseg.core import installation

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
PACKAGES = {"PIL": "pillow", "nrrd": "pynrrd", "rsciio": "rosettasciio", "skimage": "scikit-image"}
UV = os.environ.get("UV") or shutil.which("uv")


def names(requirements):
    return {re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


def imported(files):
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    libraries = {module.partition(".")[0] for module in modules} - {"stochseg", *sys.stdlib_module_names}
    return names(PACKAGES.get(library, library) for library in libraries)


def test_the_libraries_declared_are_those_imported():
    plugin = set(SOURCE.glob("stochseg/napari/**/*.py"))
    core = imported(set(SOURCE.rglob("*.py")) - plugin)
    assert core == names(PROJECT["dependencies"]).union(*(names(EXTRAS[each]) for each in EXTRAS.keys() - {"napari"}))
    assert imported(plugin) - core == names(EXTRAS["napari"]) - {"pyside6-essentials"}  # which qtpy imports


def test_the_lock_names_only_public_hosts():
    hosts = re.findall(r'(?:url|registry) = "(?:\w+://)?([^/"]*)', (ROOT / "uv.lock").read_text("utf-8"))
    assert set(hosts) == {"pypi.org", "files.pythonhosted.org"}


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_names_its_libraries_and_this_python(extra):
    words = shlex.split(installation.lacking(extra).partition("; run ")[2], posix=os.name != "nt")
    words = [word.strip('"') for word in words]
    assert sys.executable in words
    assert names(word for word in words if ">=" in word) == names(EXTRAS[extra])


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    with tarfile.open(next(SdistBuilder(str(ROOT)).build(directory=str(folder)))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return next(path for path in folder.iterdir() if path.is_dir())


@pytest.fixture(scope="module")
def wheel(sdist):
    return next(WheelBuilder(str(sdist)).build(directory=str(sdist.parent), versions=["standard"]))


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def test_the_sdist_holds_nothing_hidden_or_made(sdist):
    assert not any(sdist.rglob("__pycache__"))
    assert {name for name in files_in(sdist) if re.search(r"(^|/)\.|^(build|dist|results)/", name)} == {".gitignore"}


def test_the_wheel_holds_all_of_the_source(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {name for name in files_in(SOURCE) if "/." not in name}
    assert {"stochseg/napari/napari.yaml", "stochseg/report/templates/report.html", "stochseg/py.typed"} <= packed


@pytest.mark.skipif(UV is None, reason="uv is not on PATH")
def test_the_wheel_runs_with_no_extras(wheel, tmp_path):
    home = tmp_path / "environment"
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(home), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"):
        variables.pop(name, None)

    def run(*command, status=0):
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, errors="replace")
        assert done.returncode == status, done.stderr
        return done.stderr

    locked = ["--frozen", "--no-default-groups", "--no-install-project", "--project", ROOT]
    run(UV, "sync", *locked, "--python", sys.executable)
    run(UV, "pip", "install", "--no-index", "--python", home, wheel)
    installed = files_in(home)

    run(scripts / "stochseg", "example", "-o", "example")
    assert {"overview.png", "report.html", "measurements.csv"} <= files_in(tmp_path / "example")

    disc = np.hypot(*(np.indices((64, 64)) - 31.5)) < 20
    image = np.random.default_rng(0).normal(100 + 60 * disc, 15).astype(np.uint8)
    tifffile.imwrite(tmp_path / "disc.tif", image, compression="lzw")
    run(scripts / "stochseg", "sample", "disc.tif", "-o", "disc", "--rng", "0")
    assert np.mean((tifffile.imread(tmp_path / "disc/labels.tif") == 2) != disc) < 0.01
    rows = csv.DictReader((tmp_path / "disc/measurements.csv").read_text("utf-8-sig").splitlines())
    area = next(row for row in rows if row["region"] == "2" and row["quantity"] in ("area", "volume"))
    assert float(area["mean"]) == pytest.approx(disc.sum(), rel=0.02)

    assert "napari>=" in run(scripts / "stochseg", "view", status=1)
    assert files_in(home) == installed  # so it may be read-only
