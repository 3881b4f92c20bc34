"""Classify Tissue in ImageJ, where a button for each class keeps the selection as a scribble."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.options import Options
from demarcate.imagej import outputs as out
from demarcate.imagej import results, settings
from demarcate.imagej.forms import Form, Row
from demarcate.imagej.menu import UNDER_REVIEW
from demarcate.imagej.outputs import ImageJOptions
from demarcate.imagej.settings import OVERLAY
from demarcate.imagej.task import ImageTask
from demarcate.io.rois import Place, position_fields
from demarcate.tissue.legend import BUTTON_PROPERTY, TissueClass, button_of
from demarcate.tissue.options import items
from demarcate.views.outcome import Outcome

_BUTTONS = 6
_UNDO = "Undo"
_OPACITY = 80


class TissueTask(ImageTask):
    tips = ("Or teach it: draw on a tissue with any selection tool, and press its class.",)
    finds_classes = True
    hidden = ("table",)  # the areas have a table of their own, since Results is for cells

    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        buttons = [f"{n} {_colour(n)}" for n in range(1, _BUTTONS + 1)]
        row = Row("buttons", "Scribble is class", "names", choices=[*buttons, _UNDO])
        return {key: replace(form, top=[row]) for key, form in super().forms(values).items()}

    def parse(self, values: Mapping[str, Any]) -> tuple[Options, ImageJOptions]:
        """The buttons' scribbles count unless others are named. Their classes keep their names."""
        if (numbers := self._scribbled()) and not _named(values):
            values = {**values, "scribbles": OVERLAY}
            for option in ("names", "colours"):
                if given := dict(enumerate(items(str(values.get(option) or "")), 1)):
                    values[option] = ",".join(given.get(number, "") for number in numbers)
        return super().parse(values)

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The scribbles belong to this image, so they are not remembered for the next."""
        return dict(values) if "scribble" in values else settings.changed(*super().parse(values))

    def run(self, values: Mapping[str, Any]) -> str:
        """The option `scribble` stands for one of the dialog's buttons, and does no more."""
        if "scribble" not in values:
            return super().run(values)
        window, button = self.window, values["scribble"]
        if len(values) > 1 or button not in (_UNDO, *map(str, range(1, _BUTTONS + 1))):
            raise InputError(f"Give 'scribble' alone: a class from 1 to {_BUTTONS}, or {_UNDO}.")
        if button == _UNDO:
            last = [index for index, roi in enumerate(window.overlay) if button_of(roi)][-1:]
            window.edit_overlay(last, [])
            return "Removed the last scribble"
        if window.selection is None:
            raise InputError("Draw on the tissue first, with a line, point or area tool.")
        place = Place(window.shown["frame"] - 1, window.shown["slice"] - 1)
        drawn: dict[str, Any] = position_fields(place, window.image(lazy=True))
        drawn |= {"group": 0, "name": f"Class {button}", "props": f"{BUTTON_PROPERTY}: {button}\n"}
        colour = bytes.fromhex(f"ff{_colour(int(button))[1:]}")
        window.edit_overlay([], [replace(window.selection, stroke_color=colour, **drawn)])
        window.call("corrected")
        return f"Added a scribble of class {button}"

    def preview(self, values: Mapping[str, Any]) -> str:
        if self._scribbled() and UNDER_REVIEW in self.window.properties:
            return "Scribble more, or cancel this dialog and accept the image."
        if self._scribbled() and _named(values):
            return f"{super().preview(values)}, not from the buttons: '{_named(values)}' is set."
        if len(self._scribbled()) == 1 and not values.get("classes"):
            return "Now scribble on another class."
        return super().preview(values)

    def styled(self, roi: ImagejRoi) -> ImagejRoi:
        """Tinted, since classes share their outlines, and the last one drawn hides the others."""
        return replace(roi, fill_color=bytes([_OPACITY]) + (roi.stroke_color or bytes(4))[1:])

    def show_further(self, outcome: Outcome, outputs: ImageJOptions) -> None:
        out.show_images(self.window, outcome, outputs, "classes")
        if not outputs.table:
            label = results.cell(self.window.title)
            results.replace_rows(self.host, label, outcome.table(), "Class areas")

    def _scribbled(self) -> list[int]:
        return sorted(set(filter(None, map(button_of, self.window.overlay))))


def _named(values: Mapping[str, Any]) -> str | None:
    """The option that says where else the classes come from."""
    return next((name for name in ("scribbles", "model") if values.get(name)), None)


def _colour(number: int) -> str:
    return TissueClass.numbered(number, 0).colour
