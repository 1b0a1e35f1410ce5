"""The odds that two touching parts of a region are separate objects, and how outlines teach them."""

from dataclasses import dataclass

import numpy as np

# The log odds for each unit of each sign, which measure/objects/cutting.py defines. They were fitted by
# benchmarks/objects.py, to 40 fluorescence images of nuclei and to phantoms in 2D and 3D.
WEIGHTS = {
    "constant": -12.3,
    "gap": -0.6,
    "neck": 3.7,
    "round_with_neck": 13.0,
    "unequal": 0.7,
    "seam": 12.7,
    "large": 4.9,
    "wide": 2.4,
    "long_together": 1.9,
    "long_apart": -1.4,
    "ragged_clump": 42.5,
    "crowded_clump": 1.1,
}
_SLIPS = 0.02  # the share of contacts that outlines get plainly wrong, such as by one number for two nuclei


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
        # The constant is freer than the rest: people differ most in how readily they cut.
        scale = trust / np.append(0.25, signs[:, 1:].std(0)).clip(0.05)
        standard, sign = (signs - centre) * scale, np.where(is_cut, 1, -1)

        def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
            right = expit(sign * (before + standard @ change))
            likelihood = _SLIPS + (1 - 2 * _SLIPS) * right
            slopes = (1 - 2 * _SLIPS) * right * (1 - right) / likelihood
            return change @ change / 2 - np.log(likelihood).sum(), change - (sign * slopes) @ standard

        change = minimize(loss, np.zeros(len(scale)), jac=True).x * scale
        change[0] -= change @ centre
        return Cuts(tuple((self.weights + change).tolist()), len(signs))

    def __str__(self) -> str:
        return f"The cuts between touching objects were learnt from {self.examples} contacts in the outlined images."
