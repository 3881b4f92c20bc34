"""The areas and spectra of classes, from sums that add up over windows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from demarcate.tissue.legend import Legend

if TYPE_CHECKING:
    import pandas as pd


def tally(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(256, 1 + 2 channels): each class number's pixels, sums and sums of squares.

    `values` has the axes (channel, y, x).
    """
    owners = labels.ravel().astype(np.intp)
    sums, squares = [], []
    for channel in values:
        flat = np.where(owners > 0, channel.ravel(), 0).astype(float)
        sums.append(np.bincount(owners, flat, 256))
        squares.append(np.bincount(owners, flat * flat, 256))
    return np.column_stack([np.bincount(owners, minlength=256), *sums, *squares])


def mean_spectra(legend: Legend, totals: np.ndarray) -> np.ndarray:
    """(classes, channels) from a `tally`; NaN for a class without pixels."""
    rows = totals[[entry.id for entry in legend]]
    return np.split(rows[:, 1:], 2, axis=1)[0] / np.where(rows[:, :1] > 0, rows[:, :1], np.nan)


def class_table(legend: Legend, totals: np.ndarray, spacing: Sequence[float]) -> "pd.DataFrame":
    """One row for each class, from a `tally`."""
    import pandas as pd

    rows = totals[[entry.id for entry in legend]]
    pixels, means = rows[:, 0], mean_spectra(legend, totals)
    scatter = np.split(rows[:, 1:], 2, axis=1)[1] - pixels[:, None] * means**2
    deviations = np.sqrt(np.maximum(scatter, 0) / np.maximum(pixels - 1, 1)[:, None])
    columns = {
        "id": [entry.id for entry in legend],
        "name": [entry.name for entry in legend],
        "colour": [entry.colour for entry in legend],
        "pixels": pixels.astype(np.int64),
        "area" if len(spacing) == 2 else "volume": pixels * float(np.prod(spacing)),
        "fraction": pixels / max(pixels.sum(), 1),
    }
    columns |= {f"mean_c{c}": column for c, column in enumerate(means.T, 1)}
    columns |= {f"sd_c{c}": column for c, column in enumerate(deviations.T, 1)}
    return pd.DataFrame(columns)
