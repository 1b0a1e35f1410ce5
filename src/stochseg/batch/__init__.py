"""Runs on files: one image or a batch into a folder of results, and a model into its file.

They tell what they do through the logger "stochseg".
"""

from stochseg.batch.run import FolderOutcome, calibrate_files, fit_files, run_files
from stochseg.batch.summary import add_estimates, result_folders

__all__ = ["FolderOutcome", "add_estimates", "calibrate_files", "fit_files", "result_folders", "run_files"]
