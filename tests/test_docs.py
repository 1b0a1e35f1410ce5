"""The examples in the manual run, top to bottom on each page: those in Python, and the commands marked as bash."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from stochseg.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_command(line, monkeypatch):
    program, *words = shlex.split(line)
    if program == "python":
        runpy.run_path(str(ROOT / words[0]), run_name="__main__")
        return
    monkeypatch.setattr("sys.argv", [program, *words, *["--workers=1"] * (words[0] != "audit")])
    with pytest.raises(SystemExit) as ending:
        main()
    assert not ending.value.code


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in code.splitlines():
                run_command(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
