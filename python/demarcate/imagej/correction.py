"""Correct Objects in ImageJ: the overlay changes, and the other results follow it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from demarcate.core.errors import InputError
from demarcate.core.options import Options
from demarcate.correction.clicking import clicked
from demarcate.correction.command import corrected
from demarcate.correction.options import CorrectOptions
from demarcate.correction.picking import Plane, marked_cells
from demarcate.imagej import outputs as out
from demarcate.imagej import results
from demarcate.imagej.following import Following
from demarcate.imagej.host import Host
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.menu import KEYSTROKES
from demarcate.imagej.outputs import ImageJOptions
from demarcate.imagej.pointing import select
from demarcate.imagej.task import ImageTask
from demarcate.imagej.window import Window
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_object, roi_properties
from demarcate.io.rois import place_of, same_shape
from demarcate.models.model import as_model
from demarcate.objects.columns import DOUBTFUL_OBJECT
from demarcate.objects.link_edits import DOUBTFUL_LINK
from demarcate.objects.overlay import CORRECTIONS, UNDONE, read_objects
from demarcate.objects.store import Cell, Edit, Objects, Specimen
from demarcate.objects.tracks import check_tracked

_KEYS = ", ".join(f"{key} {action}" for action, (_, key) in KEYSTROKES.items())
_OF_ONE_OBJECT = ("split", "delete", "unlink", "delete-track", "next")
_LAST: list[Any] = []
"""The objects that were read last, after what they were read from."""
_WARM: set[Any] = set()
"""The models that have answered a click."""


def pointed_at(host: Host, action: str) -> dict[str, str] | None:
    """With nothing selected, a keystroke means the object under the mouse. None is background."""
    window = Window.active(host)
    if action not in _OF_ONE_OBJECT or action == "next" or window.selection or not window.pointer:
        return {}
    objects = _objects(window)
    if not any(len(part.ids) for part in objects.parts):
        return {}
    label = _shown_plane(window, objects).at(**window.pointer)
    return {"objects": str(label)} if label else None


def _objects(window: Window) -> Objects:
    """On a blank image. They are read again only if the overlay or what goes with it differs."""
    key = (window.sizes, window.channel, window.properties, window.encoded_overlay)
    if not _LAST or _LAST[0] != key:
        _LAST[:] = key, read_objects(Request(window.layout(), channel=window.channel))
    objects: Objects = _LAST[1]
    window.overlay = list(objects.image.overlay)
    return objects


def _shown_plane(window: Window, objects: Objects) -> Plane:
    shown = window.shown
    return Plane.numbered(objects, shown["frame"], shown["slice"], shown["channel"] - 1)


class CorrectionTask(ImageTask):
    tips = (f"Without this dialog: {_KEYS}.",)
    unused = ("replace", "discard_corrections", "rois")

    def parse(self, values: Mapping[str, Any]) -> tuple[Options, ImageJOptions]:
        """Fill in what the window shows, so that the recorded line does the same anywhere."""
        options, outputs = super().parse(values)
        shown: dict[str, Any] = {
            axis: self.window.shown[axis]
            for axis in ("slice", "frame")
            if self.window.sizes[f"{axis}s"] > 1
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
        check_tracked(objects := _objects(self.window))
        marked = marked_cells(_shown_plane(self.window, objects), self.window.selection)
        if len(marked) != 2:
            return {}
        (_, earlier), (t, later) = marked
        axis = "slice" if objects.image.time_as_slices else "frame"
        return {"objects": f"{earlier},{later}", axis: t + 1}

    def _go_to_doubtful(self, options: CorrectOptions) -> str:
        """Select the next cell, after the selected one, whose outline or link is worth a look."""
        objects = _objects(self.window)
        t = Plane.numbered(objects, options.frame, options.slice, 0).t
        cell, status = _next_doubtful(objects, t, max(options.ids(), default=0))
        if cell is not None:
            outlines = list(filter(is_object, cell.rois))
            middle = outlines[len(outlines) // 2]
            place = place_of(middle, self.window.layout())
            select(self.window, middle, place.t or 0, place.z or 0)
        return status

    def _clicked_object(self) -> str | None:
        """The selection's ID, if it is one of this overlay's objects."""
        selection = self.window.selection
        if selection is None or not is_object(selection):
            return None
        twins = (r for r in self.window.overlay if is_object(r) and same_shape(r, selection))
        label = roi_properties(selection)["id"]
        return label if any(roi_properties(roi)["id"] == label for roi in twins) else None

    def _opened(self, options: Options) -> tuple[Objects, Request]:
        """The objects on the image as it is now, with the model that found them."""
        objects, inputs = _objects(self.window), Inputs(self.window, self.command)
        request = out.with_sources(self.window, inputs.request(options, None))
        turned = request.with_slices_as_time() if objects.image.time_as_slices else request
        specimen = Specimen.of(turned, None, objects.specimen.measures)
        specimen = replace(specimen, regions=specimen.regions or objects.specimen.regions)
        with suppress(InputError):  # its file has gone, so the general model answers
            path = self.host.call("recall", key=(name := str(objects.facts.get("model"))))
            if path and as_model(path).name == name:
                specimen = replace(specimen, model=path)
        return replace(objects, specimen=specimen), request

    def prepare(self) -> None:
        """Do beforehand what the tool's next click would have to wait for."""
        if (model := _objects(self.window).facts.get("model")) not in _WARM:
            objects, _ = self._opened(CorrectOptions())
            part = _shown_plane(self.window, objects).part
            _WARM.add(model)
            with suppress(InputError):
                clicked(objects, part.field, part.box[:, 1] // 2)

    def _correct(self, options: Options) -> Following:
        """Work out the correction, and change nothing yet."""
        result = corrected(*self._opened(options), cast(CorrectOptions, options))
        return Following(self.window, *result)

    def preview(self, values: Mapping[str, Any]) -> str:
        if values.get("action") == "next":
            return ""
        following = self._correct(self.parse(values)[0])
        following.in_overlay()
        return _describe(following.change)

    def run(self, values: Mapping[str, Any]) -> str:
        options, outputs = self.parse(values)
        if cast(CorrectOptions, options).action == "next":
            return self._go_to_doubtful(cast(CorrectOptions, options))
        window = self.window
        saver = out.saver(window, outputs, filter(None, [window.file]))
        following = self._correct(options)
        if saver:
            saver.save(following.whole)
        window.call("corrected")
        longest = window.properties.get(UNDONE) or window.properties.get(CORRECTIONS, "")
        has_labels, has_rows, has_entries = following.everywhere()
        if cast(CorrectOptions, options).action in ("undo", "redo"):
            window.set_property(UNDONE, longest)
        if outputs.label_image and not has_labels:
            window.show("labels", following.whole.labels)
        if outputs.table and not has_rows:
            out.add_to_results(window, following.whole, clear=False)
            window.set_property(results.LABEL, results.cell(window.title))
        if outputs.roi_manager and not has_entries:
            out.add_to_manager(window, list(following.whole.rois()), clear=False)
        for note in following.objects.notes:
            self.host.log(f"{window.title}: {note}")
        return _describe(following.change)


def _next_doubtful(objects: Objects, t: int, label: int) -> tuple[Cell | None, str]:
    """The one after the object `label` of frame `t`, going round the image, and what to say."""
    name, limit = (
        ("link_confidence", DOUBTFUL_LINK) if objects.tracked else ("confidence", DOUBTFUL_OBJECT)
    )
    cells = [p.cell(n) for p in objects.parts for n in p.ids[p.known[name] < limit].tolist()]
    if not cells:
        return None, "No link is doubtful" if objects.tracked else "No object is doubtful"
    index = next((n for n, cell in enumerate(cells) if (cell.field.t, cell.id) > (t, label)), 0)
    cell, rank = cells[index], f"{index + 1} of {len(cells)}"
    if not objects.tracked:
        return cell, f"Doubtful object {rank}: {cell.id}"
    where = f"into cell {cell.id} in frame {cell.field.t + 1}"
    return cell, f"Doubtful link {rank}: {where}, confidence {cell.known[name]:.2f}"


def _describe(change: Edit) -> str:
    before, after = (", ".join(map(str, sorted({c.id for c in side}))) for side in change[:2])
    if before and after:
        return f"Changed {before}" if before == after else f"{before} became {after}"
    return f"Deleted {before}" if before else f"Added {after}" if after else "Nothing changed"
