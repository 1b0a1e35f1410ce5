"""Where a batch's work runs: here, in a process for each core, or on a cluster."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import Any, TypeVar

from stochseg.batch.images import InputFile, InputImage, images_in
from stochseg.batch.jobs import FitJob, ImageJob, load_libraries
from stochseg.core.jobs import JobPool
from stochseg.core.threads import available_cores
from stochseg.files.formats import format_in
from stochseg.files.read import images_of, located
from stochseg.options import Progress
from stochseg.tiles import memory

Job = TypeVar("Job", FitJob, ImageJob)
Found = list[InputImage] | str  # an input's images, or why it has none

log = logging.getLogger("stochseg")

_USABLE = 0.7  # of the memory, since other programs want some
_SWELLING = 40  # the most that a file is expected to take in memory, over its size on disk


class BatchPool(JobPool):
    """Small images keep Python itself busy, so they run in processes. As many run at once as memory has room for."""

    def __init__(self, workers: int | None, memory: Any, client: Any, callback: Callable[[Progress], object]) -> None:
        super().__init__(1, processes=True, client=client)
        self.workers, self.cores, self.memory, self.callback = workers, workers or available_cores(), memory, callback

    def listed(self, paths: list[Path]) -> list[list[Path]]:
        """The images in each file."""
        risky = [path for path in paths if _has_native_parser(path)]
        self._make_room(len(risky), 0)
        found = dict(self.completed(images_of, risky, lost=lambda path: [path], isolate=True))
        return [found.get(path) or images_of(path) for path in paths]

    def inspected(self, files: list[InputFile], read_before: Collection[Path] = ()) -> list[Found]:
        """A damaged file can crash its decoder, so each file of a batch is first read in another process.

        Those that were `read_before` are trusted, so that a batch that is finished starts no process.
        """
        if len(files) == 1 and not _has_native_parser(files[0].path):
            return [images_in(files[0])]
        self._make_room(len(files), _SWELLING * max(file.size for file in files))
        new = [file for file in files if self.client or file.path.resolve() not in read_before]
        found = dict[Path, Found]()
        for file, (images, said) in self.completed(_images_and_warnings, new, lost=_unreadable, isolate=True):
            found[file.path] = images
            for text in said:
                log.warning(text)
            self.callback(Progress("reading", len(found), len(files)))
        for file, images in JobPool(self.at_once).completed(
            images_in, [each for each in files if each.path not in found]
        ):
            found[file.path] = images
            self.callback(Progress("reading", len(found), len(files)))
        return [found[file.path] for file in files]

    def plan_for(self, images: list[InputImage]) -> None:
        whole = [image for image in images if not image.is_tiled]
        self._make_room(len(whole), memory.BASE + max((image.need for image in whole), default=0))
        if self.at_once == 1:
            self.close()

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
        """Each job with what it returns, in the order in which they end."""
        here = [job for job in jobs if self._runs_here(job)]
        if elsewhere := [job for job in jobs if not self._runs_here(job)]:
            threads = self.workers or 1 if self.client else -(-self.cores // min(self.at_once, len(elsewhere)))
            tasks: list[Any] = [replace(job, workers=threads) for job in elsewhere]
            if isinstance(jobs[0], FitJob) and not self.client:  # idle processes get ready for the images
                tasks += [load_libraries] * (self.at_once - len(tasks))
            ends = self.completed(call, tasks, lost=_killed)
            yield from ((job, result) for job, result in ends if job is not load_libraries)
        for job in here:
            own: dict[str, Any] = {"workers": self.workers, "callback": self.callback}
            if isinstance(job, ImageJob):
                own["tiling"] = {"memory": self.memory, "scheduler": self.client}
            yield job, replace(job, **own)()

    def _runs_here(self, job: FitJob | ImageJob) -> bool:
        """An image in tiles spreads its own work."""
        return (self.at_once == 1 and not self.client) or (isinstance(job, ImageJob) and job.image.is_tiled)

    def _make_room(self, jobs: int, need: int) -> None:
        room = int(_USABLE * memory.allowed(self.memory) / (1 + need)) if jobs > 1 else 1
        self.at_once = max(min(self.cores, jobs, room), 1)


def _has_native_parser(path: Path) -> bool:
    """Such a library can crash on the header alone."""
    with suppress(OSError):
        return (found := format_in(located(path)[0])) is not None and found.name in ("hdf5", "metaimage")
    return False


def _images_and_warnings(file: InputFile) -> tuple[Found, list[str]]:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
        return images_in(file), list(dict.fromkeys(str(each.message) for each in said))


def _unreadable(file: InputFile) -> tuple[Found, list[str]]:
    return f"{file.name}: reading it crashed the decoder, or took all memory; save it again, or in another format", []


def _killed(job: Any) -> str:
    name = getattr(job, "name", "")
    return f"{name}: its process was killed, as for lack of memory; run the command again with fewer --workers"
