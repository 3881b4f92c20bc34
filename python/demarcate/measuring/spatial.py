"""Where cells lie among the others: their neighbours of each type, and the hot spot."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from demarcate.core.fields import Field
from demarcate.core.image import Calibration

_STARTS = 50
"""The best circles of one grid, around which a finer grid is searched."""


def nearest(table: pd.DataFrame, among: np.ndarray) -> np.ndarray:
    """The distance from each cell's centre to that of the nearest other one of those marked."""
    centres = table.filter(["x", "y", "z"]).to_numpy(float)
    first, second = scipy.spatial.KDTree(centres[among]).query(centres, 2)[0].T
    distances = np.where(among, second, first)
    return np.where(np.isfinite(distances), distances, np.nan)


def with_neighbours(
    table: pd.DataFrame, types: Mapping[str, np.ndarray], radius: float
) -> pd.DataFrame:
    """For the cells of one field. `types` marks those of each. No cell is its own neighbour."""
    centres = table.filter(["x", "y", "z"]).to_numpy(float)

    def within(among: np.ndarray) -> np.ndarray:
        tree = scipy.spatial.KDTree(centres[among])
        return tree.query_ball_point(centres, radius, return_length=True) - among

    columns = {"neighbours": within(np.ones(len(table), bool))}
    columns |= {f"neighbours_{name}": within(among) for name, among in types.items()}
    columns |= {f"distance_to_{name}": nearest(table, among) for name, among in types.items()}
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)


class HotSpot(NamedTuple):
    """A circle in the image's unit, or in a volume a column through all slices."""

    percent: float
    cells: int
    x: float
    y: float
    radius: float
    field: Field

    @property
    def name(self) -> str:
        return f"hot spot {self.percent:.1f} %"

    def outline(self, size: Calibration) -> np.ndarray:
        """Rows of x and y, in pixels."""
        turns = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        circle = self.radius * np.column_stack([np.cos(turns), np.sin(turns)])
        return (np.add(circle, (self.x, self.y)) / (size.x, size.y)).round(2)


def find_hot_spot(table: pd.DataFrame, area: float, field: Field) -> HotSpot | None:
    """The circle with the highest share of positive cells, and of those the one with most cells.

    It holds at least half as many cells as lie around a typical cell. Otherwise it would be one
    positive cell at the tissue's edge.
    """
    if (table := table.dropna(subset="positive")).empty:
        return None
    points, radius = table[["x", "y"]].to_numpy(float), math.sqrt(area / math.pi)
    trees = [scipy.spatial.KDTree(each) for each in (points, points[table["positive"] == 1])]
    offsets, step = np.mgrid[-4:5, -4:5].reshape(2, -1).T, radius / 4
    centres, weights = np.unique(np.round(points / step) * step, axis=0, return_counts=True)
    for level in range(3):
        cells, positive = (t.query_ball_point(centres, radius, return_length=True) for t in trees)
        if not level:
            least = np.median(np.repeat(cells, weights)) / 2
        percents = np.where(cells >= least, 100 * positive / np.maximum(cells, 1), -1)
        best = np.lexsort((-cells, -percents))[:_STARTS]
        x, y = centres[best[0]].tolist()
        step /= 4
        centres = np.unique((centres[best, None] + step * offsets).reshape(-1, 2), axis=0)
    return HotSpot(float(percents[best[0]]), int(cells[best[0]]), x, y, radius, field)
