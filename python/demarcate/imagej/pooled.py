"""A command that makes one result of the open image or of a folder, as Evaluate does."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from demarcate.core.errors import InputError
from demarcate.core.options import Options, option
from demarcate.evaluation.command import is_error
from demarcate.imagej import results, settings
from demarcate.imagej.dialog import Task
from demarcate.imagej.forms import Form
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.subject import Subject, reader_of
from demarcate.imagej.window import Window
from demarcate.inputs.pooled import PooledResult
from demarcate.inputs.request import Request
from demarcate.io.names import file_name
from demarcate.run.options import RunOptions
from demarcate.run.pooled import pool_and_save, run_pooled


class PooledOptions(Options):
    input: str | None = option(
        None,
        "Input folder",
        "Images, or a results folder, to take in place of the open image.",
        role="file",
    )
    overwrite: bool = option(False, "Replace saved files", "Move aside files that are in the way.")


class PooledTask(Task):
    tips = (
        "Select an area to score only there.",
        "Missed cells turn blue, spurious ones red, split ones yellow, merged ones green.",
    )

    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        """With no image open, it asks for folders."""
        name, fields = self.name, self.command.options.model_fields | PooledOptions.model_fields
        folders = ["out"] if self.command.writes else []
        title, advanced = self.menu.rstrip("."), {*self.command.options.advanced(), "overwrite"}
        form = partial(Form, title, self.command.summary, folders=folders, advanced=advanced)
        if Window.find(self.host, "") is None:
            tips = ["Folders of labels and ROIs pair with the images by file name."]
            fields = {"input": fields.pop("input"), **fields}
            return {f"{name}.files": form({"": fields}, tips=tips)}
        del fields["input"]
        titles = list(dict.fromkeys(self.host.call("titles")))
        tips = [*self.tips, "To work on a folder, choose this command with no image open."]
        return {name: form({"": fields}, Subject.of(self.window), titles=titles, tips=tips)}

    def parse(self, values: Mapping[str, Any]) -> tuple[Any, PooledOptions]:
        if not values.get("input") and Window.find(self.host, "") is None:
            raise InputError("There is no image. Open one, or name a folder in 'input'.")
        return settings.parse(values, self.command.options, PooledOptions)

    def run(self, values: Mapping[str, Any]) -> str:
        """The scores go to a table, and the errors to the overlay."""
        findings, request = self.pool(*self.parse(values))
        assert findings.table is not None
        results.show(self.host, "Evaluation", "", findings.table)
        if request is not None:
            earlier = [index for index, roi in enumerate(self.window.overlay) if is_error(roi)]
            self.window.edit_overlay(earlier, findings.drawings[0])
        return findings.summary

    def pool(self, options: Options, where: PooledOptions) -> tuple[PooledResult, Request | None]:
        """The findings and, if the command ran on the open image, its request."""
        request = None
        if where.input is not None:
            run = RunOptions.parse({"overwrite": where.overwrite})
            inputs, reader = [Path(where.input)], reader_of(self.host)
            findings = run_pooled(self.command, inputs, options, run, reader)
        else:
            opened = Inputs(self.window, self.command)
            request = opened.request(options, None)
            image = replace(request.image, name=file_name(request.image.name))
            named = [partial(replace, request, image=image)]
            findings = pool_and_save(self.command, named, options, opened.files, where.overwrite)
        for line in (*findings.notes, findings.summary):
            self.host.log(line)
        return findings, request
