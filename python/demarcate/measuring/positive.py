"""Positive cells: those whose value in one column reaches a cut-off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.objects.measures import Measures

_APART, _DOUBT = 1.7, 3.0
"""Two groups lie this many times their summed spreads apart. Cutting one group gives about 1.5,
and by chance up to the second number more, over the root of the smaller part's size."""
_FEWEST_IN_GROUP = 5
"""Fewer cells, or under one in a hundred, may be debris."""
_FEWEST_CONTROLS = 20


def values_of(table: pd.DataFrame, column: str) -> np.ndarray:
    numeric = table.select_dtypes("number").columns
    if column not in numeric:
        raise InputError(f"The table has no column {column!r}. Choose from: {', '.join(numeric)}.")
    return table[column].to_numpy(float)


def with_cutoff(
    measures: Measures, table: pd.DataFrame, controls: Sequence[bool] | np.ndarray = ()
) -> tuple[Measures, str]:
    """With the cut-off that these cells decide, or with none to be had, and a note that says so.

    `controls` marks the rows of negative controls.
    """
    column = str(measures.positive)
    if column.endswith("_dab"):
        cutoff = measures.dab_grades[0]
        return replace(measures, cutoff=cutoff), f"Cells are positive from a {column} of {cutoff}."
    values = values_of(table, column)
    if (even := f"even_{column}") in table and not table[even].equals(table[column]):
        column, values = even, values_of(table, even)
    negative = values[np.flatnonzero(controls)]
    found: float | None
    if len(negative := negative[np.isfinite(negative)]) >= _FEWEST_CONTROLS:
        found, source = _above(negative), f"{len(negative):,} cells of the negative controls"
    else:
        found, source = propose_cutoff(values), f"{np.isfinite(values).sum():,} cells"
    if found is None:
        return replace(measures, propose=False), (
            f"No cell is called positive or negative: the {column} of {source} does not fall into "
            "two groups. Set 'cutoff', or name negative controls in a plate map."
        )
    return replace(measures, positive=column, cutoff=found), (
        f"Cells are positive from a {column} of {found:.4g}, proposed from {source}. "
        "To change it, set 'cutoff'."
    )


def _scaled(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The sorted logarithms of their heights above a floor just under them, and that floor.

    Equal values, such as counts, are spread over the step between two values.
    """
    levels, counts = np.unique(values, return_counts=True)
    step = np.diff(levels).min() if len(levels) > 1 else 1.0
    ranks = np.arange(len(values)) - np.repeat(np.cumsum(counts) - (counts + 1) / 2, counts)
    spread = np.repeat(levels, counts) + step * ranks / np.repeat(counts, counts)
    heights, under = spread - spread[0], max(np.quantile(spread, 0.05) - spread[0], step)
    return np.log(heights + under), float(spread[0] - under)


def _above(controls: np.ndarray) -> float:
    """Three standard deviations above the median, which quartiles keep safe from outliers."""
    scaled, floor = _scaled(controls)
    median, upper = np.quantile(scaled, [0.5, 0.75])
    return floor + float(np.exp(median + 3 * (upper - median) / 0.6745))


def propose_cutoff(values: np.ndarray) -> float | None:
    """Between two groups, if there are such, and as many of their spreads from each.

    Medians and quantiles describe the groups, so outliers do not move them. Of several cuts, the
    one that parts the most cells is taken.
    """
    if len(values := values[np.isfinite(values)]) < 2 * _FEWEST_IN_GROUP:
        return None
    scaled, floor = _scaled(values)
    n = len(scaled)
    sizes = np.geomspace(_FEWEST_IN_GROUP, n / 2, 40).astype(int)
    below, quantiles = np.r_[sizes, n - sizes], np.array([[0.5], [0.84]])
    for _ in range(3):
        low, inner_low = np.interp(quantiles * below - 0.5, range(n), scaled)
        high, inner_high = np.interp(n - quantiles * (n - below) - 0.5, range(n), scaled)
        spreads = inner_low - low + high - inner_high + 1e-12
        cuts = low + (high - low) * np.clip((inner_low - low) / spreads, 0.25, 0.75)
        before, below = below, np.searchsorted(scaled, cuts).clip(1, n - 1)
    smaller = np.minimum(before, n - before)
    clear = (high - low) / spreads > _APART + _DOUBT / np.sqrt(smaller)
    clear &= (smaller >= max(_FEWEST_IN_GROUP, n // 100)) & (
        np.abs(below - before) <= smaller // 50
    )
    return floor + float(np.exp(cuts[np.argmax(smaller * clear)])) if clear.any() else None


def with_positive(table: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """Add `positive`, 0 or 1, and for DAB the `grade`, 0 to 3. An object with no value has none."""
    values, cutoff = values_of(table, column := str(measures.positive)), measures.cutoff
    known = np.where(np.isnan(values), np.nan, 1)
    table = table.assign(positive=np.nan if cutoff is None else (values >= cutoff) * known)
    if column.endswith("_dab"):
        table["grade"] = np.digitize(values, measures.dab_grades) * known
    return table
