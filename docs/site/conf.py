"""The manual as a site. Its source is the whole clone, so that links lead where they do on a code host."""

import inspect
import re
import shutil
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import stochseg

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(ROOT.glob("docs/**/*.md"))
# Python files that a page links to become pages too.
LINKED = {
    (page.parent / link).resolve().relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *PAGES]
    for link in re.findall(r"\]\(([^):]+\.py)\)", page.read_text("utf-8"))
}

project, version = "stochseg", stochseg.__version__
extensions = ["cyclopts.ext.sphinx", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "docs/**.rst", "examples/*.py", *sorted(LINKED)]
exclude_patterns = [".*", "build"]
source_suffix = {".md": "markdown", ".py": "markdown", ".rst": "restructuredtext"}

myst_heading_anchors = 4
highlight_language = "none"
default_role = "literal"  # as in Markdown
smartquotes = False  # they would turn --flags into dashes, and curl the quotes of a "name"

autoclass_content = "both"
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": "object, tuple"}
autodoc_typehints, autodoc_typehints_description_target = "description", "documented_params"
napoleon_attr_annotations = napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]  # which lets several share an entry
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
# A class of stochseg's that something public returns must have its entry. A model's parameters are its own affair.
nitpicky, nitpick_ignore_regex = True, [("py:.*", r"(?!stochseg\.).*|.*\.(Normals|Components)")]

html_theme = "furo"
html_title = f"stochseg {version}"
html_static_path = html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False


def contents(readme):
    """Every page, in the order of the README's table, and then those that it does not name."""
    pages = [page.relative_to(ROOT).as_posix() for page in PAGES]
    pages.sort(key=lambda page: readme.rfind(f"({page}") % (len(readme) + 1))
    parts = {"Manual": pages, "Scripts": ["examples/*"], "Reference": ["docs/site/*", "CHANGELOG"]}
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *names, "```\n"])
        for caption, names in parts.items()
    )


def entries():
    """The public names, by the page that they belong on. Users do not make results, so their arguments are left out."""
    pages = defaultdict(str)
    for name in sorted(stochseg.__all__):
        found = getattr(stochseg, name)
        if not inspect.isclass(found):
            pages["functions"] += f"\n.. autofunction:: stochseg.{name}\n"
        elif found.__module__.split(".")[1] in ("fitted", "measure", "results", "tiles", "uncertainty"):
            pages["results"] += f"\n.. autoclass:: stochseg.{name}()\n"
        else:
            pages["inputs"] += f"\n.. autoclass:: stochseg.{name}\n"
    return pages


def complete(app, name, source):
    if name == root_doc:
        source[0] += contents(source[0])
    elif app.env.doc2path(name).suffix == ".py":
        source[0] = f"---\norphan: true\n---\n# {Path(name).name}.py\n\n````python\n{source[0]}````\n"
    elif name.startswith("docs/site/"):
        source[0] = source[0].replace(".. the public names", entries()[Path(name).name])


def keep_plain(app, kind, name, found, options, lines):
    """A shape such as (regions, *spatial) starts no emphasis, and a prefix such as foci_ is no link."""
    lines[:] = [re.sub(r"(?<=[ (])\*(?=\w+[,)])|(?<=[a-z])_(?=[ .])", r"\\\g<0>", line) for line in lines]


def is_bare_field(app, kind, name, found, skip, options):
    """Fields are described in their class's docstring."""
    return skip or not (inspect.isroutine(found) or isinstance(found, property | cached_property))


def copy_front_page(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", complete)
    app.connect("autodoc-process-docstring", keep_plain, priority=0)
    app.connect("autodoc-skip-member", is_bare_field)
    app.connect("build-finished", copy_front_page)
