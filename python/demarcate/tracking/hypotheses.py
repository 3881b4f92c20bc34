"""Two hypotheses of one frame, side by side: the cells carried from the last frame, and the prior.

Cells that claim the same pixels form a group, and each group goes to one hypothesis.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from demarcate.geometry.ellipses import unit_ball
from demarcate.tracking.cells import NEVER, Cells, log_sizes
from demarcate.tracking.comparing import Partners, label_sizes, partners, shared_pixels
from demarcate.tracking.motion import Motion
from demarcate.tracking.overlap import ClumpFitter, Cover
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.scorer import Features

_GROUPED = 0.4
"""Cells are of one group if they share this much of the smaller."""
_AGREED = 0.8
"""Two cells of this intersection over union are the same, and need no score."""
_LEAST_SEEN = 0.5
_GROWN = 1.25


class Frame(NamedTuple):
    """One frame as the sweeps see it."""

    t: int
    pieces: Pieces
    field: ClumpFitter
    labels: np.ndarray
    """Those of the pieces, on the field's grid."""


def _groups(shared: sparse.coo_array, sizes: np.ndarray) -> np.ndarray:
    close = shared.data > _GROUPED * np.minimum(sizes[shared.row], sizes[shared.col])
    ends = shared.row[close], shared.col[close]
    return connected_components(sparse.coo_array((shared.data[close], ends), shared.shape))[1]


