"""Let the neighbouring frames revise how each frame was split.

Every cell is carried from frame to frame as an ellipse. Where several land on one piece, and
between them explain its shape, the piece is divided among them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.core.fields import with_margin
from demarcate.core.progress import steps
from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.ellipses import Ellipses, unit_ball
from demarcate.splitting.regions import completed
from demarcate.tracking.detections import FrameStore, Motion, Pieces, detect

_SWEEPS = (("forwards", 1.65), ("backwards", 1.0), ("forwards again", 1.65))
"""Each with the most misfit that several ellipses may leave, over that of a single one.

Cells do not fuse, but they do divide, so a piece that two cells come from may be their mother.
"""
_NOISE = 0.005
"""The misfit that pixels alone cause, as a share of the piece."""
_LEAST_EXCLUSIVE = 0.22
"""A cell is gone if less of its ellipse covers the piece alone."""
_SWOLLEN = 1.15
"""A piece holds several cells only if it is larger by this factor than the largest of them."""
_GUESSED = 0.5
"""The confidence in a piece that only other frames show."""
_ALONE, _UNSEEN = 30, -0.25
"""A frame adds 1 to the evidence for a cell, or these if it shows it alone, or not at all."""
_GROWTH = 1.3
"""A piece that is larger by this factor than the cell before it is more than that cell."""
_BRIEF = 2
"""A cut that lasts for no more frames is a false one."""
_PERSISTENCE = 0.5
"""The share of its last move that a cell is expected to repeat."""
_ROUNDS, _MOST_POINTS = 6, 2000
_STIFFNESS = 0.35
"""From 0 to 1: how firmly a fit holds an ellipse's radii."""
_OVERSHOOT = 1.5
"""The visible outline pulls a centre only part of the way, so each move is lengthened."""
_FEWEST_CONTACTS = 20
_ROD = 2.5
"""Length over width."""


class _Cells(NamedTuple):
    """A row for each piece of a frame. The ellipses include the parts that are hidden."""

    centres: np.ndarray
    shapes: np.ndarray
    velocity: np.ndarray
    evidence: np.ndarray
    """A cell is carried into a frame that does not show it for as long as this is above 0."""


def fit_overlapping(points: np.ndarray, owned: np.ndarray, start: Ellipses) -> Ellipses:
    """Fit ellipses that may overlap to the `points` of a clump, and cover those that are `owned`.

    Each takes the moments of the points within it, shared or not, and of the owned ones to which
    it is nearest. So its visible outline moves it, and its hidden part keeps its shape.
    """
    (centres, shapes), d = start, points.shape[1]
    first = np.linalg.eigvalsh(shapes)
    for _ in range(_ROUNDS):
        reach = squared_radii(points, Ellipses(centres, shapes))
        members = (reach <= 1) | (owned & (reach == reach.min(axis=0)))
        shares = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
        offsets = points - centres[:, None]
        shifts = np.einsum("kn,knd->kd", shares, offsets)
        offsets -= shifts[:, None]
        values, vectors = np.linalg.eigh((offsets * shares[..., None]).swapaxes(1, 2) @ offsets)
        values = first * np.maximum((d + 2) * values / first, 0.01) ** (1 - _STIFFNESS)
        centres = centres + _OVERSHOOT * shifts
        shapes = (vectors * values[:, None]) @ vectors.swapaxes(1, 2)
    return Ellipses(centres, shapes)


def squared_radii(points: np.ndarray, ellipses: Ellipses) -> np.ndarray:
    """(ellipses, points): 0 at an ellipse's centre, and 1 on its outline."""
    offsets = points - ellipses.centres[:, None]
    return np.einsum("knd,knd->kn", offsets @ np.linalg.inv(ellipses.shapes), offsets)


def _sizes(shapes: np.ndarray) -> np.ndarray:
    return unit_ball(shapes.shape[-1]) * np.sqrt(np.linalg.det(shapes))


