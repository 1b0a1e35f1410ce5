"""What an input is called in tables, and what the folder of its results is called."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path

from stochseg.files.read import located, stem

_UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]+|[. ]+$')  # for a folder's name, on some system


def folded(name: str) -> str:
    """Alike for names that some file system, or a person, takes for the same."""
    return unicodedata.normalize("NFKC", name).casefold()


def shown_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    everyone = [path_parts(path) for path in paths]
    tails = Counter(parts[-depth:] for parts in everyone for depth in range(1, len(parts) + 1))
    return [
        "/".join(next((parts[-depth:] for depth in range(1, len(parts)) if tails[parts[-depth:]] == 1), parts))
        for parts in everyone
    ]


def folder_names(paths: Sequence[Path], taken: Collection[str]) -> list[str]:
    """A name for each image's results: the shortest that is free and that no other image could have as well."""
    candidates = [list(candidate_names(path)) for path in paths]
    uses = Counter(name for names in candidates for name in set(map(folded, names)))
    used, chosen = set(map(folded, taken)), []
    for names in candidates:
        own = [name for name in names if uses[folded(name)] == 1 and folded(name) not in used]
        numbered = (f"{names[0]}_{number}" for number in count(1))
        chosen.append(own[0] if own else next(name for name in numbered if folded(name) not in used | uses.keys()))
        used.add(folded(chosen[-1]))
    return chosen


def candidate_names(path: Path) -> Iterator[str]:
    """From the shortest up: without and with its suffix, and after more and more of its folders."""
    *parents, name = path_parts(path)
    file, _, inner = name.partition("/")
    short = stem(Path(file))
    ends = [f"{each}_{inner}" if inner else each for each in (short, short + file[len(short) :].replace(".", "_"))]
    for depth in range(min(len(parents), 3) + 1):
        for last in ends:
            yield _UNFIT.sub("_", "_".join([*parents[len(parents) - depth :], last]))


def path_parts(path: Path) -> tuple[str, ...]:
    """The folders and the name. An image inside a file keeps the file's name with its own."""
    file, name = located(path)
    *folders, last = Path(os.path.abspath(file)).parts[1:] or ("root",)  # noqa: PTH100, as links keep their names
    return *folders, f"{last}/{name}" if name else last
