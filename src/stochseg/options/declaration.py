"""How an option is declared and checked, and how it reaches signatures and docstrings."""

import inspect
import math
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Group = TypeVar("Group", bound="Options")


def option(default: Any, doc: str, typed: Any = None, least: float | None = None, most: float = math.inf) -> Any:
    """`typed` is its type on the command line, if it can be given there. A number lies from `least` to `most`."""
    return field(default=default, metadata={"doc": doc, "typed": typed, "least": least, "most": most})


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    def __post_init__(self) -> None:
        for declared in fields(self):
            value, (_, typed, least, most) = getattr(self, declared.name), declared.metadata.values()
            if least is None or (value is None and declared.default is None):
                continue
            kind, noun = (Integral, "whole number") if typed is int else (Real, "finite number")
            if not (isinstance(value, kind) and math.isfinite(value) and least <= value <= most):
                limits = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
                raise ValueError(f"{declared.name} is {value!r}, which is out of range; give a {noun} {limits}")

    @classmethod
    def names(cls) -> set[str]:
        return {each.name for each in fields(cls)}

    @classmethod
    def of(cls: type[Group], given: dict[str, Any]) -> Group:
        """Build this group from its own entries in `given`."""
        return cls.take(dict(given))

    @classmethod
    def take(cls: type[Group], given: dict[str, Any]) -> Group:
        """As `of`, and remove those entries."""
        return cls(**{name: given.pop(name) for name in cls.names() & given.keys()})


def takes(*groups: type[Options]) -> Callable[[Function], Function]:
    """Show a function's `**options` as the groups' keywords, in its signature and at `{options}` in its docstring."""
    declared = [each for group in groups for each in fields(group)]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in declared
        ]
        own = list(signature.parameters.values())[:-1]
        function.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
        entries = (
            f"{each.name}\n{textwrap.indent(textwrap.fill(each.metadata['doc'], 100), '    ')}" for each in declared
        )
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", "\n".join(entries))
        return function

    return decorate


def refuse_unknown(given: Collection[str], *groups: type[Options]) -> None:
    known = {name for group in groups for name in group.names()}
    for name in set(given) - known:
        close = get_close_matches(name, known, 1)
        raise TypeError(f"there is no option {name!r} here" + (f"; did you mean {close[0]!r}?" if close else ""))


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}, which is not known; choose from {', '.join(map(repr, choices))}")
    return value
