"""Find cells tile by tile, and paint them into one label image.

The tiles depend only on the image's size and its cells' size. Each is seen with a margin, and gives
the cells whose middles lie in it. So an image on disk gets the labels that it would get in memory.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from demarcate.core.fields import Field
from demarcate.core.grid import slices
from demarcate.core.parallel import thread_map
from demarcate.geometry.clumps import best_of_each, find_clumps, paint_runs
from demarcate.models import confidence
from demarcate.models.appearance import Appearance, selected
from demarcate.models.depth import cell_depth, without_glow
from demarcate.models.flows import cells_of, redrawn
from demarcate.models.intensity import NUCLEI, Levels, Prompts, with_neighbours
from demarcate.models.model import Model
from demarcate.models.network import DIAMETER, OUTPUTS
from demarcate.models.resizing import resized
from demarcate.models.stacking import cells_of_stack
from demarcate.objects.labels import Labels

_MARGIN = 3.0
"""In diameters. A cell of up to twice this length is seen whole by the tile that gives it."""

_Z_BLUR = 0.1
"""In a cell's depths: the answers for nearby planes are averaged."""

_LONGEST = {2: (1, 40 * DIAMETER, 4096), 3: (64, 12 * DIAMETER, 768)}
"""For planes and for volumes: a tile's slices, and its side as resized and as stored."""


ReadBox = Callable[[np.ndarray], np.ndarray]
"""Gives all channels of a box of one field, on axis 0."""


class PaddedTile(NamedTuple):
    """Boxes along z, y and x, each as rows of start and stop."""

    core: np.ndarray
    window: np.ndarray


class Found(NamedTuple):
    """The cells that one tile gives."""

    runs: np.ndarray
    """As in `Clumps`, within the tile's window."""
    cells: np.ndarray
    """For each run, its cell, from 1."""
    confidence: np.ndarray
    missed: float
    """How many cells the rest of the tile may hold."""


class TileLabels(NamedTuple):
    """All the objects that the flows give, with a value for each label from 0."""

    labels: np.ndarray
    """At the stored size, with axes z, y, x."""
    confidence: np.ndarray
    contrast: np.ndarray
    doubt: float
    """The mean square of the chance of a cell, which is taken as 0 within the objects."""


