"""Carry each cell's ellipse from frame to frame, forwards and backwards in time.

In every frame the carried cells are compared with a prior hypothesis: at first the frame's own
pieces, later the result of the sweep before. Where the two differ, a network chooses.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from demarcate.core.progress import steps
from demarcate.objects.frames import FrameStore
from demarcate.tracking.cells import NEVER, Cells, log_sizes
from demarcate.tracking.detections import forms
from demarcate.tracking.hypotheses import Frame, Hypotheses
from demarcate.tracking.motion import Motion, mutual_nearest
from demarcate.tracking.overlap import ClumpFitter
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.scorer import Scorer, shipped

Classifier = Callable[[Hypotheses], np.ndarray]
"""How likely each ambiguous cell is to be a true one."""

_SWEEPS = ("forwards", "backwards", "forwards again")
_STIFF, _LOOSE = 0.5, 0.12
"""How firmly a fit holds the radii of a cell that has been seen whole, and of one that has not."""
_ALIKE = 0.3
"""The largest logarithmic change of size at which a prior cell hints at a carried one's place."""
_PULL = 0.6
"""The share of the way by which such a hint moves the start of the fit."""
_FORM = 0.7
"""How much a difference of form counts, beside one of place, in finding the hints."""
_LEAST_OWN, _MOST_OVERHANG = 0.08, 0.3
"""A cell is gone if less of it is its own, or more of it lies on the background."""
_SAME = 0.7
"""The intersection over union from which two cells are one. Half of a cell must not reach it."""
_LEAST_AGE = 3
"""A cell that two sweeps carried for fewer steps was seen in a frame or two: it is a false cut."""
_MEMORY = 8
"""Frames over which running means are taken."""


def by_network(hypotheses: Hypotheses, scorer: Scorer | None = None) -> np.ndarray:
    """The classifier that ships, or one with other weights."""
    return expit((scorer or shipped("cells"))(hypotheses.features()))


def _first_estimate(frame: Frame) -> Cells:
    """The frame's own pieces as cells."""
    pieces = frame.pieces
    cells = Cells.new(pieces.found.ellipses(np.arange(len(pieces))), pieces.clump)
    hidden = np.flatnonzero(~pieces.alone | pieces.found.cut)
    cells.centres[hidden], cells.shapes[hidden] = frame.field.fit(
        pieces.found.ellipses(hidden), pieces.clump[hidden], np.zeros(len(hidden))
    )
    cells.usual_size = log_sizes(cells.shapes)
    _mark_isolated(cells, pieces)
    return cells


