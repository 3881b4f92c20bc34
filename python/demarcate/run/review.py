"""Step through the results of a folder, the worst first, and accept or exclude each."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.experiment.contact_sheet import worst_first
from demarcate.inputs.request import Request
from demarcate.io.guard import Guard
from demarcate.io.read import read_image
from demarcate.io.write import write_image
from demarcate.objects.overlay import PROPERTIES, stored_edits
from demarcate.run.corrected import follow_corrections
from demarcate.run.decisions import applied
from demarcate.run.lock import PRIVATE, holding
from demarcate.run.report import plates_of, stored_failures, write_report
from demarcate.run.store import Store


class Verdict(NamedTuple):
    name: str
    review: str
    """"accepted" or "excluded"."""
    shown: Image
    """Its overlay and its properties are as the reviewer left them."""
    opened: str
    """The fingerprint of the overlay file when it was opened."""


class Waiting(NamedTuple):
    names: list[str]
    """The images that have no verdict yet, the worst first."""
    total: int
    channel: int
    """In which the first one's cells were found, from 1."""


def review(root: Path, verdict: Verdict | None, log: Callable[[str], None]) -> Waiting:
    """Record a verdict, with its corrections, in all the folder's results."""
    if not (root / PRIVATE / "records").is_dir():
        raise InputError(f"{root} is no results folder. Name the output of Process Folder.")
    with holding(root, log) as drafts:
        store = Store(Guard(root, [], log), drafts, overwrite=False)
        store.reopen()
        if verdict is not None:
            if verdict.name not in store.current():
                raise InputError(f"{root} no longer holds results named {verdict.name}.")
            _keep_corrections(store, verdict, log)
            store.mark_reviewed(verdict.name, verdict.review)
            write_report(store, stored_failures(store), lambda line: None)
        records = {n: r for n, r in store.current().items() if store.overlay(n).exists()}
        waiting = {name: record.summary for name, record in records.items() if not record.review}
        names = worst_first(waiting, plates_of(store, {}, lambda line: None).flags)
        facts = waiting[names[0]].facts if names else {}
        return Waiting(names, len(records), int(facts.get("channel", 1)))


def _keep_corrections(store: Store, verdict: Verdict, log: Callable[[str], None]) -> None:
    name, path, settings = verdict.name, store.overlay(verdict.name), store.reopen()
    saved = read_image(path)
    if stored_edits(verdict.shown) != stored_edits(saved):
        ours = {key: verdict.shown.properties.get(key, "") for key in PROPERTIES}
        properties = {key: text for key, text in {**saved.properties, **ours}.items() if text}
        draft = store.drafts / "corrected.tif"
        write_image(draft, replace(saved, overlay=verdict.shown.overlay, properties=properties))
        store.guard.put(draft, path, verdict.opened)

    def needs_input() -> Request:
        raise InputError("Its corrections are saved. They reach the tables with the next run.")

    decided = settings.decided.options if settings.decided else {}
    options = applied(settings.parsed_options(), decided, store.drafts)
    try:
        follow_corrections(
            store, name, settings.model_copy(update={"options": options.model_dump()}), needs_input
        )
    except InputError as error:
        log(f"{name}: {error}")
