"""Moves. Each leaves exp(-E) invariant while the regions' parameters stay fixed, and shares only labels with others."""
