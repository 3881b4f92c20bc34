"""The numbers that are fitted to wells: dose curves, Z′, and rates over time."""

from typing import NamedTuple

import numpy as np
import scipy

_LEVEL = 0.95
_STEADY = 0.8
"""The share of the steepest slope down to which growth or closing counts as steady."""


class Curve(NamedTuple):
    """A four-parameter logistic. `hill` is negative where the readout falls with the dose."""

    ec50: float = np.nan
    ec50_low: float = np.nan
    ec50_high: float = np.nan
    hill: float = np.nan
    bottom: float = np.nan
    top: float = np.nan
    problem: str | None = None

    def in_words(self, unit: str) -> str:
        low, high = self.ec50_low, self.ec50_high
        return (
            self.problem or f"EC50 {self.ec50:.3g} {unit} (95 % interval {low:.3g} to {high:.3g})."
        )

    def at(self, doses: np.ndarray) -> np.ndarray:
        return _logistic(np.log(doses), np.log(self.ec50), self.hill, self.bottom, self.top)


def _logistic(x: np.ndarray, middle: float, hill: float, bottom: float, top: float) -> np.ndarray:
    return bottom + (top - bottom) * scipy.special.expit(hill * (x - middle))


def fit_curve(doses: np.ndarray, values: np.ndarray) -> Curve:
    """Least squares over single wells, with the interval of the EC50 from its profile.

    The interval holds every EC50 at which the best curve is not significantly worse, by an F test.
    """
    dosed, spare = np.log(np.unique(doses[doses > 0])), len(values) - 4
    if len(dosed) < 4 or spare < 1:
        return Curve(problem="It needs five wells at four doses.")
    x = np.log(np.where(doses > 0, doses, doses[doses > 0].min() * 1e-9))
    middles = np.linspace(dosed[0] - 1, dosed[-1] + 1, 1001)
    hills = np.geomspace(0.2, 10, 60)
    # At one EC50 and slope the plateaus are a linear fit, so the whole grid can be tried.
    levels, where, wells = np.unique(x, return_inverse=True, return_counts=True)
    shapes = scipy.special.expit(hills[:, None] * (levels - middles[:, None, None]))
    means = shapes @ wells / len(x)
    shapes -= means[..., None]
    products = shapes @ np.bincount(where, values - values.mean())
    spans = products / (shapes**2 @ wells + 1e-12)
    flat = len(x) * values.var()
    errors = np.maximum(flat - spans * products, 0)
    best = np.unravel_index(errors.argmin(), errors.shape)
    if flat <= errors[best] * (1 + 3 * scipy.special.fdtri(3, spare, _LEVEL) / spare):
        return Curve(problem="The readout does not follow the dose.")
    bound = errors[best] * (1 + scipy.special.fdtri(1, spare, _LEVEL) / spare)
    step, inside = middles[1] - middles[0], middles[errors.min(axis=1) <= bound]
    low, high = inside[0] - step, inside[-1] + step
    if low < dosed[:2].mean() or high > dosed[-2:].mean():
        return Curve(problem="The doses do not bracket the EC50.")
    start = values.mean() - spans[best] * means[best]
    plateaus = sorted((start, start + spans[best]))
    rough = middles[best[0]], hills[best[1]] * np.sign(spans[best]), *plateaus
    limits = np.transpose([(low, high), (-11, 11), (-np.inf, np.inf), (-np.inf, np.inf)])
    fit = scipy.optimize.least_squares(lambda p: _logistic(x, *p) - values, rough, bounds=limits)
    return Curve(*np.exp([fit.x[0], low, high]), *fit.x[1:])


def z_prime(positive: np.ndarray, negative: np.ndarray) -> float:
    """Zhang's Z′, or NaN without two wells of each kind."""
    if min(len(positive), len(negative)) < 2 or positive.mean() == negative.mean():
        return np.nan
    spread = positive.std(ddof=1) + negative.std(ddof=1)
    return float(1 - 3 * spread / abs(positive.mean() - negative.mean()))


def steady_rise(times: np.ndarray, values: np.ndarray) -> float:
    """The slope where the values rise fastest, without a lag or a plateau. NaN if they do not.

    Lines are fitted to every run of a third of the points, and then one to the steepest runs.
    """
    times, values = times[known := np.isfinite(values)], values[known]
    if len(times) < 2 or np.ptp(values) == 0:
        return np.nan
    spare, width = len(times) - 2, max(len(times) // 3, min(len(times), 3))
    limit = scipy.special.fdtri(1, spare, _LEVEL) if spare > 1 else 0  # F test of a straight line
    if not np.corrcoef(times, values)[0, 1] > np.sqrt(limit / (limit + spare or 1)):
        return np.nan
    runs = np.lib.stride_tricks.sliding_window_view(np.arange(len(times)), width)
    slopes = np.array([np.polyfit(times[run], values[run], 1)[0] for run in runs])
    steep = runs[slopes >= _STEADY * slopes.max()]
    chosen = slice(steep.min(), steep.max() + 1)
    slope = float(np.polyfit(times[chosen], values[chosen], 1)[0])
    return slope if slope > 0 else np.nan
