"""Apply a command to files and folders."""

import errno
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from demarcate import __version__
from demarcate.catalogue import Command, commands
from demarcate.core.engine import Engine, guarded
from demarcate.core.errors import InputError, explained
from demarcate.core.options import Options, traits
from demarcate.core.progress import log, logging_to, steps
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import mismatch
from demarcate.io.guard import fingerprint
from demarcate.io.names import natural_key
from demarcate.objects.store import Objects
from demarcate.run.corrected import follow_corrections
from demarcate.run.decisions import applied, decide, holds, is_outgrown, new_files
from demarcate.run.job import NeedsChunks, memory_needed, open_request, process
from demarcate.run.options import RunOptions
from demarcate.run.pairing import pair
from demarcate.run.plan import Search, plan
from demarcate.run.report import Failure, write_report
from demarcate.run.settings import Decided, RunSettings, absolute
from demarcate.run.sources import Item, Reader
from demarcate.run.store import TABLE, Store, holding
from demarcate.run.writer import Draft


@dataclass
class Report:
    """How each item of a run ended, by name."""

    made: dict[str, Summary] = field(default_factory=dict)
    kept: dict[str, Summary] = field(default_factory=dict)
    """Done by an earlier run."""
    failed: dict[str, str] = field(default_factory=dict)


def run_batch(
    command: Command,
    inputs: Sequence[Path],
    out: Path,
    options: Options,
    run: RunOptions,
    *,
    replayed: RunSettings | None = None,
    reader: Reader | None = None,
) -> Report:
    """Write the results of all inputs to `out`, going on past those that fail.

    A run that is `replayed` gives its decisions, and each of its inputs' plate maps.
    Each failure and note is logged as it happens. Progress is reported as the task "Files".
    """
    if command.movie and run.chunk_size is not None:
        raise InputError(f"{command.name} works frame by frame. Leave 'chunk_size' out.")
    out, settings = absolute(out), RunSettings.of(command, options, run, map(absolute, inputs))
    if replayed and replayed.plate_maps and settings.inputs == replayed.inputs:
        settings.plate_maps = replayed.plate_maps
    if settings.plate_map is not None:
        read_plate_map(Path(settings.plate_map))  # a fault in it shows before the work
    items = _planned(settings, out, reader)
    images = [path for item in items for path in item.paths]
    read = [*images, *options.files().values(), *run.files().values()]
    with _saying_when_full(out), holding(out, read, run.overwrite) as store:
        earlier = replayed.decided if replayed else _earlier_decisions(store, items)
        found: dict[str, Objects] = {}
        if earlier is None or not holds(earlier, settings, items):
            decided = decide(settings, items, found)
        elif replayed:
            decided = earlier
        else:
            decided, items = _renewed(earlier, settings, items, store, reader)
        for note in decided.notes if earlier is None or decided.notes != earlier.notes else ():
            log(note)
        settings = settings.model_copy(update={"decided": decided})
        items = store.admit(settings, items)
        files = new_files(options, decided.options, images)
        each = applied(options, decided.options, store.drafts)
        settings = settings.model_copy(update={"options": each.model_dump()})
        needed = partial(memory_needed, items, settings)
        with Engine(run.workers, run.scheduler, needed) as engine:
            return _Run(settings, store, engine, found).finish(items, files)


def _planned(settings: RunSettings, out: Path, reader: Reader | None) -> list[Item]:
    """The inputs, each with its second images and ROIs."""
    command, search = commands()[settings.command], Search(out, settings.recursive, reader)
    items = plan([*map(Path, settings.inputs)], search, command.movie, settings.run_options())
    for name, declared in command.options.model_fields.items():
        role, value = traits(declared).role, settings.options[name]
        if role in ("image", "marks") and value is not None:
            items = pair(items, name, role, Path(value), search)
    return items


def _renewed(
    earlier: Decided, settings: RunSettings, items: list[Item], store: Store, reader: Reader | None
) -> tuple[Decided, list[Item]]:
    """Decide again if the study has outgrown its decisions. Also returns all that is to be run."""
    assert store.settings is not None
    unfinished = any(record.identity in earlier.outgrown for record in store.records.values())
    whole = settings.added_to(store.settings)
    size = len(store.records) + sum(not item.fault for item in items) - len(store.known(items))
    if not (unfinished or is_outgrown(earlier, whole, items, size)):
        return earlier, items
    named = {item.paths[0] for item in items}
    with logging_to(None):
        found = guarded(lambda old: _planned(old, store.root, reader), store.settings)
    others = [] if isinstance(found, Exception) else [i for i in found if i.paths[0] not in named]
    study = sorted([*items, *store.remakeable(others)], key=lambda item: natural_key(item.paths[0]))
    if unfinished:
        return earlier, study
    decided = decide(whole, study, {})
    if decided.shaping == earlier.shaping:
        return decided, items
    outgrown = f"The study has outgrown what was decided from its first {earlier.images} image(s)"
    if len(store.remakeable(study)) < len(store.records):
        log(
            f"{outgrown}. That stays, since some results have corrections, or their inputs have "
            "changed or moved. To decide again, run all of it into a new folder."
        )
        return earlier, items
    log(f"{outgrown}. All results are made again.")
    identity = settings.model_copy(update={"decided": earlier}).identity()
    return decided.model_copy(update={"outgrown": [identity]}), study


