"""Learning from marks: filters, a small network, and what held-out marks say of it. Start at `training.py`."""
