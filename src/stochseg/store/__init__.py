"""Draws, kept compactly."""
