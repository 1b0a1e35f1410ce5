"""Markov chains on an energy: moves, the schedules that combine them, and the run that decides when to stop."""
