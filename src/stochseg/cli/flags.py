"""Command-line flags, made from the declarations in `options`."""

import re
from collections.abc import Collection
from dataclasses import Field, fields, make_dataclass
from typing import Annotated, Any, get_origin

from cyclopts import Group, Parameter

from stochseg.options import Options

_ALIASES = {"channels": "--channel"}


def flags(title: Group, *groups: type[Options], only: Collection[str] | None = None) -> Any:
    """The type of one argument that holds these groups' options that can be typed. One that is not given is None."""
    options = [option for group in groups for option in fields(group) if option.metadata["typed"]]
    options = [option for option in options if only is None or option.name in only]
    columns = [(each.name, _flag(each), None) for each in options]
    holder = make_dataclass("Flags", columns, kw_only=True)
    holder.__module__ = __name__  # cyclopts would take it for a class of the standard library
    return Annotated[holder | None, Parameter(name="*", group=title)]


def given(*holders: Any) -> dict[str, Any]:
    return {name: value for holder in holders if holder for name, value in vars(holder).items() if value is not None}


def _flag(option: Field[Any]) -> Any:
    typed = option.metadata["typed"]
    default = f" By default {option.default}." if option.default and option.default is not True else ""
    flag = Parameter(
        help=re.sub(r" In Python it may.*?\.(?= |$)", "", option.metadata["doc"]) + default,
        alias=_ALIASES.get(option.name),
        negative=None if typed is bool and option.default is not False else (),
        consume_multiple=get_origin(typed) is list,
    )
    return Annotated[typed | None, flag]
