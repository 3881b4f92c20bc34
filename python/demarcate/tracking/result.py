"""The result of tracking. The labels stay on disk until they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration
from demarcate.core.progress import steps
from demarcate.measuring.pipeline import Rows, measure_box
from demarcate.measuring.scene import Context, InMemory
from demarcate.measuring.totals import Measured, gather
from demarcate.tracking.edits import DOUBTFUL_BELOW, Action, Editor, TrackEdit, inner_pixel
from demarcate.tracking.lineage import Lineage, Links
from demarcate.tracking.store import FrameStore
from demarcate.tracking.tables import track_table, with_steps


@dataclass(eq=False)
class Linked:
    """What the tracker found, before any edit."""

    store: FrameStore
    """Each frame's objects, numbered within the frame."""
    links: Links
    clumps: Sequence[np.ndarray]
    """For each frame, the clump of each object."""
    calibration: Calibration
    notes: tuple[str, ...] = ()
    quality: float | None = None
    """For a raw movie, the mean of what the segmentation expects of each frame."""
    measurements: list[tuple[Context, Rows]] | None = None
    """Of each frame's objects. With intensities they are made at once, since those may change."""

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.calibration.spacing(len(self.store.shape))

    def measure(
        self,
        intensities: Callable[[int], np.ndarray | None] = lambda t: None,
        settings: Callable[[int], dict[str, Any]] = lambda t: {},
    ) -> list[tuple[Context, Rows]]:
        """`settings` gives a frame's further fields of `Context`."""
        if self.measurements is None:
            measured = []
            for t, clump in steps(enumerate(self.clumps), "Measuring", len(self.clumps)):
                image = intensities(t)
                read = None if image is None else InMemory(image)
                context = Context(self.store.shape, self.spacing, read, **settings(t))
                objects, spots, _ = measure_box(self.store[t], context)
                objects["k"] = np.bincount(clump)[clump]
                measured.append((replace(context, read=None), Rows(objects, spots)))
            self.measurements = measured
        return self.measurements


