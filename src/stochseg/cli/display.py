"""What the commands show: progress, messages, and the figures of a run."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stochseg.options import Progress

if TYPE_CHECKING:
    from stochseg.batch.comparisons import GroupComparison
    from stochseg.files.manifest import RunContents, TabledEstimate

log = logging.getLogger("stochseg")

_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "stochseg: "}
_COMPARED = ("volume", "count", "object_volume", "foci_per_cell")  # on the screen; the table has all


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = _PREFIXES.get(record.levelno, "")
        print(prefix + record.getMessage(), file=sys.stderr if prefix else sys.stdout)


@contextmanager
def messages() -> Iterator[None]:
    """Print the library's log and its warnings as plain lines."""
    log.addHandler(printer := _Printer())
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *place, **more: log.warning(str(message))
            yield
    finally:
        log.removeHandler(printer)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda now: bar.update(task, description=now.stage, completed=now.done, total=now.planned + 1)


def print_run(contents: "RunContents") -> None:
    print(contents.description)
    first, table = contents.estimates[0], [["region", "", "", "90% interval"]]
    shown = [each for each in contents.estimates if not each.quantity.startswith(("intensity", "perimeter", "surface"))]
    table += [[str(each.region), _title(each.quantity, each.unit), *_in_words(each)] for each in shown]
    _print_table(table if first.low is not None else [row[:3] for row in table])
    if first.corrected is False and not first.budget.get("definition"):
        print("These intervals are not corrected for bias, and may be too narrow.")
    if first.converged is not False:
        print(contents.ending)
    for caution in contents.cautions:
        log.warning(caution)


def print_comparisons(compared: Sequence["GroupComparison"]) -> None:
    table = [["", "region", "", "ratio", "90% interval"]]
    counted = {row["region"] for row, _ in compared if row["quantity"] == "count"}
    for row, comparison in compared:
        if row["region"] in counted and row["quantity"] in _COMPARED and row.get("time") is None:
            mean, low, high = comparison.ratio.rounded()
            interval = f"{low} to {high}" if row["ratio_high"] is not None else "any"
            if row["ratio_high"] is None and row["ratio_low"]:
                interval = f"{low} or more"
            names = f"{row['b']} / {row['a']}", str(row["region"]), _title(row["quantity"], row["unit"], False)
            table.append([*names, "undefined" if row["ratio"] is None else mean, interval])
    _print_table(table if len(table) > 1 else [])


def _title(quantity: str, unit: str, with_unit: bool = True) -> str:
    name = quantity.replace("_", " ")
    return (name.replace("volume", "area") if unit.endswith("^2") else name) + f" ({unit})" * (with_unit and bool(unit))


def _in_words(value: "TabledEstimate") -> tuple[str, str]:
    from stochseg.uncertainty.estimate import rounded

    ends = (value.mean, value.mean) if value.low is None or value.high is None else (value.low, value.high)
    mean, low, high = rounded(value.mean, *ends, is_whole=value.quantity == "count")
    return mean, f"{low} to {high}"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "   ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
