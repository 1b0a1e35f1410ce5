"""The odds that two touching parts of a region are separate objects, and how outlines teach them."""

from dataclasses import dataclass

import numpy as np

# The log odds for each unit of each sign, which measure/objects/cutting.py defines. They were fitted by
# benchmarks/objects.py, to 40 fluorescence images of nuclei and to phantoms in 2D and 3D.
WEIGHTS = {
    "constant": -7.8,
    "neck": 4.2,
    "seam": 1.3,
    "brightness": 2.0,
    "unlike": 6.4,
    "small": 1.3,
    "large": 3.8,
    "ragged": -4.2,
    "long_together": 1.8,
    "long_apart": -1.3,
    "ragged_clump": 30.1,
}


@dataclass(frozen=True, eq=False)
class Cuts:
    """A logistic regression on the signs of a contact."""

    weights: tuple[float, ...] = tuple(WEIGHTS.values())
    examples: int = 0  # the contacts that it was taught by

    def __post_init__(self) -> None:
        if len(self.weights) != len(WEIGHTS) or not np.isfinite(self.weights).all() or self.examples < 0:
            raise ValueError(f"its cuts have the weights {self.weights}, but must have {len(WEIGHTS)} finite ones")

    def odds(self, signs: np.ndarray) -> np.ndarray:
        """The log odds of a cut, for (contacts, signs)."""
        return signs @ self.weights

    def taught(self, signs: np.ndarray, is_cut: np.ndarray, trust: float) -> "Cuts":
        """The likeliest weights under a normal prior around the present ones, so that few examples move them little.

        `trust` is that prior's standard deviation, in log odds for a change of a sign by its own spread.
        """
        from scipy.optimize import minimize
        from scipy.special import expit

        before, centre = self.odds(signs), np.append(0, signs[:, 1:].mean(0))
        scale = trust / np.append(1, signs[:, 1:].std(0)).clip(0.05)
        standard = (signs - centre) * scale

        def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
            odds = before + standard @ change
            value = np.sum(np.logaddexp(0, odds) - is_cut * odds) + change @ change / 2
            return value, (expit(odds) - is_cut) @ standard + change

        change = minimize(loss, np.zeros(len(scale)), jac=True).x * scale
        change[0] -= change @ centre
        return Cuts(tuple((self.weights + change).tolist()), len(signs))

    def __str__(self) -> str:
        return f"The cuts between touching objects were learnt from {self.examples} contacts in the outlined images."
