"""One request from the plugin, through the worker or in process, from start to end."""

import json
import traceback
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, cast

from demarcate.catalogue import commands
from demarcate.core.errors import Cancelled, InputError
from demarcate.core.options import traits
from demarcate.core.progress import listening
from demarcate.imagej import macro
from demarcate.imagej.forms import Form
from demarcate.imagej.host import Host
from demarcate.imagej.menu import CHECK, FOLDER, HELPERS, REVIEW
from demarcate.imagej.options import ONE_TIME

if TYPE_CHECKING:
    from demarcate.imagej.tissue import TissueTask

_TASKS = {
    "objects": "task:ImageTask",
    "measurements": "measuring:MeasuringTask",
    "classes": "tissue:TissueTask",
    "correction": "correction:CorrectionTask",
    "model": "training:TrainingTask",
    "scores": "scoring:ScoringTask",
}
"""By what a command gives. Each is imported when it is first needed."""


class Task(Protocol):
    """What a menu entry does."""

    menu: str
    shown: dict[str, Any]
    """After a run, the options that it took from what ImageJ showed."""

    def forms(self, values: Mapping[str, Any]) -> Mapping[str, Form]:
        """Its dialogs in order, by the name that each one's settings are remembered under."""

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse bad values, and return those that a macro has to repeat."""

    def run(self, values: Mapping[str, Any]) -> str:
        """Do the work, and return a line for the status bar."""

    def preview(self, values: Mapping[str, Any]) -> str:
        """Change the overlay and nothing else."""


class Advising(Protocol):
    """A task with a dialog that shows more than a preview's one line."""

    def advise(self, values: Mapping[str, Any]) -> list[Any]:
        """A text, and the further fields that the dialog's row expects."""


def handle(request: list[bytes], host: Host) -> list[Any]:
    """The fields of the message that ends the conversation. No error gets past this."""
    try:
        with listening(host.progress):
            return _dispatch([field.decode() for field in request], host)
    except Cancelled:
        return ["cancelled", "The command was cancelled."]
    except InputError as error:
        return ["failed", str(error)]
    except MemoryError:
        return ["failed", "There is not enough memory. Crop the image, or use Process Folder."]
    except OSError as error:
        return ["failed", f"A file could not be read or written: {error}"]
    except Exception as error:
        host.log(traceback.format_exc())
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return ["failed", f"Demarcate failed ({cause}). Please report this, with the Log."]


def task_for(name: str, host: Host) -> Task:
    if name == FOLDER:
        from demarcate.imagej.folder import FolderTask

        return FolderTask(host)
    if name == REVIEW:
        from demarcate.imagej.review import ReviewTask

        return ReviewTask(host)
    if name not in commands():
        known = ", ".join([*commands(), FOLDER])
        raise InputError(f"Unknown command '{name}'. The commands are: {known}.")
    command = commands()[name]
    task: Task = resolve_name(f"demarcate.imagej.{_TASKS[command.gives]}")(command, host)
    return task


def _dispatch(request: list[str], host: Host) -> list[Any]:
    kind, subject, *rest = request
    values: dict[str, Any]
    if kind == "macro":
        values = macro.parse(rest[0], lambda name: host.text("variable", name))
    else:
        values = dict(zip(rest[::2], rest[1::2], strict=True))
    if kind == "press":
        cast("TissueTask", _Dialog(host, **json.loads(subject)).task).press(values["button"])
        return ["done"]
    if kind == "row":
        from demarcate.imagej.pointing import show_row

        show_row(host, subject, values)
        return ["done"]
    if kind in ("ok", "other", "preview", "advice"):
        return _Dialog(host, **json.loads(subject)).answered(kind, values)
    name, _, action = subject.partition(":")
    if name in HELPERS:
        return _run_helper(name, values, host)
    if kind == "menu" and not action:
        return _Dialog(host, name).opened()
    task = task_for(name, host)
    if action:
        values = {"action": action, **values}
    if action and kind == "menu":
        from demarcate.imagej.correction import pointed_at

        if (pointed := pointed_at(host, action)) is None:
            return ["cancelled", "There is no object under the mouse."]
        values |= pointed
    return _run(task, values, host)


