"""Correct Objects in ImageJ: the overlay changes, and the other results follow it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from demarcate.commands import correct
from demarcate.commands.corrections import PROPERTY
from demarcate.commands.overlaid import ObjectRoi, by_object, is_object, outlines_of, own_properties
from demarcate.commands.picking import Reach
from demarcate.commands.relinking import Overlaid
from demarcate.commands.results import DOUBTFUL_BELOW
from demarcate.imagej import outputs as out
from demarcate.imagej import results
from demarcate.imagej.host import Host
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.menu import KEYSTROKES
from demarcate.imagej.options import ImageJOptions
from demarcate.imagej.pointing import select
from demarcate.imagej.task import ImageTask
from demarcate.imagej.window import Window
from demarcate.io.rois import same_shape
from demarcate.options.base import Options
from demarcate.options.correct import CorrectOptions

_KEYS = ", ".join(f"{key} {action}" for action, (_, key) in KEYSTROKES.items())
_OF_ONE_OBJECT = ("split", "delete", "unlink", "delete-track", "next")


def pointed_at(host: Host, action: str) -> dict[str, str] | None:
    """With nothing selected, a keystroke means the object under the mouse. None is background."""
    window = Window.active(host)
    if action not in _OF_ONE_OBJECT or action == "next" or window.selection or not window.pointer:
        return {}
    image = window.layout()
    if not (outlines := outlines_of(window.overlay, image)):
        return {}
    t, z, c = (window.number(axis) - 1 for axis in ("frame", "slice", "channel"))
    label = Reach(image, outlines, t, z, c).at(z, *window.pointer)
    return None if label is None else {"objects": str(label)}


class CorrectionTask(ImageTask):
    tips = (f"Without this dialog: {_KEYS}.",)

    def parse(self, values: Mapping[str, Any]) -> tuple[Options, ImageJOptions]:
        """Fill in what the window shows, so that the recorded line does the same anywhere."""
        options, outputs = super().parse(values)
        shown: dict[str, Any] = {
            axis: self.window.number(axis)
            for axis in ("slice", "frame")
            if self.window.number(f"{axis}s") > 1
        }
        action, named = cast(CorrectOptions, options).action, cast(CorrectOptions, options).objects
        if action in _OF_ONE_OBJECT:
            shown["objects"] = self._clicked_object()
        elif action in ("link", "parent"):
            shown = {} if named else self._marked_cells() or shown
        missing = {name: value for name, value in shown.items() if getattr(options, name) is None}
        return options.model_copy(update=missing), outputs

    def _marked_cells(self) -> dict[str, Any]:
        """The options that name the two cells that the selection marks, if it does."""
        tracks, window = Overlaid(self.window.image(lazy=True)), self.window
        marked = tracks.marked(
            window.selection, window.number("frame") - 1, window.number("slice") - 1
        )
        if len(marked) != 2:
            return {}
        (_, earlier), (frame, later) = marked
        return {"objects": f"{earlier},{later}", "slice" if tracks.along_z else "frame": frame}

    def _go_to_doubtful(self, options: CorrectOptions) -> str:
        """Select the next cell, after the selected one, whose outline or link is worth a look."""
        image, after = self.window.image(lazy=True), max(options.ids(), default=0)
        outlines = outlines_of(image.overlay, image)
        if any("frame" in outline.properties for outline in outlines):
            tracks = Overlaid(image)
            frame = options.slice if tracks.along_z else options.frame
            cell, status = tracks.next_doubtful((frame or 1, after))
        else:
            cell, status = _next_doubtful_object(outlines, after)
        if cell is not None:
            select(self.window, cell.roi, cell.t, cell.z)
        return status

    def _clicked_object(self) -> str | None:
        """The selection's ID, if it is one of this overlay's objects."""
        selection = self.window.selection
        if selection is None or not is_object(selection):
            return None
        twins = (
            roi for roi in self.window.overlay if is_object(roi) and same_shape(roi, selection)
        )
        label = own_properties(selection)["id"]
        return label if any(own_properties(roi)["id"] == label for roi in twins) else None

    def _correct(self, options: Options) -> correct.Correction:
        """Make the correction in the overlay."""
        request = Inputs(self.window, self.command).request(options, None)
        measured = None if "image" in request.images else self.window.linked(out.MEASURED)
        if measured is not None and measured.size == self.window.size:
            request = replace(request, images={"image": measured.image(lazy=True)})
        return correct.run(request, cast(CorrectOptions, options))

    def _apply(self, correction: correct.Correction) -> None:
        gone = set(map(id, correction.removed))
        removed = [index for index, roi in enumerate(self.window.overlay) if id(roi) in gone]
        self.window.edit_overlay(removed, correction.added)

    def preview(self, values: Mapping[str, Any]) -> str:
        if values.get("action") == "next":
            return ""
        correction = self._correct(self.parse(values)[0])
        self._apply(correction)
        return _describe(*_changed(correction))

    def run(self, values: Mapping[str, Any]) -> str:
        options, outputs = self.parse(values)
        if cast(CorrectOptions, options).action == "next":
            return self._go_to_doubtful(cast(CorrectOptions, options))
        window = self.window
        saver = out.saver(window, outputs, filter(None, [window.file]))
        correction = self._correct(options)
        removed, added = _changed(correction)
        if saver:
            saver.save(correction, corrected=True)
        self.host.call("corrected", window.handle)
        self._apply(correction)
        window.set_property(PROPERTY, correction.backdrop.properties[PROPERTY])

        if not self._follow_in_labels(removed, added):
            out.show_images(window, correction, outputs, "labels")
        if not self._follow_in_results(correction, removed) and outputs.table:
            out.add_to_results(window, correction, clear=False)
            window.set_property(results.LABEL, results.cell(window.title))
        if not self._follow_in_manager(correction, removed, added) and outputs.roi_manager:
            out.add_to_manager(window, list(correction.rois()), clear=False)
        for note in correction.notes:
            self.host.log(f"{window.title}: {note}")
        return _describe(removed, added)

    def follow(self, correction: correct.Correction) -> None:
        """Make a change that was worked out elsewhere, in the overlay and the open results."""
        removed, added = _changed(correction)
        self._apply(correction)
        self._follow_in_labels(removed, added)
        self._follow_in_results(correction, removed)
        self._follow_in_manager(correction, removed, added)

    def _follow_in_labels(self, removed: list[ObjectRoi], added: list[ObjectRoi]) -> bool:
        """Repaint the changed objects in the image's label image, if that is open."""
        labels = self.window.linked(out.LABELS)
        if labels is None or not _lies_on(labels, self.window):
            return False
        slices, channels = self.window.number("slices"), labels.number("channels")
        fields: list[Any] = []
        for outline, value in [*((o, 0) for o in removed), *((o, o.id) for o in added)]:
            plane = (outline.t * slices + outline.z) * channels + (outline.c or 0) + 1
            fields += [plane, value, outline.roi.tobytes()]
        self.host.call("paint", labels.handle, *fields)
        return True

    def _follow_in_results(self, correction: correct.Correction, removed: list[ObjectRoi]) -> bool:
        """Replace the changed objects' rows, if the Results table has this image's."""
        stale = out.rows_of(self.window, removed)
        if stale is None:
            return False
        label = self.window.properties[results.LABEL]
        results.edit(self.host, stale, label, correction.added_table())
        return True

    def _follow_in_manager(
        self, correction: correct.Correction, removed: list[ObjectRoi], added: list[ObjectRoi]
    ) -> bool:
        """Replace the changed objects' entries, if the ROI Manager has this image's."""
        entries = self.host.manager()
        listed: dict[tuple[Any, ...], list[ObjectRoi]] = {}
        for entry in outlines_of(entries, correction.backdrop):
            listed.setdefault((entry.key, entry.z), []).append(entry)

        def copies(outlines: list[ObjectRoi]) -> set[int]:
            return {
                id(entry.roi)
                for outline in outlines
                for entry in listed.get((outline.key, outline.z), [])
                if same_shape(entry.roi, outline.roi)
            }

        if not listed or not copies(outlines_of(self.window.overlay, correction.backdrop)):
            return False
        stale = copies(removed)
        indices = [index for index, roi in enumerate(entries) if id(roi) in stale]
        self.host.edit_manager(indices, [outline.roi for outline in added])
        return True


