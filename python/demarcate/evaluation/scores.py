"""From each image's counts to the table of scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

POOLED = "all images"
_COUNTS = ("tp", "fp", "fn", "splits", "merges", "tp_75", "iou")
_RESAMPLES = 2000


def score_table(names: Sequence[str], counts: Sequence[Counter[str]]) -> "pd.DataFrame":
    """A row for each image and, for several, a last row of all their objects together.

    That row has 95 % intervals, from resampling the images.
    """
    import pandas as pd

    each = np.array([[image.get(key, np.nan) for key in _COUNTS] for image in counts], float)
    if len(each) == 1:
        return pd.DataFrame({"image": names, **_scores(each)})
    table = pd.DataFrame({"image": [*names, POOLED], **_scores(np.vstack([each, each.sum(0)]))})
    chances = np.full(len(each), 1 / len(each))
    resampled = _scores(np.random.default_rng(0).multinomial(len(each), chances, _RESAMPLES) @ each)
    for name in ("f1_50", "count_error"):
        low, high = pd.Series(resampled[name]).quantile([0.025, 0.975])
        table.loc[len(each), [f"{name}_low", f"{name}_high"]] = low, high
    return table


def _scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """A share of nothing is NaN, except that F1 is 1 where there is nothing to find or fault."""
    tp, fp, fn = counts[:, :3].T.astype(int)
    splits, merges, tp_75, iou = counts[:, 3:].T
    true, found = tp + fn, tp + fp
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "true_count": true,
            "count": found,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "splits": splits if np.isnan(splits).any() else splits.astype(int),
            "merges": merges.astype(int),
            "precision": tp / found,
            "recall": tp / true,
            "f1_50": np.where(true + found, 2 * tp / (true + found), 1),
            "f1_75": np.where(true + found, 2 * tp_75 / (true + found), 1 + tp_75),
            "mean_iou": iou / tp,
            "count_error": np.where(true, (found - true) / true, np.nan),
        }


def summary(row: Mapping[Any, Any]) -> str:
    """A row of the table in words."""
    interval = ""
    if "f1_50_low" in row:
        interval = f" (95 % interval {row['f1_50_low']:.3f} to {row['f1_50_high']:.3f})"
    return (
        f"F1 {row['f1_50']:.3f}{interval}: of {row['true_count']:,} true cells, {row['tp']:,} "
        f"were matched and {row['fn']:,} missed; {row['fp']:,} spurious."
    )
