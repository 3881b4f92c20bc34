"""Review Folder: open a folder's results one after another, to be corrected and judged."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from demarcate.core.errors import InputError
from demarcate.core.options import Options, option
from demarcate.imagej import results, settings
from demarcate.imagej.dialog import Task
from demarcate.imagej.forms import Form
from demarcate.imagej.host import Host
from demarcate.imagej.menu import REVIEW, UNDER_REVIEW
from demarcate.imagej.subject import reader_of
from demarcate.imagej.window import Window, send
from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.run.review import Verdict, review
from demarcate.run.store import PLOT, SUMMARY, TIME_PLOT

_VERDICTS = {"accept": "accepted", "exclude": "excluded"}
_HOW = (
    "Correct cells with the Demarcate Tool, or scribble on tissue, then choose Accept Image (F1) "
    "or Exclude Image."
)


class ReviewOptions(Options):
    input: str | None = option(None, "Results folder", "The output of Process Folder.", role="file")
    action: Literal["open", "accept", "exclude"] = option(
        "open", "Action", "Open the worst image that has no verdict, or first judge the open one."
    )


class ReviewTask(Task):
    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        summary = f"Open the worst image of a results folder that has no verdict yet. {_HOW}"
        fields = {"input": ReviewOptions.model_fields["input"]}
        return {REVIEW: Form("Review Folder", summary, {"": fields})}

    def parse(self, values: Mapping[str, Any]) -> tuple[ReviewOptions]:
        (options,) = settings.parse(values, ReviewOptions)
        if options.action == "open" and options.input is None:
            raise InputError("Option 'input' is missing. Name the results folder.")
        return (options,)

    def run(self, values: Mapping[str, Any]) -> str:
        (options,) = self.parse(values)
        if options.action == "open":
            root = Path(str(options.input)).expanduser().absolute()
            waiting = review(root, None)
        else:
            window = self.window
            try:
                folder, name, opened = map(str, json.loads(window.properties[UNDER_REVIEW]))
            except (KeyError, ValueError, TypeError):
                raise InputError(f"'{window.title}' was not opened by {self.menu}") from None
            verdict = Verdict(name, _VERDICTS[options.action], window.image(lazy=True), opened)
            waiting = review(root := Path(folder), verdict, reader_of(self.host))
            window.call("close")
            show_summary(self.host, root, only_open=True)
        if not waiting.names:
            self.host.log(line := f"All {waiting.total} images of {root} have a verdict.")
            return line
        path = root / "overlays" / f"{waiting.names[0]}.tif"
        about = json.dumps([str(root), waiting.names[0], fingerprint(path)])
        image = read_image(path)
        image = replace(image, properties={**image.properties, UNDER_REVIEW: about})
        send(self.host, image, "show", title=path.name, channel=waiting.channel)
        return f"{len(waiting.names)} of {waiting.total} to go. Correct it, and accept it with F1."


def show_summary(host: Host, root: Path, only_open: bool = False) -> None:
    """A folder's table and plots, in place of earlier ones. With `only_open`, no new window."""
    for title, file in ((f"Plot of {root.name}", PLOT), (f"Time course of {root.name}", TIME_PLOT)):
        if earlier := Window.find(host, title):
            earlier.call("close")
        if (earlier or not only_open) and (root / file).exists():
            host.call("show", path=root / file, title=title)
    table = f"Summary of {root.name}"
    if not only_open or results.rows(host, title=table):
        rows = pd.read_csv(root / SUMMARY, dtype={"file": str}).dropna(axis=1, how="all")
        results.show(host, table, "", rows)
