"""The output folder: which results it holds, and how new ones get in whole.

Results are written under `.demarcate/drafts` and then renamed into place. A record claims the
names first, and a private copy of the table comes last. Results count as finished once that copy
has its fingerprint, so a run that is killed at any point can be resumed.
"""

import json
import os
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import locket

from demarcate.core.errors import InputError
from demarcate.core.progress import log
from demarcate.io.atomic import atomically
from demarcate.io.guard import PRIVATE, SET_ASIDE, Guard, Ledger, fingerprint
from demarcate.run.records import Record, Ruling, match, whereabouts
from demarcate.run.settings import RunSettings
from demarcate.run.sources import Item
from demarcate.run.writer import FOLDERS, Draft

SETTINGS, TABLE, SUMMARY = "settings.json", "all-tables.csv", "summary.csv"
SHEET, METHODS = "contact-sheet.html", "methods.txt"
PLOT, TIME_PLOT = "plot.png", "timecourse.png"
_OVERVIEW = (SETTINGS, TABLE, SUMMARY, SHEET, METHODS)
"""Of the files that speak of a whole run, those that every run has."""
_OR_OVERWRITE = "Choose another output folder, or set 'overwrite', which"


@contextmanager
def holding(root: Path, inputs: Iterable[Path] = (), overwrite: bool = False) -> Iterator["Store"]:
    """Keep a second run out of `root`. A run with no result leaves no trace."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Name a folder for the results.")
    existed, private = root.exists(), root / PRIVATE
    private.mkdir(parents=True, exist_ok=True)
    (private / "lock").touch()
    held, drafts = ExitStack(), private / "drafts"
    try:
        held.enter_context(locket.lock_file(str(private / "lock"), timeout=0))
    except locket.LockError:
        raise InputError(f"Another run is writing to {root}. Wait for it.") from None
    except OSError:
        log(f"The file system of {root} has no locks. Start no other run there during this one.")
    try:
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(exist_ok=True)
        yield Store(Guard(root, inputs), drafts, overwrite)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        held.close()
        if not any(private.glob("records/*.json")):
            shutil.rmtree(private, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    root.rmdir()


class Store:
    """An output folder, as seen by the one run that holds it."""

    def __init__(self, guard: Guard, drafts: Path, overwrite: bool) -> None:
        self.guard, self.root, self.drafts, self.overwrite = guard, guard.root, drafts, overwrite
        self.private = self.root / PRIVATE
        self._overview = Ledger(guard, self.private / "overview.json")
        self.records: dict[str, Record] = {}
        self.settings: RunSettings | None = None
        """Those of the results that the folder holds."""
        self._identity, self._begun = "", False
        self._earlier: dict[str, str] = {}
        self._load()

    def reopen(self) -> RunSettings:
        """Take the folder's own settings, to change its results outside a run."""
        identities = [record.identity for record in self.records.values() if record.done]
        if self.settings is None or len(set(identities)) != 1:
            raise InputError(f"{self.root} holds no finished results. Run Process Folder first.")
        self._identity = identities[0]
        return self.settings

    def known(self, items: Sequence[Item]) -> dict[str, Item]:
        """Those of `items` that have results here, by the name of their record."""
        named, earlier = match(items, self.records, self.root, "")
        return {earlier[i.name]: i for i in named if i.name in earlier and not i.fault}

    def would_replace_all(self, items: Sequence[Item]) -> bool:
        """Whether 'overwrite' is set, and every result here is of one of `items`, since changed."""
        known = self.known(items) if self.overwrite else {}
        changed = (n in known and r.digests != known[n].digests() for n, r in self.records.items())
        return self.overwrite and all(changed)

    def remakeable(self, items: Sequence[Item]) -> list[Item]:
        """Those of `items` that have results here, from the same bytes and with no corrections."""

        def is_plain(name: str, item: Item) -> bool:
            record, found = self.records[name], fingerprint(self.overlay(name))
            untouched = found in ("", record.files.get(f"overlays/{name}.tif"))
            return record.digests == item.digests() and (untouched or self.overwrite)

        return [item for name, item in self.known(items).items() if is_plain(name, item)]

    def admit(self, settings: RunSettings, items: Sequence[Item]) -> list[Item]:
        """Take results of these settings, or refuse. Returns `items` with their names here."""
        earlier, self._identity = self.settings, settings.identity()
        named, self._earlier = match(items, self.records, self.root, self._identity)
        kinds = {Path(file).parts[0] for record in self.records.values() for file in record.files}
        for place in (*sorted({*FOLDERS, *kinds}), *_OVERVIEW):
            self.guard.check(self.root / place)
        outgrown = settings.decided.outgrown if settings.decided else []
        foreign = any(self.records[name].identity not in outgrown for name in self._outdated())
        if foreign and not self.overwrite:
            raise InputError(
                f"{self.root} holds results from other settings or another version. "
                f"{_OR_OVERWRITE} replaces the untouched results of these inputs, and moves all "
                f"others to {self.root / SET_ASIDE}."
            )
        for file in () if self.records else _OVERVIEW:
            self.guard.check_free(self.root / file, self.overwrite)
        self.settings = settings
        if earlier is not None and (self.has_results() or (self.records and not foreign)):
            self.settings = settings.added_to(earlier)
        return named

    def is_done(self, item: Item) -> bool:
        """Whether the folder holds the results of exactly this input."""
        record = self.records.get(item.name)
        if record is None or record.identity != self._identity or not record.done:
            return False
        if item.name not in self._earlier or record.digests != item.digests():
            if self.overwrite:
                return False
            raise InputError(
                f"{self.root} holds results of this name from another or a changed input. "
                f"{_OR_OVERWRITE} makes them again, and keeps those that you have edited in "
                f"{self.root / SET_ASIDE}. The other inputs' results stay as they are."
            )
        summary = record.summary.model_copy(update={"fields": item.fields})
        moved = {"summary": summary, **whereabouts(item, self.root)}
        self._save(item.name, record.model_copy(update=moved))
        whole = all(os.path.lexists(self.root / file) for file in record.files)
        return whole and self._has_table(item.name)

    def publish(self, item: Item, draft: Draft) -> None:
        """Move a draft's files to their places."""
        name, files = item.name, draft.files
        known = self.records.get(name)
        for file in files:
            ours = (known and file in known.files) or fingerprint(self.root / file) == files[file]
            self.guard.check_free(self.root / file, self.overwrite or ours)
        self._begin()
        earlier = self._earlier.get(name, name)
        judged = self.records.get(earlier) or Record.read(self._verdict_path(earlier))
        # Where results are only being completed, those still there may hold the user's edits.
        kept, origin = {}, (self._identity, draft.digests)
        if known and known.corrected and not os.path.lexists(self.overlay(name)):
            self._drop(name, replaced=False)  # they follow corrections that are gone
        elif known and known.done and (known.identity, known.digests) == origin:
            kept = {f: was for f, was in known.files.items() if os.path.lexists(self.root / f)}
        else:
            for old in {name, earlier} & self.records.keys():
                self._drop(old, replaced=old == self._earlier.get(name))
        new, table = sorted(files.keys() - kept.keys()), draft.folder / "tables" / f"{name}.csv"
        for file in new:  # once it is claimed, another file there would pass for an edited result
            if fingerprint(self.root / file) != files[file]:
                self.guard.clear(self.root / file)
        record = Record(
            identity=self._identity,
            digests=draft.digests,
            **whereabouts(item, self.root),
            files=files | kept,
            summary=draft.summary,
            done=True,
            review=known.review if known and kept else self._verdict(name, judged, draft),
        )
        self._save(name, record)
        rows = table.read_bytes()
        for file in new:
            self.guard.put(draft.folder / file, self.root / file)
        self.table(name).write_bytes(rows)
        self._verdict_path(earlier).unlink(missing_ok=True)

    def _verdict(self, name: str, judged: Record | None, draft: Draft) -> Ruling | None:
        """An exclusion holds for the same image, and an acceptance for the same outlines of it."""
        if judged is None or judged.review is None:
            return None
        if judged.digests[0] != draft.digests[0]:
            changed = "image"
        elif judged.review == "accepted" and _labels(judged.files) != _labels(draft.files):
            changed = "outlines"
        else:
            return judged.review
        log(f"{name}: It was {judged.review}, but its {changed} changed. Review it again.")
        return None

    def overlay(self, name: str) -> Path:
        """The file in which an input's objects are corrected."""
        return self.root / "overlays" / f"{name}.tif"

    def follow(self, name: str, draft: Draft, corrected: str) -> None:
        """Put in place the results of the overlay file that has the fingerprint `corrected`.

        That file stays the user's. If this is cut short, the next run does it again.
        """
        record = self.records[name]
        files = {f: new for f, new in draft.files.items() if self.root / f != self.overlay(name)}
        for file, new in files.items():
            if fingerprint(self.root / file) != new:
                self.guard.put(draft.folder / file, self.root / file, record.files.get(file))
            if file == f"tables/{name}.csv":
                shutil.copyfile(self.root / file, self.table(name))
        changes = {"files": record.files | files, "summary": draft.summary, "corrected": corrected}
        self._save(name, record.model_copy(update=changes))

    def mark_reviewed(self, name: str, review: str | None) -> None:
        self._save(name, self.records[name].model_copy(update={"review": review}))

    def mark_stale(self, name: str) -> None:
        """Leave an input's results out of the overview, until it is run again."""
        record = self.records.get(name)
        if record and record.identity == self._identity and name in self._earlier:
            self._save(name, record.model_copy(update={"stale": True}))

    def has_results(self) -> bool:
        """Whether any result here is of these settings."""
        return len(self._outdated()) < len(self.records)

    def current(self) -> dict[str, Record]:
        """The finished results of these settings. If there are any, all others are moved aside."""
        current = {
            name: record
            for name, record in self.records.items()
            if record.identity == self._identity and record.done and not record.stale
        }
        for name in self._outdated() if current else ():
            self._drop(name, replaced=False)
        return {name: record for name, record in current.items() if self._has_table(name)}

    def _has_table(self, name: str) -> bool:
        """Whether the private copy is there, and as it was written."""
        return fingerprint(self.table(name)) == self.records[name].files.get(f"tables/{name}.csv")

    def table(self, name: str) -> Path:
        """A copy of an input's table that no spreadsheet has saved over."""
        return self.private / "tables" / f"{name}.csv"

    def write_overview(self, writers: Mapping[str, Callable[[Path], object]]) -> None:
        """Write the settings and these files of the whole run, in place of any earlier ones.

        A file that the user has changed stays while there is nothing new, or is moved aside.
        """
        writers, ledger = {SETTINGS: self._keep_settings().write, **writers}, self._overview
        self._withdraw_overview(but=writers)
        files = {}
        for file, write in writers.items():
            write(self.drafts / file)
            new, place = fingerprint(self.drafts / file), self.root / file
            if ledger.untouched(file) is None and fingerprint(place) not in ("", new):
                if new in ledger.written.get(file, ())[1:]:
                    log(f"{file} has changes of yours and no new results, so it stays.")
                    continue
                self.guard.clear(place)
            files[file] = new
        ledger.publish(self.drafts, files)

    def _withdraw_overview(self, but: Container[str]) -> None:
        """Delete the untouched tables, plots and page, which are about to be out of date."""
        for file in self._overview.written:
            with suppress(InputError):  # it is open elsewhere: the run says so when it ends
                if file not in but and (found := self._overview.untouched(file)):
                    self.guard.clear(self.root / file, found)

    def _keep_settings(self) -> RunSettings:
        """A later run reads this copy, which nobody edits."""
        assert self.settings is not None
        with atomically(self.private / SETTINGS, self.drafts) as draft:
            self.settings.write(draft)
        return self.settings

    def _load(self) -> None:
        with suppress(InputError, FileNotFoundError):
            self.settings = RunSettings.read(self.private / SETTINGS)
        for path in sorted(self.private.glob("records/*.json")):
            if (record := Record.read(path)) is not None:
                self.records[path.stem] = record
            elif not (self.overwrite or path.name.startswith("._")):  # macOS leaves those
                raise InputError(
                    f"{path} is damaged or from a newer Demarcate. {_OR_OVERWRITE} makes those "
                    f"results again, and moves the old ones to {self.root / SET_ASIDE}."
                )

    def _outdated(self) -> list[str]:
        return [name for name, record in self.records.items() if record.identity != self._identity]

    def _begin(self) -> None:
        """Only once there is a new result, so that a run that fails outright changes nothing."""
        if self._begun:
            return
        if others := sorted({*self._outdated()} - {*self._earlier.values()}):
            self.guard.clear(self.root / SETTINGS)
        for name in others:
            self._drop(name, replaced=False)
        self._withdraw_overview(but=[SETTINGS])
        self._keep_settings()
        (self.private / "tables").mkdir(exist_ok=True)
        self._begun = True

    def _drop(self, name: str, replaced: bool) -> None:
        """Take results away. They are deleted only if they are untouched, and being `replaced`."""
        record = self.records[name]
        self._save(name, record.model_copy(update={"done": False}))
        for file, written in record.files.items():
            self.guard.clear(self.root / file, written if replaced else None)
        self.table(name).unlink(missing_ok=True)
        if record.review:  # it waits there for this input's next results
            self._verdict_path(name).parent.mkdir(exist_ok=True)
            self._record_path(name).replace(self._verdict_path(name))
        self._record_path(name).unlink(missing_ok=True)
        del self.records[name]

    def _save(self, name: str, record: Record) -> None:
        if record != self.records.get(name):
            with atomically(self._record_path(name), self.drafts) as path:
                path.write_text(json.dumps(record.model_dump()), "ascii")
            self.records[name] = record

    def _record_path(self, name: str) -> Path:
        return self.private / "records" / f"{name}.json"

    def _verdict_path(self, name: str) -> Path:
        return self.private / "verdicts" / f"{name}.json"


def _labels(files: dict[str, str]) -> list[str]:
    return [written for file, written in files.items() if file.startswith("labels/")]
