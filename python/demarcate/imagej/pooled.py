"""A command that gives no labels, on the open image or on a folder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.options import Options
from demarcate.imagej import settings
from demarcate.imagej.forms import Form
from demarcate.imagej.host import Host
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.options import PooledOptions
from demarcate.imagej.subject import Subject
from demarcate.imagej.window import Window
from demarcate.inputs.pooled import PooledResult
from demarcate.inputs.request import Request
from demarcate.io.names import file_name
from demarcate.run.options import RunOptions
from demarcate.run.pooled import Destination, run_pooled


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

    def preview(self, values: Mapping[str, Any]) -> str:
        raise InputError(f"{self.menu} has no preview.")

    def run(self, values: Mapping[str, Any]) -> str:
        options, where = self.parse(values)
        options, request = self.completed(options, where), None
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
