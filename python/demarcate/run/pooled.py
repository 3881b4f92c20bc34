"""Run a command that makes one result of all its inputs, such as a model or a table of scores."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.core.progress import log, logging_to
from demarcate.inputs.pooled import Openers, PooledResult
from demarcate.io.guard import PRIVATE, Destination
from demarcate.io.names import ROI_SUFFIXES, TIFF_SUFFIXES, list_files
from demarcate.io.read import read_image
from demarcate.objects.overlay import stored_edits
from demarcate.run.job import open_request
from demarcate.run.options import RunOptions
from demarcate.run.pairing import pair
from demarcate.run.plan import Search, is_folder, plan
from demarcate.run.records import Record
from demarcate.run.settings import RunSettings
from demarcate.run.sources import Item, Reader


def run_pooled(
    command: Command,
    inputs: Sequence[Path],
    options: Options,
    run: RunOptions,
    reader: Reader | None = None,
) -> PooledResult:
    """Run on all of `inputs` that have their companions, and write the findings to `out`."""
    values = options.model_dump()
    if values["out"] is None and not command.writes:
        raise InputError(f"Name the file for the {command.gives} in 'out'.")
    search = Search(Path(values["out"] or PRIVATE).expanduser(), run.recursive, reader)
    paths = [each for path in inputs for each in _unpacked(path.expanduser(), command)]
    with logging_to(None):  # the files that are no images may be the ROIs
        items = plan(paths, search)
    for item in items:
        if item.fault:
            raise InputError(item.fault)
    for name, declared in command.options.model_fields.items():
        if traits(declared).role == "marks" and values[name] is not None:
            items = _paired(items, name, Path(values[name]).expanduser(), search)

    settings = RunSettings.of(command, options, run)
    openers = [partial(open_request, item, settings) for item in items]
    read = [path for item in items for path in item.paths]
    return pool_and_save(command, openers, options, read, run.overwrite)


def pool_and_save(
    command: Command, inputs: Openers, options: Any, read: Sequence[Path], overwrite: bool
) -> PooledResult:
    """The option `out`, if it is given, is checked before the work."""
    if options.out is None:
        return command.pool(inputs, options)
    destination = Destination(Path(options.out), [*read, *options.files().values()], overwrite)
    destination.check(command.writes)
    destination.write((findings := command.pool(inputs, options)).files)
    return findings


def _unpacked(path: Path, command: Command) -> list[Path]:
    """A results folder stands for its labels or, to learn from, for its reviewed images."""
    if not (path / PRIVATE).is_dir():
        return [path]
    if command.gives != "model":
        return [path / "labels"]
    overlays = list_files(path / "overlays", TIFF_SUFFIXES) if (path / "overlays").is_dir() else []
    if reviewed := list(filter(_is_reviewed, overlays)):
        return reviewed
    raise InputError(
        f"No image in {path} has been reviewed. Correct some of its overlays in ImageJ first."
    )


def _is_reviewed(overlay: Path) -> bool:
    """Accepted, or corrected and not excluded."""
    path = overlay.parents[1] / PRIVATE / "records" / f"{overlay.stem}.json"
    if path.is_file() and (record := Record.read(path)) and record.review:
        return record.review == "accepted"
    return bool(stored_edits(read_image(overlay, lazy=True)))


def _paired(items: list[Item], option: str, path: Path, search: Search) -> list[Item]:
    """The items that have a companion in `path`. What is left over on either side is told."""
    if path.is_file() and option != "within" and len({item.source.paths for item in items}) > 1:
        raise InputError(f"There are several inputs, so '{option}' must be a folder.")
    items = pair(items, option, "marks", path, search)
    paired, faulty = [i for i in items if not i.fault], [i for i in items if i.fault]
    if not paired:
        raise InputError(f"{faulty[0].name}: {faulty[0].fault}")
    if faulty:
        log(f"Left out: {len(faulty)} of the inputs. {faulty[0].name}: {faulty[0].fault}")
    if is_folder(path):
        used = {file.resolve() for item in items for file in item.paths}
        folders = search.walk(path, ROI_SUFFIXES)
        if spare := [file for files in folders for file in files if file.resolve() not in used]:
            log(f"Left out: {len(spare)} in '{option}' with no input, such as {spare[0].name}.")
    return paired
