"""What a menu entry does, and the way through its dialogs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from demarcate.catalogue import Command, commands
from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.imagej import macro, settings
from demarcate.imagej.forms import FURTHER, Form
from demarcate.imagej.host import Host
from demarcate.imagej.menu import FOLDER, REVIEW, entries
from demarcate.imagej.window import Window

_TASKS = {
    "objects": "task:ImageTask",
    "measurements": "measuring:MeasuringTask",
    "classes": "tissue:TissueTask",
    "correction": "correction:CorrectionTask",
    "model": "training:TrainingTask",
    "scores": "pooled:PooledTask",
    FOLDER: "folder:FolderTask",
    REVIEW: "review:ReviewTask",
}
"""By what a command gives, or by the entry's name. Each is imported when it is first needed."""
_SUBJECT = "of"
"""Beside a dialog's remembered values: the image or folder that they were for."""
_ONE_TIME = {
    "discard_corrections",
    "overwrite",
    "replace",
    "replace_model",
    "save",
    "objects",
    "drawn",
    "slice",
    "frame",
}
"""Options that a dialog does not remember, since they would do harm on the next image."""


class Task:
    """What a menu entry does."""

    tips: tuple[str, ...] = ()

    def __init__(self, host: Host, name: str) -> None:
        self.host, self.name = host, name
        self.menu = next(entry.label for entry in entries() if entry.argument == name)
        self.shown: dict[str, Any] = {}
        """After a run, the options that it took from what ImageJ showed."""

    @property
    def command(self) -> Command:
        return commands()[self.name]

    @cached_property
    def window(self) -> Window:
        return Window.active(self.host)

    def forms(self, values: Mapping[str, Any]) -> Mapping[str, Form]:
        """Its dialogs in order, by the name that each one's settings are remembered under."""
        raise NotImplementedError

    def parse(self, values: Mapping[str, Any]) -> tuple[Options, ...]:
        """Refuse bad values."""
        raise NotImplementedError

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse bad values, and return those that a macro has to repeat."""
        return settings.changed(*self.parse(values))

    def preview(self, values: Mapping[str, Any]) -> str:
        """For a dialog's tick: change the overlay and nothing else, and return a line."""
        raise NotImplementedError

    def advise(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """For a dialog's row that follows the answers: a "line", and what else that expects."""
        raise NotImplementedError

    def run(self, values: Mapping[str, Any]) -> str:
        """Do the work, and return a line for the status bar."""
        raise NotImplementedError

    def perform(self, values: Mapping[str, Any]) -> None:
        """Run, and tell the Log, the recorder and the status bar."""
        checked = self.check(values)
        if model := checked.get("model"):
            self.host.log(f"This uses the model {model}")
            settings.note_model(self.host, model)
        status = self.run(values)
        self.host.call("record", arguments=macro.run_arguments(self.menu, self.shown | checked))
        self.host.call("status", line=status)


def task_for(name: str, host: Host) -> Task:
    if name not in (*commands(), FOLDER, REVIEW):
        known = ", ".join([*commands(), FOLDER])
        raise InputError(f"Unknown command '{name}'. The commands are: {known}.")
    kind = commands()[name].gives if name in commands() else name
    return resolve_name(f"demarcate.imagej.{_TASKS[kind]}")(host, name)


@dataclass
class Dialog:
    """Its state travels with it, so that the worker is free, or may die, while it is open."""

    host: Host
    name: str
    step: int = 0
    earlier: dict[str, Any] = field(default_factory=dict)
    """The answers of the steps before."""
    loaded: dict[str, Any] | None = None
    """A settings file's values, which take the place of the remembered ones."""

    @cached_property
    def task(self) -> Task:
        return task_for(self.name, self.host)

    @cached_property
    def forms(self) -> list[tuple[str, Form]]:
        return list(self.task.forms(self.earlier).items())

    def opened(self) -> dict[str, Any]:
        return self._ask(self._opening(*self.forms[self.step], self.earlier))

    def _opening(self, key: str, form: Form, earlier: Mapping[str, Any]) -> dict[str, Any]:
        values = self._recall(key, form) if self.loaded is None else self.loaded
        answered = {name: earlier[name] for name in form.fields if name in earlier}
        went_with_others = any(values.get(name) != answer for name, answer in answered.items())
        return answered if went_with_others else {n: values[n] for n in form.fields if n in values}

    def _recall(self, key: str, form: Form) -> dict[str, Any]:
        """Ticks for results follow any image, windows and ROIs none, and the rest its own kind."""
        last, values = self.host.recall(key), dict[str, Any]()
        alike = self.host.recall(key, form.subject.kind())
        for name, info in form.fields.items():
            if traits(info).role in ("image", "marks"):
                source = last if last.get(_SUBJECT) == form.subject.name else {}
            else:
                source = last if name in form.sections.get(FURTHER, ()) else alike
            values |= {name: source[name]} if name in source else {}
        return values

    def _ask(self, values: Mapping[str, Any], error: str = "") -> dict[str, Any]:
        state = {name: getattr(self, name) for name in ("name", "step", "earlier", "loaded")}
        return {"end": "ask", "state": state, **self.forms[self.step][1].describe(values, error)}

    def answered(self, button: str, answers: Mapping[str, str], file: str) -> dict[str, Any]:
        """`file` is the one that the buttons for settings have asked for."""
        answers = (form := self.forms[self.step][1]).given(answers)
        values = self.earlier | answers
        if button == "advice":
            return self.task.advise(values)
        if button == "preview":
            return {"line": self.task.preview(values)}
        try:
            if button == "load":
                kept = ("input", "output", *self.forms[0][1].sections.get(FURTHER, ()))
                loaded = {name: values[name] for name in kept if name in values}
                loaded |= settings.with_loaded(self.name, {"settings": file})
                return Dialog(self.host, self.name, loaded=loaded).opened()
            if button == "save":
                self._save(Path(file), values)
                return self._ask(answers)
            checked = self.task.check(values)
        except (InputError, OSError) as error:
            return self._ask(answers, str(error))
        self._remember({name: values[name] for name in form.defaults} | checked)
        if self.step + 1 < len(self.task.forms(values)):
            return replace(self, step=self.step + 1, earlier=values).opened()
        self.task.perform(values)
        if self.name in commands() and (command := commands()[self.name]).gives_labels:
            # Process Folder opens with what was just tuned on one of its images.
            tuned = settings.lasting(command.options, self.task.shown | checked)
            self.host.remember(f"{FOLDER}.{self.name}", tuned, self.forms[0][1].subject.kind())
        return {}

    def _save(self, path: Path, values: dict[str, Any]) -> None:
        """With what the later dialogs would open with, such as a cut-off."""
        for key, form in list(self.task.forms(values).items())[self.step + 1 :]:
            values |= self._opening(key, form, values)
        channel = self.forms[0][1].subject.channel
        if values.get("channel") == "" and "find" in values and channel is not None:
            values["channel"] = channel + 1
        settings.save(self.host, path, self.name, values)

    def _remember(self, values: Mapping[str, Any]) -> None:
        """A later dialog may have changed an earlier one's answer."""
        for key, form in self.forms[: self.step + 1]:
            lasting = {
                name: values[name]
                for name, info in form.fields.items()
                if name in values
                and name not in _ONE_TIME
                and (traits(info).role != "new file" or name == "output")
            }
            self.host.remember(key, lasting | {_SUBJECT: form.subject.name}, form.subject.kind())