def _run(task: Task, values: Mapping[str, Any], host: Host) -> list[Any]:
    checked = task.check(values)
    status = task.run(values)
    host.call("record", macro.run_arguments(task.menu, task.shown | checked))
    host.call("status", status)
    return ["done"]


def _run_helper(name: str, values: Mapping[str, Any], host: Host) -> list[Any]:
    if values:
        raise InputError(f"Unknown option '{next(iter(values))}'. {HELPERS[name]} has none.")
    (_check_installation if name == CHECK else _open_demo)(host)
    host.call("record", macro.run_arguments(HELPERS[name], {}))
    return ["done"]


def _check_installation(host: Host) -> None:
    from demarcate.imagej.doctor import check_from_inside

    healthy, findings = check_from_inside(host)
    for line in findings.splitlines():
        host.log(line)
    if not healthy:
        raise InputError("The installation has a fault. The Log says how to mend it.")


def _open_demo(host: Host) -> None:
    from demarcate.demo import demo_scene
    from demarcate.imagej.window import temporary_tiff

    scene = demo_scene()
    for image in (scene.image, scene.mask):
        with temporary_tiff(image) as path:
            host.call("show", path, image.name)


class _Dialog:
    """Its state travels with it, so that the worker is free, or may die, while it is open."""

    def __init__(
        self,
        host: Host,
        name: str,
        step: int = 0,
        more: bool = False,
        earlier: dict[str, Any] | None = None,
    ) -> None:
        self.host, self.name, self.step, self.more = host, name, step, more
        self.earlier = earlier or {}
        self.task = task_for(name, host)

    def _form(self) -> tuple[str, Form]:
        return list(self.task.forms(self.earlier).items())[self.step]

    def opened(self) -> list[Any]:
        key, form = self._form()
        values = self.host.recall(key)
        answered = {name: self.earlier[name] for name in form.fields if name in self.earlier}
        if any(values.get(name) != answer for name, answer in answered.items()):
            values = answered  # what was remembered went with other answers
        return self._ask(values, form.needs_more(values))

    def _ask(self, values: Mapping[str, Any], more: bool, error: str = "") -> list[Any]:
        state = {"name": self.name, "step": self.step, "more": more, "earlier": self.earlier}
        return ["ask", *self._form()[1].describe(json.dumps(state), values, more, error)]

    def answered(self, button: str, answers: Mapping[str, str]) -> list[Any]:
        answers = self._form()[1].given(answers)
        if button == "other":
            return self._ask(answers, more=True)
        values = self.earlier | answers
        if button == "advice":
            return ["done", *cast(Advising, self.task).advise(values)]
        if button == "preview":
            return ["done", self.task.preview(values)]
        try:
            self._remember(self.task.check(values))
        except InputError as error:
            return self._ask(answers, self.more, str(error))
        if self.step + 1 < len(self.task.forms(values)):
            return _Dialog(self.host, self.name, self.step + 1, earlier=values).opened()
        checked = self.task.check(values)
        reply = _run(self.task, values, self.host)
        if self.name in commands() and commands()[self.name].gives_labels:
            self._hand_to_folder(self.task.shown | checked)
        return reply

    def _hand_to_folder(self, values: Mapping[str, Any]) -> None:
        """Process Folder opens with what was just tuned on one image, but for windows and ROIs."""
        options = commands()[self.name].options
        fields, saving = options.model_fields, options.saving()
        lasting = {
            name: value
            for name, value in values.items()
            if name in fields.keys() - saving and traits(fields[name]).role in ("value", "file")
        }
        self.host.call("remember", f"{FOLDER}.{self.name}", macro.compose(lasting))

    def _remember(self, values: Mapping[str, Any]) -> None:
        """A later dialog may have changed an earlier one's answer."""
        for key, form in list(self.task.forms(self.earlier).items())[: self.step + 1]:
            lasting = {
                name: values[name]
                for name, info in form.fields.items()
                if name in values
                and name not in ONE_TIME
                and (traits(info).role != "new file" or name == "output")
            }
            self.host.call("remember", key, macro.compose(lasting))
