"""The histogram on which a cut-off is judged."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from demarcate.io.colours import positive_colour
from demarcate.measuring.positive import values_of


def draw_histogram(axes: Axes, table: pd.DataFrame, column: str, cutoff: float | None) -> None:
    """With a cut-off, the two sides have the colours of their outlines."""
    values = values_of(table, column)
    values = values[np.isfinite(values)]
    axes.set(xlabel=column, ylabel="objects")
    axes.locator_params("y", integer=True)
    if cutoff is None:
        axes.hist(values, 50)
        return
    colours = [f"#{bytes(positive_colour(side)).hex()}" for side in (False, True)]
    axes.hist([values[values < cutoff], values[values >= cutoff]], 50, color=colours, stacked=True)
    axes.axvline(cutoff, color="black", linestyle="--")
    axes.set_title(f"{np.sum(values >= cutoff):,} of {len(values):,} positive, from {cutoff:.4g}")
