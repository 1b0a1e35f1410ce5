"""The `stochseg` command."""

from stochseg.cli.app import main

__all__ = ["main"]