class _Edited(NamedTuple):
    editor: Editor
    skipped: int
    """The edits whose objects are no longer there."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Cells numbered from 1 in the order in which they appear. Frames count from 0.

    An edit returns new tracks, in which the cells that it did not touch keep their IDs. It raises
    `InputError` if it names a track or a frame that is not there.
    """

    found: Linked
    edits: tuple[TrackEdit, ...] = ()
    """Pass them to `demarcate.track` to have them made again."""
    min_frames: int = 1

    def __len__(self) -> int:
        return len(np.unique(self._ids[self._ids > 0]))

    def __repr__(self) -> str:
        return f"<Tracks of {len(self)} cells in {self.shape[0]} frames>"

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `labels`."""
        return len(self.found.clumps), *self.found.store.shape

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.found.spacing

    @property
    def calibration(self) -> Calibration:
        return self.found.calibration

    @property
    def interval(self) -> float:
        """The time between frames; 1 where it is unknown, and times are in frames."""
        return self.calibration.interval or 1.0

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about this result."""
        skipped = self._edited.skipped
        note = f"{skipped} edit(s) of tracks no longer fit the cells found, and were left out."
        return (*self.found.notes, *[note] * (skipped > 0))

    @cached_property
    def lineage(self) -> Lineage:
        return self._edited.editor.links.lineage(self._ids)

    @property
    def parents(self) -> dict[int, int]:
        """The mother of each cell that was born in the movie."""
        return self.lineage.parents

    def frame(self, t: int, lineage: Lineage | None = None) -> np.ndarray:
        """The labels of one frame, without loading the others; or those of another `lineage`."""
        t = range(self.shape[0])[t]
        ids = (lineage or self.lineage).tracks[t]
        return np.append(0, ids).astype(np.int32)[self.found.store[t]]

    @cached_property
    def labels(self) -> np.ndarray:
        """The whole label movie as int32: a cell keeps its label, and 0 is background."""
        labels = np.empty(self.shape, np.int32)
        for t in range(len(labels)):
            labels[t] = self.frame(t)
        return labels

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each cell in each frame. `parent` is 0 for a cell with no known mother."""
        return with_steps(self.measured.objects, self.interval)

    @cached_property
    def measured(self) -> Measured:
        """The cells' measurements, with the tables of spots and regions and the movie's totals."""
        links, ids, parts = self._edited.editor.links, self._ids, []
        confidence = np.where(ids[links.previous] > 0, links.confidence, np.nan)
        for t, (context, (table, spots, _)) in enumerate(self.found.measure()):
            own = slice(links.starts[t], links.starts[t] + len(table))
            table = table.assign(id=ids[own], link_confidence=confidence[own])
            table.insert(1, "frame", t)
            table.insert(
                2, "parent", np.array([self.parents.get(i, 0) for i in ids[own].tolist()], int)
            )
            if spots is not None:
                spots = spots.assign(parent=ids[own][spots["parent"] - 1], frame=t).query(
                    "parent > 0"
                )
            parts.append((context, Rows(table[ids[own] > 0].sort_values("id"), spots)))
        return gather(parts, self.calibration.unit)

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """One row for each cell: its family, its fate, and how it moved."""
        return track_table(self.table, self.shape[0] - 1, self.interval)

    @property
    def doubtful(self) -> pd.DataFrame:
        """The rows of `table` whose link from the frame before is worth a look, worst first."""
        rows = self.table[self.table["link_confidence"] < DOUBTFUL_BELOW]
        return rows.sort_values("link_confidence", kind="stable")

    def link(self, earlier: int, later: int, frame: int | None = None) -> Self:
        """Let track `later`, from its start or from `frame`, go on from track `earlier`.

        What followed `earlier` there becomes a track of its own.
        """
        return self._edit("link", [earlier, later], frame)

    def unlink(self, cell: int, frame: int | None = None) -> Self:
        """Begin a new track in `frame` or, without one, part `cell` from her mother."""
        return self._edit("unlink", [cell], frame)

    def set_parent(self, cell: int, parent: int, frame: int | None = None) -> Self:
        """Make `cell`, from its start or from `frame`, a daughter of `parent`.

        If the mother's track goes on, the rest of it becomes the other daughter.
        """
        return self._edit("parent", [parent, cell], frame)

    def delete(self, cell: int) -> Self:
        """Remove a track from every frame."""
        return self._edit("delete-track", [cell], None)

    def undo(self) -> Self:
        """Take back the last edit."""
        if not self.edits:
            raise InputError("There is no edit to undo.")
        return replace(self, edits=self.edits[:-1])

    def _edit(self, action: Action, cells: list[int], frame: int | None) -> Self:
        current = self._edited.editor
        editor = Editor(current.links, current.ids)
        editor.highest = current.highest
        rows, objects = editor.choose(action, cells, frame), []
        for row, t in zip(rows, editor.time[rows].tolist(), strict=True):
            pixels = np.argwhere(self.found.store[t] == row - editor.links.starts[t] + 1)
            objects.append((t, *inner_pixel(pixels)))
        editor.apply(action, rows)
        edited = replace(
            self, edits=(*self.edits, TrackEdit(action=action, objects=tuple(objects)))
        )
        vars(edited)["_edited"] = _Edited(editor, self._edited.skipped)  # spares making all again
        return edited

    @cached_property
    def _edited(self) -> _Edited:
        editor, skipped = Editor(self.found.links, self.found.links.numbered()), 0
        for edit in self.edits:
            rows = [self._row_at(*place) for place in edit.objects]
            there = [row for row in rows if row is not None and editor.ids[row]]
            try:
                if not there or (there != rows and edit.action != "delete-track"):
                    raise InputError("The object is gone.")
                editor.apply(edit.action, there)
            except InputError:
                skipped += 1
        return _Edited(editor, skipped)

    def _row_at(self, t: int, *pixel: int) -> int | None:
        if len(pixel) != len(self.shape) - 1 or np.greater_equal((t, *pixel), self.shape).any():
            return None
        label = int(self.found.store[t][pixel])
        return int(self.found.links.starts[t]) + label - 1 if label else None

    @cached_property
    def _ids(self) -> np.ndarray:
        """Each object's track, or 0 if that is deleted or too short."""
        ids = self._edited.editor.ids
        return ids * (np.bincount(ids)[ids] >= self.min_frames)