def _earlier_decisions(store: Store, items: list[Item]) -> Decided | None:
    """Those of the output folder, unless none of the results that they were made for can stay."""
    earlier = store.settings
    if earlier is None or earlier.version != __version__ or store.would_replace_all(items):
        return None
    return earlier.decided


@dataclass
class _Run:
    settings: RunSettings
    """With the options that each input gets."""
    store: Store
    engine: Engine
    found: dict[str, Objects]
    """By name, those of the inputs that the run was decided from."""
    report: Report = field(default_factory=Report)

    def finish(self, items: list[Item], files: list[Callable[[], None]]) -> Report:
        todo = [item for item in steps(items, "Earlier results", len(items)) if self._is_due(item)]
        for item, result in steps(self._drafts(todo), "Files", len(todo)):
            if isinstance(result, Exception):
                self._fail(item, result)
            else:
                self._publish(item, result)
        for write in files if self.report.made or self.report.kept else ():
            write()
        for item in items:
            if item.name not in self.report.failed:
                self._follow_corrections(item)
        self._write_overview(items)
        return self.report

    def _is_due(self, item: Item) -> bool:
        done = InputError(item.fault) if item.fault else guarded(self.store.is_done, item)
        if isinstance(done, Exception):
            self._fail(item, done)
            self.store.mark_stale(item.name)
        elif done:
            self.report.kept[item.name] = self.store.records[item.name].summary
        return done is False

    def _drafts(self, items: list[Item]) -> Iterator[tuple[Item, Draft | Exception]]:
        work = partial(process, settings=self.settings, drafts=self.store.drafts)
        portable = [item for item in items if item.portable and item.name not in self.found]
        here = [item for item in items if not item.portable or item.name in self.found]
        for index, result in self.engine.attempt(work, portable):
            if isinstance(result, NeedsChunks):
                here.append(portable[index])
            else:
                yield portable[index], result
        for item in here:
            found = self.found.pop(item.name, None)
            yield item, guarded(partial(work, engine=self.engine, found=found), item)

    def _publish(self, item: Item, draft: Draft) -> None:
        if error := guarded(partial(self.store.publish, item), draft):
            return self._fail(item, error)
        if not self.report.made:
            self.store.write_overview({})
        self.report.made[item.name] = draft.summary
        for note in filter(None, [*draft.summary.notes, draft.summary.storage]):
            log(f"{item.name}: {note}")

    def _fail(self, item: Item, error: Exception) -> None:
        self.report.failed[item.name] = why = _explain(error)
        log(f"{item.name}: {why}")

    def _follow_corrections(self, item: Item) -> None:
        name, opener = item.name, partial(open_request, item, self.settings)
        follow = partial(follow_corrections, self.store, name, self.settings)
        if isinstance(followed := guarded(follow, opener), Exception):
            log(f"overlays/{name}.tif has changes that were not used: {_explain(followed)}")
        elif followed:
            done = self.report.made if name in self.report.made else self.report.kept
            done[name] = self.store.records[name].summary
            log(f"{name}: Its results now follow the corrections in overlays/{name}.tif.")

    def _write_overview(self, items: list[Item]) -> None:
        store, records = self.store, self.store.current()
        if not store.has_results():
            return
        for name in self.report.kept:
            file = f"tables/{name}.csv"
            if guarded(fingerprint, store.root / file) != records[name].files.get(file):
                log(f"{file} has changes of yours. {TABLE} has its rows as they were found.")
        problems = self.report.failed
        failed = {
            item.name: Failure(problems[item.name], item.fields, str(item.paths[0]))
            for item in items
            if item.name in problems
        }
        plates = write_report(store, failed)
        for name, summary in self.report.made.items():
            for own, usual in zip(summary.units, plates.units, strict=True):
                if own != usual and (summary.frames or own == summary.unit):
                    log(
                        f"{name}: {mismatch(own, usual)}. In {TABLE} its numbers in that unit "
                        f"have columns of their own, whose names end in _{own}."
                    )


def _explain(error: Exception) -> str:
    """One line on why an item failed. A full disk ends the whole run instead."""
    if _is_full(error):
        raise error
    return explained(error)


def _is_full(error: BaseException | None) -> bool:
    """Whether a full disk is behind `error`. NumPy gives no number for that, only its words."""
    if isinstance(error, OSError):
        short_write = re.fullmatch(r"\d+ requested and \d+ written", str(error))
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or bool(short_write)
    return error is not None and _is_full(error.__context__)


@contextmanager
def _saying_when_full(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _is_full(error):
            raise
        raise InputError(
            f"There is no room left in {folder}. "
            "Free some, and run the same command again: it resumes."
        ) from None
