"""Command-line flags, made from the declarations in `options`."""

from dataclasses import fields, make_dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from stochseg.options import Options


def flags(title: str, *groups: type[Options]) -> Any:
    """The type of one argument that holds all of these groups' options that can be typed."""
    columns = []
    for option in (option for group in groups for option in fields(group) if option.metadata["typed"]):
        typed = option.metadata["typed"]
        flag = Parameter(help=option.metadata["doc"], negative=(), consume_multiple=typed in (list[float], list[int]))
        columns.append(
            (option.name, Annotated[typed if option.default is not None else typed | None, flag], option.default)
        )
    holder = make_dataclass("Flags", columns, kw_only=True)
    holder.__module__ = __name__  # cyclopts would take it for a class of the standard library
    return Annotated[holder | None, Parameter(name="*", group=Group.create_ordered(title))]
