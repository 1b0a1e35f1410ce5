"""The mark of an energy whose objects were picked out by `connected` or `box`."""

from stochseg.energy.bound import BoundEnergy


class PickedEnergy(BoundEnergy):
    """The same terms. But whole parts of an object may be in doubt, so chains need other starts and moves."""
