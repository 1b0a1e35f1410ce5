"""Pictures of results. `sections`, `colours` and `layers` need only Pillow; the rest import Matplotlib."""