@dataclass(frozen=True, eq=False)
class TilePredictor:
    """Finds the cells of one field. It holds no pixels, and can be sent to a worker."""

    field: Field
    box: np.ndarray
    """The part of the field to look in."""
    spacing: tuple[float, ...]
    appearance: Appearance
    levels: Levels
    splitting: float = 0.0
    kind: str = "auto"
    clicks: np.ndarray | None = None
    """In a plane: rows of y and x, each within a cell."""
    divides: bool = False
    """The area to look in is a mask, all of which is cells."""

    @property
    def widths(self) -> np.ndarray:
        """The cells' diameter in pixels along z, y and x."""
        return self.appearance.diameter / np.array((np.inf, *self.spacing)[-3:])

    def tiles(self) -> list[PaddedTile]:
        if not self.levels.peak:
            return []
        depth, resized_side, stored_side = _LONGEST[self.field.ndim]
        longest = (depth, *np.minimum(resized_side * self.widths[1:] / DIAMETER, stored_side))
        cuts = [
            np.linspace(low, high, int(np.ceil((high - low) / most)) + 1).astype(int)
            for (low, high), most in zip(self.box, longest, strict=True)
        ]
        margins = np.outer(np.ceil(self.widths * _MARGIN * (0.5, 1, 1)), (-1, 1)).astype(int)
        cores = [np.array(spans) for spans in product(*map(pairwise, cuts))]
        return [PaddedTile(c, np.clip(c + margins, *np.hsplit(self.box, 2))) for c in cores]

    def stored(self, read: ReadBox, window: np.ndarray) -> np.ndarray:
        """The pixels that it looks at in a box, with axes z, channel, y, x."""
        pixels = selected(read(window), self.appearance.channels)
        return pixels.reshape(len(pixels), -1, *pixels.shape[-2:]).swapaxes(0, 1)

    def find(self, read: ReadBox, model: Model, area: Labels | None, tile: PaddedTile) -> Found:
        """`area` gives the mask of where to look in a box."""
        stored = self.stored(read, tile.window)
        allowed = np.isfinite(stored).all(axis=1)
        if area is not None:
            allowed &= area(tile.window)
        # Shown a mask of nuclei, the model trusts its dents over the seams in the image.
        shown = self.divides and len(stored) == 1 and self.appearance.find != NUCLEI
        mask = allowed[0] if shown else None
        labels, sure, contrast, doubt = self.outlined(model, stored, tile.window, mask)

        keep = (sure >= confidence.least_confidence(sure[1:])) | self.divides
        if self.kind in ("bright", "dark"):
            keep &= (contrast > 0) == (self.kind == "bright")
        pieces = find_clumps(labels * allowed)
        owners = pieces.firsts_in(labels)
        # Two tiles see a cell a little differently, so near their border both give it.
        middles = pieces.boxes.mean(axis=2) + tile.window[:, 0]
        slack, (low, high) = self.widths / 4, tile.core.T
        in_core = ((middles >= low - slack) & (middles <= high + slack)).all(axis=1)
        largest = np.sort(best_of_each(owners, pieces.sizes))
        given = largest[in_core[largest] & keep[owners[largest]]]
        numbers = np.zeros(len(pieces), np.int32)
        numbers[given] = np.arange(1, len(given) + 1)
        cells = np.repeat(numbers, np.diff(pieces.first))

        cell_pixels = np.prod(np.maximum(self.widths, 1)) * np.pi / 4
        missed = doubt * np.prod(np.diff(tile.core)) / cell_pixels
        missed += sure[owners[largest[in_core[largest]]]].sum() - sure[owners[given]].sum()
        return Found(pieces.runs[cells > 0], cells[cells > 0], sure[owners[given]], float(missed))

    def predict(
        self, model: Model, stored: np.ndarray, window: np.ndarray, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """The network's answers for each plane of `stored`, and how many planes deep a cell is.

        `stored` and a plane's `mask` to divide are those of the box `window`.
        """
        shape = np.maximum(np.round(stored.shape[2:] * (DIAMETER / self.widths[1:])), 1)
        size = tuple(shape.astype(int).tolist())
        planes = np.stack([resized(self.levels.scaled(plane), size) for plane in stored])
        depth = cell_depth(planes, DIAMETER, self.widths[0])
        prompts = Prompts(self.appearance.find, self._clicks_in(window, shape))
        if mask is not None:
            prompts = prompts._replace(mask=resized(mask.astype(np.float32), size))

        predicted = np.empty((len(planes), len(OUTPUTS) + 2, *size), np.float32)

        def look(z: int) -> None:
            predicted[z] = confidence.predict(
                model, with_neighbours(planes, z, depth), self.levels, prompts
            )

        thread_map(look, range(len(planes)), "Finding cells")
        if len(predicted) > 1:
            gaussian_filter1d(predicted, _Z_BLUR * depth, axis=0, output=predicted)
            predicted[:, 0] += model.description.stack_odds
        return predicted, depth

    def _clicks_in(self, window: np.ndarray, shape: np.ndarray) -> np.ndarray | None:
        if self.clicks is None:
            return None
        low, high = window[1:].T
        points = self.clicks[((self.clicks >= low) & (self.clicks < high)).all(axis=1)]
        points = (points - low + 0.5) * shape / (high - low)
        return np.column_stack([points, np.ones(len(points))]).astype(int)

    def outlined(
        self, model: Model, stored: np.ndarray, window: np.ndarray, mask: np.ndarray | None = None
    ) -> TileLabels:
        """The arguments are those of `predict`."""
        predicted, depth = self.predict(model, stored, window, mask)
        if len(predicted) > 1:
            labels = cells_of_stack(predicted, self.splitting, depth)
        else:
            labels = cells_of(predicted[0], self.splitting, model.description.merge_weights)[None]
        planes = list(zip(labels, predicted, strict=True))
        drawn = np.stack(
            [redrawn(plane, outputs[0], *stored.shape[2:]) for plane, outputs in planes]
        )
        is_grey_stack = len(stored) > 1 and stored.shape[1] == 1
        if is_grey_stack and not (self.divides or model.description.is_taught):
            drawn = without_glow(drawn, stored[:, 0])
        sections = [confidence.describe(plane, outputs) for plane, outputs in planes]
        outside = expit(predicted[:, 0, ::2, ::2]) * (labels[:, ::2, ::2] == 0)
        return TileLabels(drawn, *_judged(sections, model, depth), np.square(outside).mean())


def _judged(
    sections: Sequence[confidence.Features], model: Model, depth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's confidence and contrast, as the means over its sections in the planes."""
    described = {name: np.concatenate([plane[name] for plane in sections]) for name in sections[0]}
    owners = np.concatenate([np.arange(len(plane["area"])) for plane in sections])
    chances = confidence.logistic(
        model.description.confidence, confidence.object_features(described)
    )
    areas = described["area"]
    sizes = np.maximum(np.bincount(owners, areas), 1)
    sure, contrast = (
        np.bincount(owners, areas * v) / sizes for v in (chances, described["contrast"])
    )
    thinnest = max(model.description.thinnest * min(depth, len(sections)), 1)
    return sure * np.minimum(np.bincount(owners, areas > 0) / thinnest, 1), contrast


def paint_tiles(
    tiles: Sequence[PaddedTile],
    find: Callable[[Sequence[PaddedTile]], Iterable[Found]],
    labels: Any,
    at_once: int,
) -> tuple[np.ndarray, float]:
    """Paint the cells of all tiles into `labels`, an empty NumPy or Zarr volume.

    An earlier tile's cells stay whole, and a cell that loses half its pixels to them is a second
    sight of one. Returns the confidence of each label from 1, and how many cells may be missed.
    """
    confidences, missed, count = [np.zeros(0)], 0.0, 0
    for start in range(0, len(tiles), at_once):
        due = tiles[start : start + at_once]
        for tile, found in zip(due, find(due), strict=True):
            missed += found.missed
            if not len(found.runs):
                continue
            window = slices(tile.window)
            painted = np.ascontiguousarray(labels[window])
            new = np.zeros(painted.shape, np.int32)
            paint_runs(found.runs, found.cells, new)
            new[painted > 0] = 0
            pieces = find_clumps(new)
            owners = pieces.firsts_in(new)
            sizes = np.bincount(found.cells, found.runs[:, 3] - found.runs[:, 2])
            kept = np.flatnonzero(pieces.sizes > sizes[owners] / 2)
            numbers = np.zeros(len(pieces), np.int32)
            numbers[kept] = count + np.arange(1, len(kept) + 1)
            paint_runs(pieces.runs, np.repeat(numbers, np.diff(pieces.first)), painted)
            labels[window], count = painted, count + len(kept)
            confidences.append(found.confidence[owners[kept] - 1])
    return np.concatenate(confidences), missed
