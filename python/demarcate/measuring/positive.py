"""Positive cells: those whose value in one column reaches a cut-off."""

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError

_DAB_GRADE = 0.2
"""The optical density from one grade of the H-score to the next, and the usual first cut-off."""
_TWO_GROUPS = 0.75
"""The share of the variance that a cut must explain. In one normal group it is 0.64."""


def values_of(table: pd.DataFrame, column: str) -> np.ndarray:
    numeric = table.select_dtypes("number").columns
    if column not in numeric:
        raise InputError(f"The table has no column {column!r}. Choose from: {', '.join(numeric)}.")
    return table[column].to_numpy(float)


def propose_cutoff(values: np.ndarray, column: str) -> tuple[float, str]:
    """Otsu's cut-off, on the values or their logarithms, and a note that states it."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values) or values[0] == values[-1]:
        explained, cutoff = 0.0, float(values[0] + 1 if len(values) else 0)
    else:
        explained, cutoff = _otsu(values)
        if values[0] > 0 and (of_logs := _otsu(np.log(values)))[0] > explained - 0.1:
            explained, cutoff = max(explained, of_logs[0]), float(np.exp(of_logs[1]))
    doubt = " They do not fall into two clear groups, so check it." * (explained < _TWO_GROUPS)
    if column.endswith("_dab") and (doubt or cutoff < _DAB_GRADE / 2):
        return _DAB_GRADE, f"Cells are positive from the usual {column} of {_DAB_GRADE}."
    return cutoff, (
        f"Cells are positive from a {column} of {cutoff:.4g}, proposed from {len(values):,} cells."
        f"{doubt} To change it, set 'cutoff'."
    )


def _otsu(values: np.ndarray) -> tuple[float, float]:
    """The share of the variance that the best cut of sorted values explains, and that cut."""
    below = np.arange(1, len(values))
    between = np.cumsum(values - values.mean())[:-1] ** 2 / (below * below[::-1])
    best = int(np.argmax(between * (np.diff(values) > 0)))
    return float(between[best] / values.var()), float(values[best : best + 2].mean())


def with_positive(table: pd.DataFrame, column: str, cutoff: float) -> pd.DataFrame:
    """Add `positive`, 0 or 1, and for DAB the `grade`, 0 to 3. An object with no value has none."""
    values = values_of(table, column)
    known = np.where(np.isnan(values), np.nan, 1)
    table = table.assign(positive=(values >= cutoff) * known)
    if column.endswith("_dab"):
        table["grade"] = np.digitize(values, cutoff + _DAB_GRADE * np.arange(3)) * known
    return table
