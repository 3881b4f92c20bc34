"""Correct Objects in ImageJ: the overlay changes, and the other results follow it."""

from collections.abc import Mapping
from typing import Any, cast

from demarcate.commands import correct
from demarcate.commands.corrections import PROPERTY
from demarcate.commands.overlaid import ObjectRoi, by_object, is_object, outlines_of, own_properties
from demarcate.commands.picking import Reach
from demarcate.commands.relinking import Overlaid
from demarcate.commands.results import DOUBTFUL_BELOW
from demarcate.imagej import outputs as out
from demarcate.imagej import results
from demarcate.imagej.following import Following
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

    def _correct(self, options: Options) -> Following:
        """Work out the correction, and change nothing yet."""
        request = out.with_measured(
            self.window, Inputs(self.window, self.command).request(options, None)
        )
        return Following(self.window, request, correct.run(request, cast(CorrectOptions, options)))

    def preview(self, values: Mapping[str, Any]) -> str:
        if values.get("action") == "next":
            return ""
        following = self._correct(self.parse(values)[0])
        following.in_overlay()
        return _describe(following.removed, following.added)

    def run(self, values: Mapping[str, Any]) -> str:
        options, outputs = self.parse(values)
        if cast(CorrectOptions, options).action == "next":
            return self._go_to_doubtful(cast(CorrectOptions, options))
        window = self.window
        saver = out.saver(window, outputs, filter(None, [window.file]))
        following = self._correct(options)
        correction = following.correction
        if saver:
            saver.save(correction, corrected=True)
        self.host.call("corrected", window.handle)
        following.in_overlay()
        window.set_property(PROPERTY, correction.backdrop.properties[PROPERTY])

        following.in_cut_mask()
        if not following.in_labels():
            out.show_images(window, correction, outputs, "labels")
        if not following.in_results() and outputs.table:
            out.add_to_results(window, correction, clear=False)
            window.set_property(results.LABEL, results.cell(window.title))
        if not following.in_manager() and outputs.roi_manager:
            out.add_to_manager(window, list(correction.rois()), clear=False)
        for note in correction.notes:
            self.host.log(f"{window.title}: {note}")
        return _describe(following.removed, following.added)


def _next_doubtful_object(outlines: list[ObjectRoi], after: int) -> tuple[ObjectRoi | None, str]:
    doubted = (o for o in outlines if float(o.properties.get("confidence", 1)) < DOUBTFUL_BELOW)
    objects = sorted(by_object(doubted).values(), key=lambda parts: parts[0].id)
    if not objects:
        return None, "No object is doubtful"
    index = next((i for i, parts in enumerate(objects) if parts[0].id > after), 0)
    middle = objects[index][len(objects[index]) // 2]
    return middle, f"Doubtful object {index + 1} of {len(objects)}: {middle.id}"


def _describe(removed: list[ObjectRoi], added: list[ObjectRoi]) -> str:
    before, after = (
        ", ".join(map(str, sorted({outline.id for outline in side}))) for side in (removed, added)
    )
    if before and after:
        return f"{before} became {after}"
    return f"Deleted {before}" if before else f"Added {after}" if after else "Nothing changed"
