"""Carry a change of an image's objects to everything of theirs that is open in ImageJ."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.commands.contract import Request
from demarcate.commands.correct import Correction
from demarcate.commands.measure import of_overlay
from demarcate.commands.measured import stored_options
from demarcate.commands.overlaid import ObjectRoi, outlines_of
from demarcate.commands.picking import is_planar
from demarcate.core.errors import InputError
from demarcate.core.progress import listening
from demarcate.imagej import outputs as out
from demarcate.imagej import results
from demarcate.imagej.window import Window
from demarcate.io.rois import same_shape
from demarcate.options.measuring import Measures

_OF_THE_SPLIT = ("channel", "clump", "k", "confidence")
"""Columns that measuring anew could only make less exact."""


class Following:
    """Each `in_` method that returns something says whether there was such a result to change."""

    def __init__(self, window: Window, request: Request, correction: Correction) -> None:
        self.window, self.host, self.correction = window, window.host, correction
        self.image = correction.backdrop
        self.request = replace(request, image=self.image)
        self.removed = outlines_of(correction.removed, self.image)
        self.added = outlines_of(correction.added, self.image)

    def everywhere(self) -> None:
        self.in_overlay()
        self.in_labels()
        self.in_cut_mask()
        self.in_results()
        self.in_manager()

    def in_overlay(self) -> None:
        gone = set(map(id, self.correction.removed))
        removed = [index for index, roi in enumerate(self.window.overlay) if id(roi) in gone]
        self.window.edit_overlay(removed, self.correction.added)

    def in_labels(self) -> bool:
        if (labels := self._linked(out.LABELS)) is None:
            return False
        fields: list[Any] = []
        for outline, value in [*((o, 0) for o in self.removed), *((o, o.id) for o in self.added)]:
            plane = self._plane(labels, outline.t, outline.z, outline.c or 0)
            fields += [plane, value, outline.roi.tobytes()]
        self.host.call("paint", labels.handle, *fields)
        return True

    def in_cut_mask(self) -> None:
        """A gap is taken from the larger neighbour, so whole planes or volumes are cut anew."""
        if (mask := self._linked(out.CUT_MASK)) is None or mask.number("bits") != 8:
            return
        from demarcate.objects.cuts import cut_mask

        for t, z, c in self._changed_fields():
            labels = self.correction.labels.frame(t)[:, c]
            planes = cut_mask(labels.astype(np.int32) if z is None else labels[z].astype(np.int32))
            for depth, plane in enumerate(planes.reshape(-1, *labels.shape[1:]), z or 0):
                pixels = (plane * np.uint8(255)).tobytes()
                self.host.call("set_plane", mask.handle, self._plane(mask, t, depth, c), pixels)

    def in_results(self) -> bool:
        stale = out.rows_of(self.window, self.removed)
        if stale is None:
            return False
        label = self.window.properties[results.LABEL]
        results.edit(self.host, stale, label, self.correction.added_table())
        # The intensities that were measured may have been closed since.
        with suppress(InputError), listening(None):
            self._measure_neighbours(label)
        return True

    def _measure_neighbours(self, label: str) -> None:
        """Their rings, spots and distances change too. Their rows stay where they are."""
        options, changed = stored_options(self.image), [*self.removed, *self.added]
        if options.measures() == Measures() or any("frame" in o.properties for o in changed):
            return
        planes = {(t, z) for t, z, _ in self._changed_fields()}
        outcome = of_overlay(self.request, options, None if options.spots else planes)
        table = outcome.table().drop(columns=list(_OF_THE_SPLIT), errors="ignore")
        results.update(self.host, label, table, out.ROW_KEYS)
        if "spots" in outcome.tables:
            results.show(self.host, f"{self.window.name}-spots", label, outcome.tables["spots"]())

    def in_manager(self) -> bool:
        entries = self.host.manager()
        listed: dict[tuple[Any, ...], list[ObjectRoi]] = {}
        for entry in outlines_of(entries, self.image):
            listed.setdefault((entry.key, entry.z), []).append(entry)

        def copies(outlines: list[ObjectRoi]) -> set[int]:
            return {
                id(entry.roi)
                for outline in outlines
                for entry in listed.get((outline.key, outline.z), [])
                if same_shape(entry.roi, outline.roi)
            }

        if not listed or not copies(outlines_of(self.window.overlay, self.image)):
            return False
        stale = copies(self.removed)
        indices = [index for index, roi in enumerate(entries) if id(roi) in stale]
        self.host.edit_manager(indices, [outline.roi for outline in self.added])
        return True

    def _changed_fields(self) -> set[tuple[int, int | None, int]]:
        """Frame, slice and channel. A volume has no slice."""
        changed = [*self.removed, *self.added]
        planar = is_planar(outlines_of(self.image.overlay, self.image) or changed, self.image)
        return {(o.t, o.z if planar else None, o.c or 0) for o in changed}

    def _linked(self, link: str) -> Window | None:
        """Such an image, if it still lies on this one. Tracking may turn slices into frames."""
        if (other := self.window.linked(link)) is None:
            return None
        (t, z, *plane), (frames, slices, *same) = other.size, self.window.size
        return other if t * z == frames * slices and plane == same else None

    def _plane(self, other: Window, t: int, z: int, c: int) -> int:
        return (t * self.window.number("slices") + z) * other.number("channels") + c + 1