def _next_doubtful_object(outlines: list[ObjectRoi], after: int) -> tuple[ObjectRoi | None, str]:
    doubted = (o for o in outlines if float(o.properties.get("confidence", 1)) < DOUBTFUL_BELOW)
    objects = sorted(by_object(doubted).values(), key=lambda parts: parts[0].id)
    if not objects:
        return None, "No object is doubtful"
    index = next((i for i, parts in enumerate(objects) if parts[0].id > after), 0)
    middle = objects[index][len(objects[index]) // 2]
    return middle, f"Doubtful object {index + 1} of {len(objects)}: {middle.id}"


def _changed(correction: correct.Correction) -> tuple[list[ObjectRoi], list[ObjectRoi]]:
    image = correction.backdrop
    return outlines_of(correction.removed, image), outlines_of(correction.added, image)


def _lies_on(labels: Window, window: Window) -> bool:
    """Tracking may have turned slices into frames."""
    (t, z, *plane), (frames, slices, *same) = labels.size, window.size
    return t * z == frames * slices and plane == same


def _describe(removed: list[ObjectRoi], added: list[ObjectRoi]) -> str:
    before, after = (
        ", ".join(map(str, sorted({outline.id for outline in side}))) or "nothing"
        for side in (removed, added)
    )
    return f"{before} became {after}"
