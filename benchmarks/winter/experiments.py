"""Run the methods on simulated clumps, and summarise their errors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.winter.rivals import METHODS
from demarcate.core.parallel import thread_map
from demarcate.splitting.simulate import balanced_error, overlapping_ellipses

COUNTS = (2, 3, 4, 5)


class Plan(NamedTuple):
    """How many clumps are drawn for each K."""

    clumps: Mapping[int, int]
    """By dimension."""
    slow: Mapping[str, int]
    """In 3-D, these methods get only the first so many."""
    eccentricities: tuple[float, ...]
    eccentric_clumps: int


FULL = Plan(
    {2: 1000, 3: 1000},
    {
        "Seeded watershed": 250,
        "Nearest-seed watershed": 250,
        "Level sets": 50,
        "Level sets + PR": 50,
    },
    (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.97),
    50,
)
QUICK = Plan({2: 12, 3: 2}, dict.fromkeys(FULL.slow, 1), (0.0, 0.9), 2)


def errors(
    ndim: int, clumps: int, slow: Mapping[str, int], eccentricity: float | None = None
) -> pd.DataFrame:
    """One row for each clump and method, with the balanced error in per cent."""

    def rows(job: tuple[int, int]) -> list[tuple[int, int, int, str, float]]:
        index, count = job
        rng = np.random.default_rng([ndim, count, index])
        mask, members, _ = overlapping_ellipses(count, ndim, eccentricity=eccentricity, seed=rng)
        results = {
            name: method(mask, count, (1.0,) * ndim)
            for name, method in METHODS.items()
            if index < slow.get(name, clumps)
        }
        return [
            (ndim, count, index, name, 100 * balanced_error(members, labels))
            for name, labels in results.items()
        ]

    task = f"{ndim}-D clumps" if eccentricity is None else f"Eccentricity {eccentricity}"
    jobs = [(index, count) for index in range(clumps) for count in COUNTS]
    table = [row for group in thread_map(rows, jobs, task) for row in group]
    return pd.DataFrame(table, columns=["ndim", "k", "clump", "method", "error"])


def summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each method's mean error, half its 95 % interval, and Welch's t-test against PR."""
    rows = []
    for key, group in table.groupby(by):
        reference = group.error[group.method == "PR"]
        for name, values in group.groupby("method", sort=False).error:
            half = stats.t.ppf(0.975, len(values) - 1) * values.sem()
            p = np.nan if name == "PR" else stats.ttest_ind(values, reference, equal_var=False)[1]
            rows.append((*key, name, len(values), values.mean(), half, p))
    return pd.DataFrame(rows, columns=[*by, "method", "clumps", "error", "interval", "p"])
