"""Pictures of results. Only `figures`, and the modules that make a Figure with it, import Matplotlib."""
