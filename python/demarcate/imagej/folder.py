"""Process Folder: the shell's folder run, with Bio-Formats for microscopes' own files."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from demarcate.catalogue import commands
from demarcate.core.errors import InputError
from demarcate.core.options import Options, option
from demarcate.core.progress import listening
from demarcate.imagej import settings
from demarcate.imagej.dialog import Task
from demarcate.imagej.forms import SETTINGS, Form, Row
from demarcate.imagej.menu import FOLDER, REVIEW
from demarcate.imagej.review import show_summary
from demarcate.imagej.settings import choices_of
from demarcate.imagej.subject import Subject, files_in, reader_of
from demarcate.run.folder import run_batch
from demarcate.run.imagers import recognise
from demarcate.run.options import RunOptions
from demarcate.run.patterns import describe_grouping, propose
from demarcate.run.store import SHEET

_FIRST = ("input", "output", "command")
_READOUTS = ("count", "percent_covered", "percent_positive", "per_mm2", "area", "mean_c1")


@cache
def folder_options() -> type[RunOptions]:
    """The first step of Process Folder. It depends on which commands there are."""
    names = tuple(name for name, command in commands().items() if command.gives_labels)
    choice: Any = Literal
    return create_model(
        "FolderOptions",
        __base__=RunOptions,
        input=(str | None, option(None, "Input folder", "The images' folder.", role="file")),
        output=(str | None, option(None, "Output folder", "For the results.", role="new file")),
        command=(choice[names], option("split", "Command", "What to do with each image.")),
    )


class FolderTask(Task):
    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        fields = folder_options().model_fields
        command = commands()[values.get("command", "segment")]
        menus = {name: commands()[name].menu.rstrip(".") for name in choices_of(fields["command"])}
        return {
            FOLDER: Form(
                "Process Folder",
                "Run a command on every image of a folder. An interrupted run goes on from where "
                "it stopped. The command's own options come next.",
                {"": fields},
                lists={"command": menus},
                suggestions={"readout": _READOUTS},
                bottom=[Row("advice", "Use the Suggested Pattern", "pattern"), SETTINGS],
                advanced=RunOptions.advanced(),
                defaults={"command": "segment"},
            ),
            f"{FOLDER}.{command.name}": Form(
                f"Process Folder: {menus[command.name]}",
                command.summary,
                {"": command.options.model_fields},
                Subject.of_folder(self.host, values),
                tips=["Folders of images and ROIs pair with the inputs by file name."],
                bottom=[SETTINGS],
                advanced=command.options.advanced(),
            ),
        }

    def advise(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return advice(files_in(self.host, values), values["pattern"].strip())

    def parse(self, values: Mapping[str, Any]) -> tuple[Any, Options]:
        folder: Any = settings.check(folder_options(), values)
        for name in ("input", "output"):
            if getattr(folder, name) is None:
                raise InputError(f"Option '{name}' is missing. Name the {name} folder.")
        if not Path(folder.input).expanduser().exists():
            raise InputError(f"Option 'input' is {folder.input}, which does not exist.")
        return settings.parse(values, folder_options(), commands()[folder.command].options)

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        folder, options = self.parse(values)
        return {name: getattr(folder, name) for name in _FIRST} | settings.changed(folder, options)

    def run(self, values: Mapping[str, Any]) -> str:
        folder, options = self.parse(values)
        run = RunOptions.parse(folder.model_dump(include=set(RunOptions.model_fields)))
        if self.host.in_process and run.workers is None:
            # A new process would begin by running the user's script again.
            run = run.model_copy(update={"workers": 1})
        files = "Looking at the files", 0, 1

        def show_files(task: str, done: int, total: int) -> None:
            """Whichever step inside a file reports."""
            nonlocal files
            files = (f"{total:,} files", done, total) if task == "Files" else files
            self.host.progress(*files)

        command, reader = commands()[folder.command], reader_of(self.host)
        root = Path(folder.output).expanduser().absolute()
        with listening(show_files):
            report = run_batch(command, [Path(folder.input)], root, options, run, reader=reader)
        tally = (
            f"{len(report.made)} done, {len(report.kept)} done before, {len(report.failed)} failed"
        )
        self.host.log(f"{tally}. The results are in {folder.output}")
        failures = " The Log names the files that failed, and says why." * bool(report.failed)
        if self.host.about.is_person and (root / SHEET).exists():
            self._show(root, f"{tally}.{failures}")
        elif failures:
            raise InputError(f"{tally}.{failures}")
        return tally

    def _show(self, root: Path, tally: str) -> None:
        """The summary and the plot open in ImageJ, and the page is offered."""
        show_summary(self.host, root)
        self.host.remember(REVIEW, {"input": root})
        page = "The report shows every image with its outlines, the most doubtful first."
        text, path = f"{tally}\n{page}", root / SHEET
        self.host.call("offer_report", title="Process Folder", text=text, path=path)


def advice(files: Sequence[Path], pattern: str) -> dict[str, str]:
    """A "line" on how `pattern` groups the files, and perhaps the "proposal" of another."""
    if not files:
        return {"line": "Name a folder that holds images."}
    lines = describe_grouping(files, pattern or None)
    proposed = None if recognise(files) else propose([file.name for file in files])
    text = "\n".join(lines or [f"Each of the {len(files):,} files is an image."])
    if proposed is None or proposed == pattern:
        return {"line": text}
    return {"line": f"{text}\nTheir names suggest the pattern {proposed}", "proposal": proposed}