class Hypotheses:
    """Rows are the carried cells, then the prior ones."""

    def __init__(self, frame: Frame, carried: Cells, prior: Cells, motion: Motion) -> None:
        self.frame, self.motion, self.cells = frame, motion, carried + prior
        n = len(self.cells)
        self.carried = np.arange(n) < len(carried)
        ours, theirs = (frame.field.cover(c.ellipses, c.clump) for c in (carried, prior))
        owners = np.stack([ours.owner, (theirs.owner + len(carried)) * (theirs.owner > 0)])
        self.cover = Cover(owners, *map(np.concatenate, zip(ours[1:], theirs[1:], strict=True)))
        self.sizes = label_sizes(owners, n)
        self.misfit = (self.cover.uncovered + self.cover.overhang) / np.maximum(self.sizes, 1)

        shared = shared_pixels(owners, owners[::-1], (n, n))
        self.counterpart = partners(shared, self.sizes, self.sizes)
        self.group = _groups(shared, self.sizes)
        self.pinned = np.isin(self.cells.clump, frame.pieces.clump[frame.pieces.pinned])
        self.piece_sizes = label_sizes(frame.labels, len(frame.pieces))
        self.piece = self.partners_in(frame.labels, self.piece_sizes)

    def partners_in(self, labels: np.ndarray, sizes: np.ndarray) -> Partners:
        """Each cell's partner among labels, of these sizes, on the field's grid."""
        owners = self.cover.owner
        labels = np.broadcast_to(labels, owners.shape)
        return partners(
            shared_pixels(owners, labels, (len(self.sizes), len(sizes))), self.sizes, sizes
        )

    def _in_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values)[self.group]

    def _excess(self, values: np.ndarray) -> np.ndarray:
        """For each cell, its own hypothesis's total in its group less the other hypothesis's."""
        side = np.where(self.carried, 1, -1)
        return side * self._in_group(side * values)

    @cached_property
    def _one_sided(self) -> np.ndarray:
        ones = np.ones(len(self.sizes))
        return np.abs(self._excess(ones)) == self._in_group(ones)

    @cached_property
    def ambiguous(self) -> np.ndarray:
        """The cells of the groups on which the hypotheses differ, but for corrected ones."""
        differ = self._in_group(self.counterpart.overlap < _AGREED) > 0
        return differ & ~self._one_sided & ~self.pinned

    def false_cuts(self, least_age: int) -> np.ndarray:
        """The groups in which the prior adds a cell on poor evidence.

        The evidence is poor if the cell never stood alone and most frames by themselves do not
        show it, or if it was followed for fewer steps than `least_age` and brought no new pixels.
        """
        cells, field = self.cells, self.frame.field
        adding = ~self.carried & (self._excess(np.ones(len(cells))) > 0)
        unseen = (cells.since_alone >= NEVER) & (cells.detections < _LEAST_SEEN * cells.age)
        usual = np.exp(np.maximum(cells.usual_size, cells.last_size))
        usual *= unit_ball(field.d) / field.spacing.prod()
        grown = self._in_group(self.carried & (self.sizes > _GROWN * usual)) > 0
        poor = unseen | ((cells.age < least_age) & ~grown)
        return self._in_group(adding & poor & ~self.frame.pieces.found.cut[self.piece.row]) > 0

    def chosen(self, scores: np.ndarray, rejected: np.ndarray | bool) -> np.ndarray:
        """Which cells stay, given how likely each ambiguous one is to be a true cell.

        Where the hypotheses agree, the one that saw the cell whole more recently draws it. The
        prior is never chosen where it is `rejected`.
        """
        gain = -np.minimum(self.cells.since_whole, NEVER) + 0.01 * np.minimum(self.cells.age, NEVER)
        gain[self.ambiguous] = 2 * scores - 1
        excess = self._excess(gain)
        kept = np.where(self.carried, excess > 0, excess >= 0)
        kept = np.where(rejected, self.carried, kept)
        kept = np.where(self._one_sided | self.pinned, ~self.carried, kept)
        return kept | (~self.carried & ~np.isin(self.cells.clump, self.cells.clump[kept]))

    def features(self) -> Features:
        """A row for each ambiguous cell: itself, its counterpart, its group and the movie."""
        single, counterpart = self._own_features(), self.counterpart
        sizes, misfit = np.maximum(self.sizes, 1), self.misfit
        area = self._in_group(sizes) / 2
        field, motion = self.frame.field, self.motion
        context = {
            "carried": self.carried,
            "counterpart overlap": counterpart.overlap,
            "shared": counterpart.shared / sizes,
            "counterpart shared": counterpart.shared / sizes[counterpart.row],
            "more cells": self._excess(np.ones(len(sizes))).clip(-2, 2),
            "group size": np.log(self._in_group(np.ones(len(sizes)))),
            "more misfit for group": np.arcsinh(20 * self._excess(misfit * sizes) / area),
            "more misfit for cell": np.arcsinh(10 * self._excess(misfit * sizes) / sizes),
            "more seen alone": self._excess(self.cells.since_alone < NEVER).clip(-2, 2),
        }
        matched = {
            f"counterpart's {name}": values[counterpart.row] for name, values in single.items()
        }
        return {
            **{
                name: values[self.ambiguous]
                for name, values in (single | matched | context).items()
            },
            "frame misfit": np.sqrt(np.median(misfit)),
            "movie step": np.log(motion.step / motion.radius),
            "volume": field.d - 2,
        }

    def _own_features(self) -> dict[str, np.ndarray]:
        cells, cover, piece, pieces = self.cells, self.cover, self.piece, self.frame.pieces
        field, radius = self.frame.field, self.motion.radius
        sizes, counted = np.maximum(self.sizes, 1), np.maximum(cover.sums[:, 3, 3], 1)
        typical = field.d * np.log(radius)
        squares = np.linalg.eigvalsh(cells.shapes)
        doubt = np.log(np.clip(1 - pieces.confidence, 1e-3, 1))
        in_clump = np.bincount(2 * cells.clump + self.carried)[2 * cells.clump + self.carried]
        return {
            "size": np.log(sizes * field.spacing.prod()) - typical,
            "ellipse size": log_sizes(cells.shapes) - typical,
            "elongation": np.log(squares[:, -1] / squares[:, 0]) / 2,
            "uncovered": np.sqrt(np.minimum(cover.uncovered / sizes, 1)),
            "overhang": np.sqrt(np.minimum(cover.overhang / sizes, 1)),
            "exclusive": cover.exclusive / np.maximum(cover.inside, 1),
            "hidden": 1 - (cover.inside + cover.uncovered) / counted,
            "share of clump": 1 / in_clump,
            "piece overlap": piece.overlap,
            "in piece": piece.shared / sizes,
            "of piece": piece.shared / np.maximum(self.piece_sizes[piece.row], 1),
            "piece doubt": doubt[piece.row],
            "piece alone": pieces.alone[piece.row],
            "age": np.log1p(np.minimum(cells.age, NEVER)),
            "since alone": np.log1p(np.minimum(cells.since_alone, NEVER)),
            "since whole": np.log1p(np.minimum(cells.since_whole, NEVER)),
            "support": cells.support,
            "detections": np.log1p(np.minimum(cells.detections, NEVER)),
            "growth": np.arcsinh(5 * (log_sizes(cells.shapes) - cells.usual_size)),
            "usual misfit": np.sqrt(np.minimum(cells.usual_misfit, 1)),
            "innovation of place": np.log1p(cells.innovation[:, 0]),
            "innovation of form": np.log1p(cells.innovation[:, 1]),
        }
