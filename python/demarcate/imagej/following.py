"""Carry a change of an image's objects to everything of theirs that is open in ImageJ."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.progress import listening
from demarcate.geometry.cuts import cut_mask
from demarcate.geometry.moments import as_volume
from demarcate.imagej import outputs as out
from demarcate.imagej import results
from demarcate.imagej.window import Window, send
from demarcate.io.outlines import is_object, roi_properties, stroke
from demarcate.io.rois import place_of, same_shape
from demarcate.measuring.tables import measured
from demarcate.objects.measures import Measures
from demarcate.objects.overlay import drawing_of, properties_of
from demarcate.objects.store import Cell, Edit, Objects
from demarcate.views import outcome_of
from demarcate.views.objects import MEASURED_DRAWINGS, type_colours
from demarcate.views.outcome import Outcome

_OF_THE_SPLIT = ("channel", "clump", "k", "confidence", "link_confidence")
"""Columns that the overlay could only make less exact."""


class Following:
    """Each `in_` method that returns something says whether there was such a result to change."""

    def __init__(self, window: Window, objects: Objects, change: Edit) -> None:
        self.window, self.host, self.objects, self.change = window, window.host, objects, change
        self.fields = {cell.field for cell in (*change.removed, *change.added)}
        drawing, ellipses = drawing_of(objects), bool(objects.shown.get("ellipses"))
        self.drawn = [replace(cell, rois=drawing.cell(cell, ellipses)) for cell in change.added]

    @cached_property
    def whole(self) -> Outcome:
        """The views of all the objects."""
        return self._outcome(self.objects)

    @cached_property
    def near(self) -> Outcome:
        """Those of the changed planes or volumes, or of all where tracks run through them."""
        parts = [part for part in self.objects.parts if part.field in self.fields]
        alone = self.objects.tracked or len(parts) in (0, len(self.objects.parts))
        return self.whole if alone else self._outcome(self.objects.with_parts(parts))

    @staticmethod
    def _outcome(objects: Objects) -> Outcome:
        """Without what needs the intensities, if their window has been closed since."""
        try:
            with listening(None):
                measured(objects)
        except InputError:
            objects = replace(objects, specimen=replace(objects.specimen, measures=Measures()))
        return outcome_of(objects)

    def everywhere(self) -> tuple[bool, bool, bool]:
        """Returns whether there were labels, rows of Results, and entries of the ROI Manager."""
        self.in_overlay()
        for key, text in properties_of(self.objects, self.objects.specimen.measures).items():
            self.window.set_property(key, text)
        self.in_cut_mask()
        self.in_tables_and_plots()
        return self.in_labels(), self.in_results(), self.in_manager()

    def in_overlay(self) -> None:
        """Neighbours share the space between them, so rings, cells and spots are drawn anew."""
        overlay, measures = self.window.overlay, self.objects.specimen.measures
        stale = {id(roi) for cell in self.change.removed for roi in cell.rois}
        fresh = [self._coloured(cell, roi) for cell in self.drawn for roi in cell.rois]
        marks = {*MEASURED_DRAWINGS.values()}
        stale |= {id(r) for r in overlay if roi_properties(r).keys() & marks and self._is_here(r)}
        if self.fields and measures.draws:
            kinds = MEASURED_DRAWINGS.keys() & self.near.drawings.keys()
            fresh += [r for k in sorted(kinds) for r in self.near.drawings[k]() if self._is_here(r)]
        if trails := [roi for roi in overlay if "track" in roi_properties(roi)]:
            before = {_trail(roi): roi for roi in trails}
            after = {_trail(roi): roi for roi in self.whole.drawings.get("trails", list)()}
            stale |= {id(roi) for key, roi in before.items() if key not in after}
            fresh += [roi for key, roi in after.items() if key not in before]
        self.window.edit_overlay([n for n, roi in enumerate(overlay) if id(roi) in stale], fresh)

    def _is_here(self, roi: ImagejRoi) -> bool:
        t, z, _ = place_of(roi, self.objects.image)
        return any(field.t == (t or 0) and field.z in (None, z or 0) for field in self.fields)

    def _coloured(self, cell: Cell, roi: ImagejRoi) -> ImagejRoi:
        """By its type, if cells are called positive."""
        if self.objects.specimen.measures.positive is None or not is_object(roi):
            return roi
        colour = type_colours(self.near.result)
        return replace(roi, stroke_color=stroke(colour(cell.field, cell.id))) if colour else roi

    def in_labels(self) -> bool:
        if (labels := self._linked(out.LABELS)) is None:
            return False
        areas = []
        erased = [(cell, 0) for cell in self.change.removed]
        for cell, value in erased + [(cell, cell.id) for cell in self.drawn]:
            for roi in filter(is_object, cell.rois):
                z = place_of(roi, self.objects.image).z or 0
                areas.append({"index": self._plane(labels, cell, z), "label": value, "roi": roi})
        labels.call("paint", areas=areas)
        return True

    def in_cut_mask(self) -> None:
        """A gap is taken from the larger neighbour, so whole planes or volumes are cut anew."""
        if (mask := self._linked(out.CUT_MASK)) is None or mask.bits != 8:
            return
        for cell in {c.field: c for c in (*self.change.removed, *self.change.added)}.values():
            part = self.objects.part(cell.field)
            for z, plane in enumerate(
                as_volume(cut_mask(part.labels(part.box))), cell.field.z or 0
            ):
                pixels = (plane * np.uint8(255)).tobytes()
                mask.call("set_plane", index=self._plane(mask, cell, z), pixels=pixels)

    def in_results(self) -> bool:
        """Neighbours' rings, distances and speeds change too. Their rows stay where they are."""
        if (stale := out.rows_of(self.window, self.change.removed)) is None:
            return False
        label, table = self.window.properties[results.LABEL], self.near.table()
        keys = {(cell.field.t + 1, cell.field.z or 0, cell.id) for cell in self.change.added}
        depths = table["slice"] - 1 if "slice" in table else [0] * len(table)
        is_new = [key in keys for key in zip(table["frame"], depths, table["id"], strict=True)]
        results.edit(self.host, stale, label, table.loc[np.array(is_new, bool)])
        if self.objects.tracked or self.objects.specimen.measures != Measures():
            numbers = table.drop(columns=list(_OF_THE_SPLIT), errors="ignore")
            results.update(self.host, label, numbers, out.ROW_KEYS)
        return True

    def in_tables_and_plots(self) -> None:
        """Those of tracks, spots and regions, and the histogram."""
        window, label = self.window, results.cell(self.window.title)
        for kind in ("tracks", "spots", "regions", "phenotypes"):
            if results.rows(self.host, title=(title := f"{window.name}-{kind}")):
                table = self.whole.tables.get(kind)
                rows = table() if table else self.whole.table()[:0]
                results.show(self.host, title, label, rows, behind=True)
                if table is None:
                    self.host.log(f"{title} no longer holds. Run Measure Objects for a new one.")
        for kind in ("lineages", "trajectories", "plots", "histograms"):
            if (earlier := window.linked(f"demarcate.{kind}")) and kind in self.whole.pictures:
                send(earlier, out.as_picture(self.whole.pictures[kind]()), "redraw", title=kind)

    def in_manager(self) -> bool:
        entries, listed = self.host.manager(), dict[Any, list[ImagejRoi]]()

        def key(roi: ImagejRoi) -> tuple[Any, ...]:
            return roi_properties(roi)["id"], *place_of(roi, self.objects.image)

        for entry in filter(is_object, entries):
            listed.setdefault(key(entry), []).append(entry)

        def copies(rois: Sequence[ImagejRoi]) -> set[int]:
            pairs = ((r, entry) for r in rois if is_object(r) for entry in listed.get(key(r), ()))
            return {id(entry) for roi, entry in pairs if same_shape(entry, roi)}

        if not listed or not copies(self.window.overlay):
            return False
        stale = copies([roi for cell in self.change.removed for roi in cell.rois])
        added = [self._coloured(c, roi) for c in self.drawn for roi in c.rois if is_object(roi)]
        self.host.edit_manager([n for n, roi in enumerate(entries) if id(roi) in stale], added)
        return True

    def _linked(self, link: str) -> Window | None:
        """Such an image, if it still lies on this one. Tracking may turn slices into frames."""
        if (other := self.window.linked(link)) is None:
            return None
        (t, z, *plane), (frames, slices, *same) = other.size, self.window.size
        return other if t * z == frames * slices and plane == same else None

    def _plane(self, other: Window, cell: Cell, z: int) -> int:
        plane = cell.field.t * self.objects.image.slices + z
        return plane * other.sizes["channels"] + self.objects.channels.index(cell.field.c) + 1


def _trail(roi: ImagejRoi) -> tuple[Any, ...]:
    """What tells a trail from another, whether or not ImageJ has stored it since."""
    points = np.asarray(roi.coordinates(), float).round(2).tobytes()
    return roi_properties(roi)["track"], roi.position, roi.t_position, roi.z_position, points
