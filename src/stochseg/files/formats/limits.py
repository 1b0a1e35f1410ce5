"""Refuse a file that cannot fit in memory, before any is taken."""

import psutil


def check_fits(size: int) -> None:
    if size > (total := psutil.virtual_memory().total):
        raise ValueError(
            f"its pixels need {size / 1e9:,.1f} GB, and this machine has {total / 1e9:,.1f}; crop or bin it"
        )
