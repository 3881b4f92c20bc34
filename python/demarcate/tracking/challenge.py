"""Tracks as the Cell Tracking Challenge defines them: without gaps."""

from typing import NamedTuple

import numpy as np

from demarcate.objects.links import Lineage


class Unbroken(NamedTuple):
    """A cell that returns after a gap gets a new label, whose parent is its earlier one."""

    lineage: Lineage
    rows: np.ndarray
    """(n, 4): label, first frame, last frame and parent or 0."""


def break_at_gaps(lineage: Lineage) -> Unbroken:
    """Every cell keeps its label up to its first gap; later stretches are numbered after all."""
    highest = max(int(cells.max(initial=0)) for cells in lineage.tracks)
    latest: dict[int, int] = {}
    rows: dict[int, list[int]] = {}
    tracks = []
    for t, cells in enumerate(lineage.tracks):
        for cell in cells[cells > 0].tolist():
            if cell not in latest:
                rows[cell] = [cell, t, t, latest.get(lineage.parents.get(cell, 0), 0)]
                latest[cell] = cell
            elif rows[latest[cell]][2] < t - 1:
                highest += 1
                rows[highest] = [highest, t, t, latest[cell]]
                latest[cell] = highest
            rows[latest[cell]][2] = t
        tracks.append(np.array([latest.get(cell, 0) for cell in cells.tolist()], int))
    parents = {label: parent for label, *_, parent in rows.values() if parent}
    return Unbroken(Lineage(tracks, parents), np.array(sorted(rows.values()), int).reshape(-1, 4))
