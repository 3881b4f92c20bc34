"""Two hypotheses of one frame, side by side: the cells carried from the last frame, and a rival.

Cells that claim the same pixels form a group, and each group goes to one hypothesis.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from demarcate.objects.ellipses import unit_ball
from demarcate.tracking.cells import NEVER, Cells, log_sizes
from demarcate.tracking.comparing import Partners, label_sizes, partners, shared_pixels
from demarcate.tracking.motion import Motion
from demarcate.tracking.overlap import Cover, Field
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.scorer import Features

_ENTANGLED = 0.4
"""Cells are of one group if they share this much of the smaller."""
_AGREED = 0.8
"""Two cells of this intersection over union are the same, and need no score."""
_LEAST_SEEN = 0.5
_GROWN = 1.25


class Frame(NamedTuple):
    """One frame as the sweeps see it."""

    t: int
    pieces: Pieces
    field: Field
    labels: np.ndarray
    """Those of the pieces, on the field's grid."""


def _groups(shared: sparse.coo_array, sizes: np.ndarray) -> np.ndarray:
    close = shared.data > _ENTANGLED * np.minimum(sizes[shared.row], sizes[shared.col])
    ends = shared.row[close], shared.col[close]
    return connected_components(sparse.coo_array((shared.data[close], ends), shared.shape))[1]


class Hypotheses:
    """Rows are the carried cells, then the rival ones."""

    def __init__(self, frame: Frame, carried: Cells, rival: Cells, motion: Motion) -> None:
        self.frame, self.motion, self.cells = frame, motion, carried + rival
        n = len(self.cells)
        self.carried = np.arange(n) < len(carried)
        ours, theirs = (frame.field.cover(c.ellipses, c.clump) for c in (carried, rival))
        owners = np.stack([ours.owner, (theirs.owner + len(carried)) * (theirs.owner > 0)])
        self.cover = Cover(owners, *map(np.concatenate, zip(ours[1:], theirs[1:], strict=True)))
        self.sizes = label_sizes(owners, n)
        self.misfit = (self.cover.uncovered + self.cover.overhang) / np.maximum(self.sizes, 1)

        shared = shared_pixels(owners, owners[::-1], (n, n))
        self.opponent = partners(shared, self.sizes, self.sizes)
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

    def _lead(self, values: np.ndarray) -> np.ndarray:
        """For each cell, its own hypothesis's total in its group less the other hypothesis's."""
        side = np.where(self.carried, 1, -1)
        return side * self._in_group(side * values)

    @cached_property
    def _unopposed(self) -> np.ndarray:
        ones = np.ones(len(self.sizes))
        return np.abs(self._lead(ones)) == self._in_group(ones)

    @cached_property
    def disputed(self) -> np.ndarray:
        """The cells of the groups on which the hypotheses differ, and no user has ruled."""
        differ = self._in_group(self.opponent.overlap < _AGREED) > 0
        return differ & ~self._unopposed & ~self.pinned

    def false_cuts(self, least_age: int) -> np.ndarray:
        """The groups in which the rival adds a cell on poor evidence.

        The evidence is poor if the cell never stood alone and most frames by themselves do not
        show it, or if it was followed for fewer steps than `least_age` and brought no new pixels.
        """
        cells, field = self.cells, self.frame.field
        adding = ~self.carried & (self._lead(np.ones(len(cells))) > 0)
        unseen = (cells.since_alone >= NEVER) & (cells.sightings < _LEAST_SEEN * cells.age)
        usual = np.exp(np.maximum(cells.usual_size, cells.last_size))
        usual *= unit_ball(field.d) / field.spacing.prod()
        grown = self._in_group(self.carried & (self.sizes > _GROWN * usual)) > 0
        poor = unseen | ((cells.age < least_age) & ~grown)
        return self._in_group(adding & poor & ~self.frame.pieces.found.cut[self.piece.row]) > 0

    def winners(self, scores: np.ndarray, barred: np.ndarray | bool) -> np.ndarray:
        """Which cells stay, given how likely each disputed one is to be a true cell.

        Where the hypotheses agree, the one that saw the cell whole more recently draws it. The
        rival loses wherever it is `barred`.
        """
        gain = -np.minimum(self.cells.since_whole, NEVER) + 0.01 * np.minimum(self.cells.age, NEVER)
        gain[self.disputed] = 2 * scores - 1
        lead = self._lead(gain)
        wins = np.where(self.carried, lead > 0, lead >= 0)
        wins = np.where(barred, self.carried, wins)
        wins = np.where(self._unopposed | self.pinned, ~self.carried, wins)
        return wins | (~self.carried & ~np.isin(self.cells.clump, self.cells.clump[wins]))

    def features(self) -> Features:
        """A row for each disputed cell: itself, its opponent, its group and the movie."""
        own, opponent = self._own_features(), self.opponent
        sizes, misfit = np.maximum(self.sizes, 1), self.misfit
        area = self._in_group(sizes) / 2
        field, motion = self.frame.field, self.motion
        context = {
            "carried": self.carried,
            "opponent overlap": opponent.overlap,
            "shared": opponent.shared / sizes,
            "opponent shared": opponent.shared / sizes[opponent.row],
            "more cells": self._lead(np.ones(len(sizes))).clip(-2, 2),
            "group size": np.log(self._in_group(np.ones(len(sizes)))),
            "more misfit for group": np.arcsinh(20 * self._lead(misfit * sizes) / area),
            "more misfit for cell": np.arcsinh(10 * self._lead(misfit * sizes) / sizes),
            "more seen alone": self._lead(self.cells.since_alone < NEVER).clip(-2, 2),
        }
        opposed = {f"opponent's {name}": values[opponent.row] for name, values in own.items()}
        return {
            **{name: values[self.disputed] for name, values in (own | opposed | context).items()},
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
        company = np.bincount(2 * cells.clump + self.carried)[2 * cells.clump + self.carried]
        return {
            "size": np.log(sizes * field.spacing.prod()) - typical,
            "ellipse size": log_sizes(cells.shapes) - typical,
            "elongation": np.log(squares[:, -1] / squares[:, 0]) / 2,
            "uncovered": np.sqrt(np.minimum(cover.uncovered / sizes, 1)),
            "overhang": np.sqrt(np.minimum(cover.overhang / sizes, 1)),
            "exclusive": cover.exclusive / np.maximum(cover.inside, 1),
            "hidden": 1 - (cover.inside + cover.uncovered) / counted,
            "share of clump": 1 / company,
            "piece overlap": piece.overlap,
            "in piece": piece.shared / sizes,
            "of piece": piece.shared / np.maximum(self.piece_sizes[piece.row], 1),
            "piece doubt": doubt[piece.row],
            "piece alone": pieces.alone[piece.row],
            "age": np.log1p(np.minimum(cells.age, NEVER)),
            "since alone": np.log1p(np.minimum(cells.since_alone, NEVER)),
            "since whole": np.log1p(np.minimum(cells.since_whole, NEVER)),
            "support": cells.support,
            "sightings": np.log1p(np.minimum(cells.sightings, NEVER)),
            "growth": np.arcsinh(5 * (log_sizes(cells.shapes) - cells.usual_size)),
            "usual misfit": np.sqrt(np.minimum(cells.usual_misfit, 1)),
            "surprise of place": np.log1p(cells.surprise[:, 0]),
            "surprise of form": np.log1p(cells.surprise[:, 1]),
        }