def _alone(cells: Cells, pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are a clump of their own, and which of those are clear of the border too."""
    alone = np.bincount(cells.clump)[cells.clump] == 1
    return alone, alone & ~np.isin(cells.clump, pieces.clump[pieces.found.cut])


def _mark_isolated(cells: Cells, pieces: Pieces) -> None:
    alone, whole = _alone(cells, pieces)
    cells.since_alone[alone], cells.since_whole[whole] = 0, 0


def _carry(past: Cells, drift: np.ndarray, frame: Frame, prior: Cells, motion: Motion) -> Cells:
    """Fit the last frame's cells to this one, and drop those for which it has no room."""
    cells = past[np.arange(len(past))]
    cells.centres += drift + motion.persistence * past.velocity
    cells.last_size = log_sizes(past.shapes)
    expected = cells.centres.copy()
    placed = _start(cells, frame, prior, motion)
    fitted = _fit(cells, np.setdiff1d(np.flatnonzero(cells.clump), placed), frame.field)

    cells.velocity = cells.centres - past.centres - drift
    cells.innovation[:, 0] = np.linalg.norm(cells.centres - expected, axis=1) / motion.step
    change = np.linalg.norm(forms(cells.shapes) - forms(past.shapes), axis=1)
    cells.innovation[:, 1] = 10 * change / motion.radius
    for counter in (cells.age, cells.since_alone, cells.since_whole):
        counter += 1
    return cells[np.union1d(placed, fitted)]


def _start(cells: Cells, frame: Frame, prior: Cells, motion: Motion) -> np.ndarray:
    """Give each cell its clump, or 0, and its start. Return those that need no fit."""
    rows, columns = mutual_nearest(
        np.hstack([cells.centres, _FORM * forms(cells.shapes)]),
        np.hstack([prior.centres, _FORM * forms(prior.shapes)]),
        motion.reach(),
    )
    alike = np.abs(log_sizes(prior.shapes[columns]) - log_sizes(cells.shapes[rows])) < _ALIKE
    cells.centres[rows[alike]] += _PULL * (prior.centres[columns] - cells.centres[rows])[alike]
    cells.clump = frame.field.homes(cells.ellipses)
    trusted = alike | (cells.clump[rows] == 0)
    cells.clump[rows[trusted]] = prior.clump[columns[trusted]]

    jumped, landed = _jumps(cells, rows[alike], prior, columns[alike], frame.pieces, motion)
    cells.clump[jumped] = prior.clump[landed]
    rows, columns = np.append(rows, jumped), np.append(columns, landed)

    free = _alone(cells, frame.pieces)[1][rows] & _alone(prior, frame.pieces)[1][columns]
    free &= cells.clump[rows] == prior.clump[columns]
    rows, columns = rows[free], columns[free]
    cells.centres[rows], cells.shapes[rows] = prior.centres[columns], prior.shapes[columns]
    return rows


def _jumps(
    cells: Cells, found: np.ndarray, prior: Cells, taken: np.ndarray, pieces: Pieces, motion: Motion
) -> tuple[np.ndarray, np.ndarray]:
    """Pair cells that lately stood alone and were not `found` with lone ones that nothing explains.

    Left where it was expected, a cell that has jumped would be fitted into a neighbour.
    """
    lost = np.setdiff1d(np.flatnonzero(cells.since_alone <= 2), found)
    new = np.flatnonzero(_alone(prior, pieces)[1])
    new = new[~np.isin(prior.clump[new], cells.clump) & ~np.isin(new, taken)]
    if not len(lost) or not len(new):
        return lost[:0], new[:0]
    rows, columns = mutual_nearest(cells.centres[lost], prior.centres[new], 2 * motion.reach())
    lost, new = lost[rows], new[columns]
    alike = np.abs(log_sizes(prior.shapes[new]) - log_sizes(cells.shapes[lost])) < _ALIKE
    return lost[alike], new[alike]


def _fit(cells: Cells, rows: np.ndarray, field: ClumpFitter) -> np.ndarray:
    """Fit some of the cells in place, and return those that found foreground of their own."""
    pending = rows
    for _ in range(2):
        some = cells[pending]
        stiffness = np.where(some.since_whole < NEVER, _STIFF, _LOOSE)
        ellipses = field.fit(some.ellipses, some.clump, stiffness)
        cover = field.cover(ellipses, some.clump)
        weak = cover.exclusive + cover.uncovered <= _LEAST_OWN * cover.inside
        weak |= cover.overhang > _MOST_OVERHANG * cover.inside + 1
        # A clump that lost a cell is fitted anew without it, once.
        again = np.isin(some.clump, some.clump[weak]) & ~weak
        cells.centres[pending], cells.shapes[pending] = ellipses
        rows, pending = np.setdiff1d(rows, pending[weak]), pending[again]
    return rows


def _choose(hypotheses: Hypotheses, classify: Classifier, rejected: np.ndarray | bool) -> Cells:
    """The chosen cells, each with the better history of itself and its counterpart."""
    kept = hypotheses.chosen(classify(hypotheses), rejected)
    cells, others = hypotheses.cells[kept], hypotheses.cells[hypotheses.counterpart.row[kept]]
    overlap, carried = hypotheses.counterpart.overlap[kept], hypotheses.carried[kept]
    cells.velocity[~carried] = (others.velocity * (overlap[:, None] > 0.5))[~carried]
    same = overlap > _SAME
    older = same & (others.age > cells.age)
    for name in ("age", "support", "detections", "usual_size", "usual_misfit"):
        getattr(cells, name)[older] = getattr(others, name)[older]
    cells.since_alone[same] = np.minimum(cells.since_alone, others.since_alone)[same]
    cells.since_whole[same] = np.minimum(cells.since_whole, others.since_whole)[same]

    rate = 1 / np.minimum(cells.age + 1, _MEMORY)
    detected = hypotheses.piece.overlap[kept] > _SAME
    cells.detections += detected
    cells.support += rate * (detected - cells.support)
    cells.usual_size += rate * (log_sizes(cells.shapes) - cells.usual_size)
    cells.usual_misfit += rate * (hypotheses.misfit[kept] - cells.usual_misfit)
    _mark_isolated(cells, hypotheses.frame.pieces)
    return cells


def follow(
    store: FrameStore,
    frames: Sequence[Pieces],
    spacing: Sequence[float],
    motion: Motion,
    classify: Classifier = by_network,
) -> dict[int, Cells]:
    """The cells of each frame that is not empty."""
    times = [t for t, pieces in enumerate(frames) if len(pieces)]
    estimates: dict[int, Cells] = {}
    for sweep in _SWEEPS:
        last = None
        for t in steps(times, f"Following cells {sweep}", len(times)):
            labels = store[t]
            field = ClumpFitter(frames[t].clump_image(labels), spacing, motion.radius)
            frame = Frame(t, frames[t], field, labels[field.grid])
            prior = estimates[t] if t in estimates else _first_estimate(frame)
            if last is None:
                prior.velocity *= -1
                estimates[t] = prior
            else:
                drift = motion.offsets[t] - motion.offsets[last]
                carried = _carry(estimates[last], drift, frame, prior, motion)
                hypotheses = Hypotheses(frame, carried, prior, motion)
                # Only the last sweep's priors know both their past and their future.
                rejected = sweep == _SWEEPS[-1] and hypotheses.false_cuts(
                    min(_LEAST_AGE, times[-1] - t)
                )
                estimates[t] = _choose(hypotheses, classify, rejected)
            last = t
        times.reverse()
    return estimates
