"""The family trees of tracked cells as a picture, and the cell at each of its pixels."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from demarcate.core.figures import BOTTOM, LEFT, RIGHT, TOP
from demarcate.io.colours import paint_labels
from demarcate.objects.store import Objects
from demarcate.views.plots import HEIGHT, picture_of

_MOST_NAMED = 250
"""Up to this many columns there is room for each cell's number."""


class Tree:
    """Time runs down, and a mother lies midway between her daughters."""

    def __init__(self, objects: Objects) -> None:
        self.rows = pd.concat(
            pd.DataFrame({"id": part.ids, "parent": part.known["parent"], "frame": t})
            for t, part in enumerate(objects.parts, 1)
        )
        self.cells = self.rows.groupby("id").agg(
            parent=("parent", "first"), first=("frame", "min"), last=("frame", "max")
        )
        self.cells.loc[~self.cells["parent"].isin(self.cells.index), "parent"] = 0
        self.frames, self.x = len(objects.parts), self._places()
        self.columns = int(self.x.to_numpy().max(initial=0)) + 1
        self.width = int(np.clip(100 + 20 * self.columns, 500, 5000))

    def _places(self) -> "pd.Series[float]":
        daughters, place = defaultdict(list), dict[int, float]()
        for cell, parent in self.cells["parent"].items():
            daughters[parent].append(cell)
        waiting = daughters[0][::-1]
        while waiting:
            if (cell := waiting.pop()) in daughters:
                waiting += daughters[cell][::-1]
            else:
                place[cell] = len(place)
        youngest_first = self.cells.sort_values("first", ascending=False).index
        for mother in filter(daughters.__contains__, youngest_first):
            place[mother] = float(np.mean([place[cell] for cell in daughters[mother]]))
        return pd.Series(place, dtype=float)[self.cells.index]

    def cell_at(self, x: int, y: int) -> tuple[int, int]:
        """The ID and the frame, from 1, that are drawn nearest to a pixel."""
        ids, frames = self.rows["id"].to_numpy(), self.rows["frame"].to_numpy()
        across = (self.x[ids].to_numpy() + 1) / (self.columns + 1) * (self.width - LEFT - RIGHT)
        step = (HEIGHT - TOP - BOTTOM) / self.frames
        down = np.abs(TOP + (frames - 0.5) * step - y) - step / 2
        nearest = np.hypot(LEFT + across - x, down.clip(0)).argmin()
        return int(ids[nearest]), int(frames[nearest])

    def picture(self) -> np.ndarray:
        return picture_of(self._draw, width=self.width)

    def _draw(self, axes: Axes) -> None:
        cells, x, top = self.cells, self.x, self.cells["first"] - 0.5
        born, thickness = cells[cells["parent"] > 0], min(3, 900 / (self.columns + 1))
        axes.hlines(top[born.index], x[born.index], x[born["parent"]], colors="0.3", linewidth=1)
        colours = (paint_labels(cells.index.to_numpy()) / 255).tolist()
        for colour, share in (("0.3", 1.5), (colours, 1)):  # a pale line needs a dark edge
            axes.vlines(x, top, cells["last"] + 0.5, colors=colour, linewidth=share * thickness)
        name = partial(axes.annotate, textcoords="offset points", rotation=90, va="top", size=8)
        for cell in cells.index if self.columns <= _MOST_NAMED else ():
            name(str(cell), (x[cell], top[cell]), (3, -2))
        axes.set(ylabel="Frame", xticks=[], xlim=(-1, self.columns), ylim=(self.frames + 0.5, 0.5))
        axes.set_title(f"Cells: {len(cells)}. Divisions: {born['parent'].nunique()}.")
        axes.locator_params("y", integer=True, min_n_ticks=1)
