"""Runs stochseg, or its checks, from a fresh clone with nothing but Python and pip.

    python run.py example -o results    any stochseg command
    python run.py test [ARGUMENTS]      pytest, which also builds the wheel and runs it
    python run.py lint                  ruff, mypy and the order of imports
    python run.py docs                  the manual as a site, in build/site/
    python run.py lowest [ARGUMENTS]    pytest, on the oldest libraries that pyproject.toml allows

It puts uv into .tools/, and uv puts the locked libraries that the command needs into .venv/.
"""

import os
import shutil
import signal
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent


@cache
def uv() -> str:
    tools = ROOT / ".tools"
    scripts = os.pathsep.join(str(tools / name) for name in ("bin", "Scripts"))
    if not shutil.which("uv", path=scripts) and find_spec("pip"):
        print("Setting up, which takes a minute the first time.", file=sys.stderr)
        options = ["--quiet", "--disable-pip-version-check", "--no-user", "--upgrade", "--target", str(tools)]
        subprocess.call([sys.executable, "-m", "pip", "install", *options, "uv"])
    return shutil.which("uv", path=scripts) or shutil.which("uv") or sys.exit("run.py needs pip, to install uv.")


def run(command: list[str], *needs: str) -> int:
    """Run a command in .venv/, after adding the extras and groups that it needs."""
    options = ["--frozen", "--no-default-groups", "--project", str(ROOT), "--python", sys.executable]
    return subprocess.call([uv(), "run", *options, *needs, *command])


def stochseg(words: list[str]) -> int:
    named = [Path(word.rpartition("=")[2]) for word in words[1:]]
    files = [file for path in named for file in (path.iterdir() if os.path.isdir(path) else [path])]  # noqa: PTH112
    suffixes = {file.suffix.lower() for file in files}
    extras = {
        "itk": words[0] == "view" or bool(suffixes & {".mha", ".mhd"}),
        "gatan": bool(suffixes & {".dm3", ".dm4"}),
        "napari": words[0] == "view",
        "cluster": any(word.startswith("--scheduler") for word in words),
    }
    return run(["stochseg", *words], *(f"--extra={name}" for name in extras if extras[name] and "--help" not in words))


def test_extras() -> list[str]:
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return ["--extra=cluster", "--extra=gatan", "--extra=itk", *["--extra=napari"] * bool(has_screen)]


def test(words: list[str]) -> int:
    # Each worker starts on its own half of the tests, and so compiles other kernels than its neighbour.
    return run(["pytest", "--numprocesses=2", "--dist=worksteal", *words], "--group=test", *test_extras())


def lint(words: list[str]) -> int:
    checks = (["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports", "--no-cache", "--no-logo"], ["mypy"])
    return max(run(check, "--group=lint") for check in checks)


def docs(words: list[str]) -> int:
    shutil.rmtree("build/site", ignore_errors=True)
    options = ["--quiet", "--fail-on-warning", "--fresh-env", "--conf-dir=docs/site", "--doctree-dir=build/doctrees"]
    failed = run(["sphinx-build", *options, ".", "build/site", *words], "--group=docs")
    if not failed:
        print(f"Open {ROOT / 'build/site/index.html'}")
    return failed


def lowest(words: list[str]) -> int:
    scratch = str(ROOT / "build/lowest")
    install = [uv(), "pip", "install", "--quiet", "--python", scratch, "--resolution=lowest-direct", "--group=test"]
    return (
        subprocess.call([uv(), "venv", "--quiet", "--clear", "--python", sys.executable, scratch])
        or subprocess.call([*install, "--requirements=pyproject.toml", "--editable=.", *test_extras()])
        or subprocess.call([uv(), "run", "--no-project", "--python", scratch, "python", "-m", "pytest", *words])
    )


def main(words: list[str]) -> int:
    if not words:
        print(__doc__)
        return 0
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"stochseg needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    signal.signal(signal.SIGINT, lambda *_: None)  # the command gets Ctrl-C too, and ends by itself
    task = {"test": test, "lint": lint, "docs": docs, "lowest": lowest}.get(words[0])
    if task is None:
        return stochseg(words)
    os.chdir(ROOT)
    return task(words[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
