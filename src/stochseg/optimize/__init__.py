"""Searches for labels of low energy."""
