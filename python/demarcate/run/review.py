"""Step through the results of a folder, the worst first, and accept or exclude each."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from roifile import ImagejRoi

from demarcate.catalogue import CLASSIFY
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.progress import log, logging_to
from demarcate.experiment.contact_sheet import worst_first
from demarcate.inputs.request import Request
from demarcate.io.guard import PRIVATE
from demarcate.io.read import read_image
from demarcate.io.write import write_image
from demarcate.objects.overlay import PROPERTIES, stored_edits
from demarcate.run.corrected import follow_corrections
from demarcate.run.decisions import applied
from demarcate.run.folder import run_batch
from demarcate.run.report import plates_of, stored_failures, write_report
from demarcate.run.settings import RunSettings
from demarcate.run.sources import Reader, file_digest
from demarcate.run.store import Store, holding
from demarcate.tissue.command import imitated, in_place_of_options, with_strokes
from demarcate.tissue.model import TissueModel
from demarcate.tissue.options import ClassifyOptions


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


def review(root: Path, verdict: Verdict | None, reader: Reader | None = None) -> Waiting:
    """Record a verdict, with its corrections, in all the folder's results.

    Scribbles on tissue teach the folder's model instead, and their image waits to be seen again.
    """
    if not (root / PRIVATE / "records").is_dir():
        raise InputError(f"{root} is no results folder. Name the output of Process Folder.")
    with holding(root) as store:
        settings = store.reopen()
        if verdict is not None and verdict.name not in store.current():
            raise InputError(f"{root} no longer holds results named {verdict.name}.")
        if verdict is not None and (strokes := _strokes(verdict, settings)):
            settings = _retaught(store, verdict.name, strokes)
        else:
            return _judged(store, verdict)
    log(f"{verdict.name}: The model has learnt its scribbles. All results are made again.")
    options = ClassifyOptions.parse(settings.options)
    options = options.model_copy(update={"replace_model": options.save_model is not None})
    inputs, run = [*map(Path, settings.inputs)], settings.run_options()
    run_batch(CLASSIFY, inputs, root, options, run, replayed=settings, reader=reader)
    return review(root, None)


def _judged(store: Store, verdict: Verdict | None) -> Waiting:
    if verdict is not None:
        _keep_corrections(store, verdict)
        store.mark_reviewed(verdict.name, verdict.review)
        with logging_to(None):
            write_report(store, stored_failures(store))
    records = {n: r for n, r in store.current().items() if store.overlay(n).exists()}
    waiting = {name: record.summary for name, record in records.items() if not record.review}
    with logging_to(None):
        names = worst_first(waiting, plates_of(store, {}).flags)
    facts = waiting[names[0]].facts if names else {}
    return Waiting(names, len(records), int(facts.get("channel", 1)))


def _strokes(verdict: Verdict, settings: RunSettings) -> list[ImagejRoi]:
    """What the reviewer drew on a tissue image: in its overlay, or selected."""
    drawn = filter(None, [*verdict.shown.overlay, verdict.shown.selection])
    teaches = settings.command == CLASSIFY.name and verdict.review == "accepted"
    strokes = [roi for roi in drawn if teaches and "demarcate:" not in roi.props]
    if not all(roi.group or roi.name or roi.props for roi in strokes):
        raise InputError("A stroke has no class. Name it in the ROI's properties, or remove it.")
    return strokes


def _retaught(store: Store, name: str, strokes: list[ImagejRoi]) -> RunSettings:
    """The folder's settings, with a model that has learnt the strokes on one of its images."""
    settings, records = store.reopen(), store.current()
    options, decided = ClassifyOptions.parse(settings.options), settings.decided
    model = TissueModel.load(store.root / "models" / f"{name}.json")
    if not (decided and (options.same_classes or options.model)) or model.rule.kind == "kernel map":
        raise InputError("Scribbles need one model of method auto for all images. Remove them.")
    if gone := [record.path for record in records.values() if not record.path.exists()]:
        raise InputError(f"{gone[0]} has gone, and scribbles remake all results. Put it back.")
    if model.lessons is None or model.lessons.examples is None:
        best = worst_first({n: r.summary for n, r in records.items()}, defaultdict(list))[::-1]
        shown = (
            next((n for n in best if records[n].summary.facts.get(f"fraction_{entry.id}")), name)
            for entry in model.classes
        )
        labels = {n: read_image(store.root / "labels" / f"{n}.tif") for n in shown}
        taught = [Request(read_image(store.overlay(n)), {"scribbles": labels[n]}) for n in labels]
        model = imitated(model, taught, options)
    request = Request(read_image(store.overlay(name)), marks={"scribbles": strokes})
    read = [*map(file_digest, options.files().values()), records[name].digests[0]]
    changes = {
        "options": in_place_of_options(with_strokes(model, request, options)),
        "read": [*decided.read, *read],
        "notes": [*decided.notes, f"Scribbles on {name} were added in the review."],
        "outgrown": [*decided.outgrown, records[name].identity],
    }
    return settings.model_copy(update={"decided": decided.model_copy(update=changes)})


def _keep_corrections(store: Store, verdict: Verdict) -> None:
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
