"""Positive cells: those whose value in one column reaches a cut-off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.objects.measures import Measures

_EVIDENCE = 7.0
"""The log-likelihood ratio by which a valley must lie below the peaks on both sides."""
_DEPTH = 0.6
"""Its density must also be under this share of theirs. In many cells, any ripple is significant."""
_NARROWEST = 0.05
"""Of the valley's width. A narrower peak counts as this wide, so a few equal specks are none."""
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
    """Sorted, on a scale that is logarithmic far from 0, and that scale's unit.

    Equal values, such as counts, are spread over the step between two values.
    """
    levels, counts = np.unique(values, return_counts=True)
    step = np.diff(levels).min() if len(levels) > 1 else 1.0
    ranks = np.arange(len(values)) - np.repeat(np.cumsum(counts) - (counts + 1) / 2, counts)
    spread = np.repeat(levels, counts) + step * ranks / np.repeat(counts, counts)
    unit = float(max(-2 * spread[0], step))
    return np.arcsinh(spread / unit), unit


def _above(controls: np.ndarray) -> float | None:
    """Three standard deviations above the median, which quartiles keep safe from outliers."""
    scaled, unit = _scaled(controls)
    median, upper = np.quantile(scaled, [0.5, 0.75])
    return float(unit * np.sinh(median + 3 * (upper - median) / 0.6745))


def propose_cutoff(values: np.ndarray) -> float | None:
    """The middle of the histogram's surest valley, if it has one.

    Each range of values is tested as a valley against each range to its left and right. What
    counts is the number of cells in them, so a few cannot outweigh many by lying far out.
    """
    if len(values := values[np.isfinite(values)]) < 4:
        return None
    scaled, unit = _scaled(values)
    last = len(scaled) - 1
    ends, gaps = np.geomspace(1, last, 12).astype(int), np.argsort(np.diff(scaled))[-4:]
    knots = np.unique(
        np.r_[np.linspace(0, last, 48).astype(int), ends, last - ends, gaps, gaps + 1]
    )
    spans = (1, 2, 3, 4, 5, 7, 10, 14, 20, 28)
    low, high = np.hstack([(knots[:-span], knots[span:]) for span in spans])
    cells, width = high - low, np.maximum(scaled[high] - scaled[low], 1e-12)
    few, wide = cells[:, None], width[:, None]
    narrow = np.maximum(width, _NARROWEST * wide)
    peak, valley, both = cells / narrow, few / wide, (cells + few) / (narrow + wide)
    evidence = cells * np.log(peak / both) + few * np.log(valley / both)
    evidence *= valley < _DEPTH * peak
    sides = (high <= low[:, None], low >= high[:, None])
    sure = np.minimum(*((evidence * side).max(axis=1) for side in sides))
    if sure[best := sure.argmax()] < _EVIDENCE:
        return None
    return float(unit * np.sinh((scaled[low[best]] + scaled[high[best]]) / 2))


def with_positive(table: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """Add `positive`, 0 or 1, and for DAB the `grade`, 0 to 3. An object with no value has none."""
    values, cutoff = values_of(table, column := str(measures.positive)), measures.cutoff
    known = np.where(np.isnan(values), np.nan, 1)
    table = table.assign(positive=np.nan if cutoff is None else (values >= cutoff) * known)
    if column.endswith("_dab"):
        table["grade"] = np.digitize(values, measures.dab_grades) * known
    return table