def already_parted(store: FrameStore, frames: Sequence[Pieces]) -> bool:
    """Whether most pieces that lie side by side are parted by a line of background.

    Such masks were drawn or cut cell by cell, and a clump in them is no place to look for the
    cells of other frames: that would cut a mother into her daughters.
    """
    parted = joined = 0
    for t in range(0, len(frames), len(frames) // 8 + 1):
        labels, clump, pairs = store[t], frames[t].clump, []
        for lines in (labels, labels.swapaxes(-2, -1)):
            a, b = lines[..., :-2], lines[..., 2:]
            meet = (a != b) & (a > 0) & (b > 0)
            pairs.append(np.sort([a[meet], b[meet]], axis=0))
        first, second = clump[np.unique(np.hstack(pairs), axis=1) - 1]
        parted += int((first != second).sum())
        joined += int((first == second).sum())
    return parted > joined + _FEWEST_CONTACTS


def are_rods(frames: Sequence[Pieces]) -> bool:
    """Rods grow and divide end to end, and the ellipses of other frames would cut them up."""
    squares = np.linalg.eigvalsh(np.concatenate([pieces.found.shapes for pieces in frames]))
    return bool(np.median(squares[:, -1] / squares[:, -2]) > _ROD**2)


class Follower:
    """Changes the stored labels, and the list of their pieces, in place."""

    def __init__(
        self, store: FrameStore, frames: list[Pieces], spacing: Sequence[float], motion: Motion
    ) -> None:
        self.store, self.frames, self.spacing, self.offsets = store, frames, spacing, motion.offsets

    def follow(self) -> None:
        times = [t for t, pieces in enumerate(self.frames) if len(pieces)]
        for number, (name, tolerance) in enumerate(_SWEEPS):
            last, *rest = times[:: -1 if number % 2 else 1]
            cells = self._unlinked(last)
            for t in steps(rest, f"Following cells {name}", len(rest)):
                drifted = cells.centres + self.offsets[t] - self.offsets[last]
                cells, last = self._carry(cells._replace(centres=drifted), t, tolerance), t
        for i in range(1, len(times) - 1):
            self._join_brief_cuts(times[i - 1], times[i], times[i + 1 : i + 1 + _BRIEF])

    def _unlinked(self, t: int) -> _Cells:
        """The frame's pieces as cells without a past."""
        found, evidence = self.frames[t].found, np.where(self.frames[t].alone, _ALONE, 1.0)
        return _Cells(found.centres.copy(), found.shapes.copy(), 0 * found.centres, evidence)

    def _hosts(self, labels: np.ndarray, ellipses: Ellipses) -> np.ndarray:
        """The label that most of a few points around each ellipse's centre lie on, or 0."""
        d = labels.ndim
        around = np.vstack([np.zeros(d), np.eye(d) / 2, -np.eye(d) / 2])
        points = ellipses.centres[:, None] + around @ np.linalg.cholesky(ellipses.shapes).swapaxes(
            1, 2
        )
        pixels = np.rint(points / self.spacing).astype(int).clip(0, np.array(labels.shape) - 1)
        found = labels[tuple(np.moveaxis(pixels, -1, 0))]
        votes = (found[:, None] == found[..., None]).sum(axis=2) * (found > 0)
        return found[np.arange(len(found)), votes.argmax(axis=1)]

    def _carry(self, past: _Cells, t: int, tolerance: float) -> _Cells:
        """Divide the pieces on which several cells land, and hand on each cell's history."""
        labels, pieces = self.store[t], self.frames[t]
        centres, shapes = past.centres + _PERSISTENCE * past.velocity, past.shapes.copy()
        hosts, fitted = self._hosts(labels, Ellipses(centres, shapes)), np.zeros(len(shapes), bool)
        origins, believed = np.arange(len(pieces)), past.evidence > 0
        shared = (np.bincount(hosts[believed], minlength=len(pieces) + 1)[1:] > 1) & ~pieces.pinned
        boxes = ndimage.find_objects(labels) if shared.any() else []
        for piece in np.flatnonzero(shared).tolist():
            rows = np.flatnonzero((hosts == piece + 1) & believed)
            box = with_margin(boxes[piece], np.array(labels[boxes[piece]].shape) // 2)
            clump = np.append(0, pieces.clump[origins])[labels[box]] == pieces.clump[piece]
            inside = labels[box] == piece + 1
            points = (np.argwhere(clump) + [side.start for side in box]) * self.spacing
            several, one = Ellipses(centres[rows], shapes[rows]), pieces.found.ellipses([piece])
            if cells := self._explain(points, inside[clump], several, one, tolerance):
                claims = np.zeros(inside.shape, np.int32)
                claims[inside] = squared_radii(points[inside[clump]], cells).argmin(axis=0) + 1
                hosts[rows[1:]] = len(origins) + np.arange(1, len(rows))
                labels[box][inside] = hosts[rows][completed(claims, inside, len(rows))[inside] - 1]
                (centres[rows], shapes[rows]), fitted[rows] = cells, True
                origins = np.append(origins, [piece] * (len(rows) - 1))
        new = hosts[fitted] - 1
        if len(new):
            self._replace(t, labels, origins, new)

        now, pieces = self._unlinked(t), self.frames[t]
        now.centres[new], now.shapes[new] = centres[fitted], shapes[fitted]
        before = np.flatnonzero((hosts > 0) & (np.bincount(hosts)[hosts] == 1))
        after = hosts[before] - 1
        now.velocity[after] = now.centres[after] - past.centres[before]
        now.evidence[after[pieces.confidence[after] <= _GUESSED]] = _UNSEEN
        now.evidence[after] += past.evidence[before]
        # Others may hide a part of a cell that touches them, so it keeps its size.
        ratio = _sizes(past.shapes[before]) / _sizes(now.shapes[after])
        ratio[pieces.alone[after] | ((ratio < 1 / _GROWTH) & ~fitted[before])] = 1
        now.shapes[after] *= ratio[:, None, None] ** (2 / labels.ndim)
        return now

    def _explain(
        self,
        points: np.ndarray,
        owned: np.ndarray,
        several: Ellipses,
        one: Ellipses,
        tolerance: float,
    ) -> Ellipses | None:
        """The fit of `several` to a piece, unless it is `one` cell after all."""
        size, sizes = owned.sum() * np.prod(self.spacing), _sizes(several.shapes)
        some = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
        if _sizes(one.shapes) < _SWOLLEN * sizes.max() or not owned[some].any():
            return None
        points, owned, misfits = points[some], owned[some], []
        each = size / owned.sum()
        for start in (one, several):
            fitted = fit_overlapping(points, owned, start)
            covers = squared_radii(points, fitted) <= 1
            overhang = np.maximum(_sizes(fitted.shapes) - each * covers.sum(axis=1), 0).sum()
            misfits.append((each * np.sum(owned & ~covers.any(axis=0)) + overhang) / size + _NOISE)
        exclusive = each * np.sum(covers & owned & (covers.sum(axis=0) == 1), axis=1)
        present = (exclusive > _LEAST_EXCLUSIVE * sizes).all()
        return fitted if present and misfits[1] < tolerance * misfits[0] else None

    def _join_brief_cuts(self, before: int, t: int, after: Sequence[int]) -> None:
        """Make one of the pieces that are one cell in the frame before, and soon after again."""
        pieces = self.frames[t]
        rows = np.flatnonzero(~pieces.alone)
        centres, shapes = pieces.found.ellipses(rows)
        centres -= self.offsets[t]
        sources, *later = (
            self._hosts(self.store[s], Ellipses(centres + self.offsets[s], shapes))
            for s in (before, *after)
        )
        labels, leaders = self.store[t], np.arange(len(pieces))
        for source in np.flatnonzero(np.bincount(sources, minlength=1)[1:] > 1):
            group = sources == source + 1
            rejoined = any(hosts[group].min() == hosts[group].max() > 0 for hosts in later)
            growth = pieces.found.sizes[rows[group]].sum() / self.frames[before].found.sizes[source]
            if rejoined and growth < _GROWTH:
                leaders[rows[group]] = rows[group][0]
        if (leaders == np.arange(len(pieces))).all():
            return
        # Only pieces that touch can be one cell.
        parts = find_clumps(np.append(0, leaders + 1)[labels])
        firsts = parts.firsts_in(labels) - 1
        whole = np.bincount(leaders[firsts], minlength=len(pieces))[leaders] == 1
        leaders = np.where(whole, leaders, np.arange(len(pieces)))
        origins, numbers = np.unique(leaders, return_inverse=True)
        joined = np.flatnonzero(np.bincount(numbers) > 1)
        self._replace(t, np.append(0, numbers + 1)[labels], origins, joined)

    def _replace(self, t: int, labels: np.ndarray, origins: np.ndarray, new: np.ndarray) -> None:
        """Piece `i` of `labels` comes from the old piece `origins[i]`. The `new` ones differ."""
        old, found = self.frames[t], detect(labels, len(origins), self.spacing)
        self.store[t] = labels
        self.frames[t] = Pieces(
            found, old.clump[origins], old.confidence[origins], old.pinned[origins]
        )
        self.frames[t].confidence[new] = _GUESSED
