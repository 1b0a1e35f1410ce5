"""Runs, models, audits and checkpoints on disk."""
