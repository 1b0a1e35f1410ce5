"""Results for people to read: a page for a run, a page for a batch, and one picture. None needs Matplotlib."""

from stochseg.report.audit import render_audit
from stochseg.report.batch import Contrast, Entry, render_batch
from stochseg.report.overview import overview_png
from stochseg.report.page import render

__all__ = ["Contrast", "Entry", "overview_png", "render", "render_audit", "render_batch"]
