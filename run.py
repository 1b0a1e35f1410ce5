"""Runs stochseg, or its tests, from a fresh clone with nothing but Python and pip.

    python run.py example -o results    any stochseg command
    python run.py test [ARGUMENTS]      pytest
    python run.py lint                  ruff and mypy

It puts uv into .tools/, and uv puts the locked dependencies into .venv/.
"""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def uv() -> str:
    tools = ROOT / ".tools"
    scripts = sysconfig.get_path("scripts", "venv", {"base": str(tools)})
    if not shutil.which("uv", path=scripts):
        print("Setting up, which takes a minute the first time.", file=sys.stderr)
        venv.create(tools, with_pip=True)
        subprocess.run([str(Path(scripts, "python")), "-m", "pip", "install", "--quiet", "uv"], check=True)
    return str(Path(scripts, "uv"))


def main(words: list[str]) -> int:
    start = [uv(), "run", "--quiet", "--frozen", "--project", str(ROOT), "--python", sys.executable]
    signal.signal(signal.SIGINT, lambda *_: None)  # the command gets Ctrl-C too, and ends by itself
    if words[:1] not in (["test"], ["lint"]):
        return subprocess.call([*start, "--no-dev", "stochseg", *words])
    os.chdir(ROOT)
    if words[0] == "test":
        return subprocess.call([*start, "--all-extras", "pytest", "--numprocesses=2", *words[1:]])
    checks = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"])
    return max(subprocess.call([*start, *check]) for check in checks)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
