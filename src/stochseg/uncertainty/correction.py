"""From the errors of simulated runs to a measurement's bias and its real doubt."""

from statistics import NormalDist

import numpy as np

from stochseg.uncertainty.simulation import STUDENT_END, Simulation, unexplained_variance

_NORMAL = NormalDist()
_END = _NORMAL.inv_cdf(0.95)
# The share of the doubt about smoothness, blur and contrast that errs alike in images under one model. Among blurred
# specks and fibres, the errors of such images differed as if it were between 0.65 and 0.85.
_COMMON = 0.65


def correction(raw: np.ndarray, errors: np.ndarray, sizes: np.ndarray, simulation: Simulation) -> np.ndarray:
    """What to add to each draw of a measurement, to take out its bias and widen it to a new trial's error.

    `raw` holds its value in exact draws, `sizes` the (draws, regions) sizes in those, and `errors` its error in each
    trial. An entry that is ever NaN or infinite is left as it is.
    """
    is_finite = np.isfinite(raw).all(0) & np.isfinite(errors).all(0)
    raw, errors = np.where(is_finite, raw, 0), np.where(is_finite, errors, 0)
    # What is known only of sizes reaches any measurement through the way it varies with them among the draws.
    swings, offsets = sizes - sizes.mean(0), raw - raw.mean(0)
    unseen = np.mean([trial.unseen for trial in simulation.trials], axis=0)
    bias = errors.mean(0) - np.tensordot(np.linalg.lstsq(swings.T, unseen, rcond=1e-8)[0], offsets, 1)
    alike = simulation.alike_errors
    least = abs(np.tensordot(swings.T * (alike / (swings**2).sum(0).clip(1e-9))[:, None], offsets, 1)).max(0)
    scatter = errors.std(0, ddof=1) * (1 + 1 / len(errors)) ** 0.5 * STUDENT_END / _END
    # The shift itself is trusted only by half, since the trials' truths are draws.
    added = (np.maximum(scatter, least) ** 2 - raw.var(0)).clip(0) + (bias / 2 / _END) ** 2
    scores = np.array([_NORMAL.inv_cdf((rank + 0.5) / len(simulation.order)) for rank in simulation.order])
    # Its sign follows the first region, so that what one region gains in a draw, another loses.
    return np.multiply.outer(scores, np.copysign(np.sqrt(added), np.tensordot(swings[:, 0], offsets, 1))) - bias


def common_share(errors: np.ndarray) -> float:
    """How much of one number's correction, as a variance, images under one model have in common.

    That is part of the trials' scatter that their wrong settings account for. The rest is each image's own noise.
    """
    if errors.ndim > 1 or not np.isfinite(errors).all() or not errors.var():
        return 0.0
    return _COMMON * max(1 - float(unexplained_variance(errors) / errors.var(ddof=1)), 0.0)
