"""The disk cache of kernels, on a small copy of the package that the tests may edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import stochseg.core.jit

CALLEE = "from stochseg.core.jit import inlined\n@inlined\ndef inner():\n    return {}\n"
CALLER = (
    "from stochseg.core.jit import kernel\nfrom stochseg.callee import inner\n"
    "@kernel\ndef outer():\n    return inner()\n"
)


def call(folder, answer, cache):
    package = folder / "stochseg"
    (package / "core").mkdir(parents=True, exist_ok=True)
    shutil.copy(stochseg.core.jit.__file__, package / "core")
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(answer)}.items():
        path = Path(package, f"{name}.py")
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
    script = "from stochseg.caller import outer; print(outer())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-Bc", script], cwd=folder, env=environment, capture_output=True, text=True)
    return done.stdout.strip(), done.stderr


def test_only_the_first_run_compiles_until_a_callee_changes(tmp_path):
    first, second, edited = (call(tmp_path, answer, tmp_path / "cache") for answer in (1, 1, 22))
    assert [first[0], second[0], edited[0]] == ["1", "1", "22"]
    assert "compiling" in first[1]
    assert second[1] == ""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    answer, said = call(tmp_path, 3, tmp_path / "file")
    assert answer == "3"
    assert "NUMBA_CACHE_DIR" in said
