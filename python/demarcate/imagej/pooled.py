"""Evaluate and Train on My Cells, which give no labels, on the open image or on a folder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.options import Options
from demarcate.evaluation.command import is_error
from demarcate.geometry.moments import as_volume
from demarcate.imagej import outputs as out
from demarcate.imagej import results, settings
from demarcate.imagej.following import Following
from demarcate.imagej.forms import Form
from demarcate.imagej.grouping import subject_of
from demarcate.imagej.host import Host
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.menu import FOLDER
from demarcate.imagej.options import MANAGER, PooledOptions
from demarcate.imagej.subject import Subject
from demarcate.imagej.window import Window
from demarcate.inputs.pooled import PooledResult
from demarcate.inputs.request import Request
from demarcate.io.names import file_name
from demarcate.io.outlines import roi_properties
from demarcate.objects.overlay import read_objects, without_objects
from demarcate.objects.store import Cell, Edit, Objects
from demarcate.run.options import RunOptions
from demarcate.run.pooled import Destination, run_pooled
from demarcate.segmentation import command as segment
from demarcate.segmentation.options import SegmentOptions
from demarcate.teaching.command import TeachingInput, overlaid_cells
from demarcate.teaching.options import TrainOptions
from demarcate.teaching.renewing import renew

_DIALOGS = ("train", "segment", "track", f"{FOLDER}.segment", f"{FOLDER}.track")
"""Those that offer a new model, for images like the ones that it was taught on."""
_MOST_NAMED = 5
_SURE = 0.9


class PooledTask:
    tips: tuple[str, ...] = ()

    def __init__(self, command: Command, host: Host) -> None:
        self.command, self.host, self.menu = command, host, command.menu
        self.shown: dict[str, Any] = {}
        self.fields = {**command.options.model_fields, **PooledOptions.model_fields}

    @cached_property
    def window(self) -> Window:
        return Window.active(self.host)

    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        """With no image open, it asks for folders."""
        name, fields = self.command.name, dict(self.fields)
        folders = ["out"] if self.command.writes else []
        form = partial(Form, self.menu.rstrip("."), self.command.summary, folders=folders)
        if Window.find(self.host, "") is None:
            tips = ["Folders of labels and ROIs pair with the images by file name."]
            fields = {"input": fields.pop("input"), **fields}
            return {f"{name}.files": form({"": fields}, tips=tips)}
        del fields["input"]
        titles = list(dict.fromkeys(self.host.texts("titles")))
        tips = [*self.tips, "To work on a folder, choose this command with no image open."]
        return {name: form({"": fields}, Subject.of(self.window), titles=titles, tips=tips)}

    def parse(self, values: Mapping[str, Any]) -> tuple[Any, PooledOptions]:
        settings.refuse_unknown(values, self.fields)
        return settings.check(self.command.options, values), settings.check(PooledOptions, values)

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        options, where = self.parse(values)
        if where.input is None and Window.find(self.host, "") is None:
            raise InputError("There is no image. Open one, or name a folder in 'input'.")
        return settings.changed(options, where)

    def run(self, values: Mapping[str, Any]) -> str:
        options, where = self.parse(values)
        options, request, self.input = self.completed(options, where), None, where.input
        if where.input is not None:
            run = RunOptions.parse({"overwrite": where.overwrite})
            inputs = [Path(where.input)]
            findings = run_pooled(self.command, inputs, options, run, log=self.host.log)
        else:
            opened = Inputs(self.window, self.command)
            request = opened.request(options, None)
            read = [*opened.files, *options.files().values()]
            findings = self._on_image(request, options, read, where.overwrite)
        for line in (*findings.notes, findings.summary):
            self.host.log(line)
        self.show(findings, options, request)
        return findings.summary

    def completed(self, options: Any, where: PooledOptions) -> Any:
        """With what ImageJ fills in where an option is left out."""
        return options

    def show(self, findings: PooledResult, options: Any, request: Request | None) -> None:
        """`request` is that of the open image, if the command ran on that."""

    def _on_image(
        self, request: Request, options: Options, read: list[Path], overwrite: bool
    ) -> PooledResult:
        out = options.model_dump()["out"]
        destination = Destination(Path(out), read, overwrite, self.host.log) if out else None
        if destination:
            destination.check(self.command.writes)
        named = replace(request, image=replace(request.image, name=file_name(request.image.name)))
        findings = self.command.pool([lambda: named], options)
        if destination:
            destination.write(findings)
        return findings


class ScoringTask(PooledTask):
    """The scores go to a table, and the errors to the overlay."""

    tips = (
        "Select an area to score only there.",
        "Missed cells turn blue, spurious ones red, split ones yellow, merged ones green.",
    )

    def show(self, findings: PooledResult, options: Any, request: Request | None) -> None:
        assert findings.table is not None
        results.show(self.host, "Evaluation", "", findings.table)
        if request is not None:
            earlier = [index for index, roi in enumerate(self.window.overlay) if is_error(roi)]
            self.window.edit_overlay(earlier, findings.drawings[0])


class TrainingTask(PooledTask):
    """Learns from the image, and finds its cells again."""

    tips = (
        "Select the area in which you have checked every cell, or nothing for all.",
        "The image is then segmented again, and your corrections stay.",
    )

    def completed(self, options: TrainOptions, where: PooledOptions) -> TrainOptions:
        filled = {}
        if options.out is None:
            name = file_name(Path(where.input).name if where.input else self.window.name)
            paths = (Path.home() / settings.MODELS / f"{name}-{n}.safetensors" for n in count(1))
            filled["out"] = str(next(path for path in paths if not path.exists()))
        if options.labels is None and where.input is None and self.host.manager():
            filled |= {} if overlaid_cells(self.window.image(lazy=True)) else {"labels": MANAGER}
        return options.model_copy(update=filled)

    def show(self, findings: PooledResult, options: TrainOptions, request: Request | None) -> None:
        model = str(Path(options.out or "").expanduser().absolute())
        self.host.log(f"The model is {model}")
        settings.note_model(self.host, model)
        subject = (
            Subject.of(self.window) if request else subject_of(self.host, {"input": self.input})
        )
        for dialog in _DIALOGS:
            values = self.host.recall(dialog, subject.kind()) | {"model": model}
            self.host.remember(dialog, values, subject.kind())
        if request is None:
            return
        if any("frame" in roi_properties(roi) for roi in request.image.overlay):
            self.host.log("The tracks stay as they are. Give the model to Track Cells.")
        else:
            self._segment_again(TeachingInput(request, options.stack), model)

    def _segment_again(self, examples: TeachingInput, model: str) -> None:
        image = without_objects(examples.request.image)
        options = SegmentOptions.parse({"model": model, "stack": examples.stack})
        found = segment.run(Request(image), options)
        checked = {field: examples.area(field) for field in examples.fields if examples.objects}
        request = Request(examples.request.image, channel=found.channels[0])
        earlier = read_objects(out.with_sources(self.window, request), examples.stack)
        renewal = renew(
            earlier, found, {f: area for f, area in checked.items() if area is not None}
        )
        self.host.show_progress("Showing the results", 1.0)  # the last chance for Esc
        self.host.call("corrected", self.window.handle)  # F4 would else delete the whole selection
        Following(self.window, *renewal).everywhere()
        if lost := _lost(*renewal):
            places = (cell.voxels.mean(axis=0) for cell in lost[:_MOST_NAMED])
            self.host.log(
                f"The new model no longer finds {len(lost)} cell(s) that were sure, such as at "
                f"{'; '.join(f'x={x:.0f}, y={y:.0f}' for _, y, x in places)} (in pixels). If they "
                "are cells that you want, click on them with the Demarcate Tool and train again."
            )


def _lost(objects: Objects, change: Edit) -> list[Cell]:
    """The sure cells that `change` has turned mostly into background."""
    sure = [cell for cell in change.removed if cell.known["confidence"] >= _SURE]
    now = {part.field: as_volume(part.labels(part.box)) for part in objects.parts}
    return [cell for cell in sure if (now[cell.field][*cell.voxels.T] > 0).mean() < 0.5]
