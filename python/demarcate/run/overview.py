"""The files that speak of a whole run. They are written anew whenever its results change."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from demarcate.core.errors import InputError
from demarcate.io.atomic import atomically
from demarcate.io.guard import Guard, fingerprint
from demarcate.run.lock import PRIVATE

OVERVIEW = SETTINGS, TABLE, SUMMARY, SHEET, METHODS = (
    "settings.json",
    "all-tables.csv",
    "summary.csv",
    "contact-sheet.html",
    "methods.txt",
)
WELLS, CONDITIONS, CURVES, PLATES = "wells.csv", "conditions.csv", "curves.csv", "plates.csv"
PHENOTYPES = "phenotypes.csv"
TIMECOURSE, PLOT, TIME_PLOT = "timecourse.csv", "plot.png", "timecourse.png"
_DRAWINGS = ("plot.svg", "timecourse.svg")
OF_PLATES = (WELLS, CONDITIONS, CURVES, PLATES, PHENOTYPES, TIMECOURSE, PLOT, TIME_PLOT, *_DRAWINGS)
"""Those that only some runs have."""


class Overview:
    """Remembers what it wrote, and so can tell which files the user has changed."""

    def __init__(self, guard: Guard, drafts: Path) -> None:
        self.guard, self.drafts = guard, drafts
        self._list = guard.root / PRIVATE / "overview.json"
        self._written: dict[str, tuple[str, str]] = {}
        """The last two fingerprints of each file: a run may be killed before the newer is there."""
        with suppress(FileNotFoundError, ValueError):
            stored = self._list.read_bytes()
            self._written = TypeAdapter(dict[str, tuple[str, str]]).validate_json(stored)

    def write(self, file: str, write: Callable[[Path], object]) -> None:
        """A file that the user has changed stays while there is nothing new, or is moved aside."""
        write(draft := self.drafts / file)
        target, new = self.guard.root / file, fingerprint(draft)
        found, written = self._found(file), self._written.get(file, ("", ""))
        if found and found not in (*written, new):
            if new == written[1]:
                self.guard.log(f"{file} has changes of yours and no new results, so it stays.")
                return
            self.guard.clear(target)
            found = ""
        self._written[file] = (found, new)
        with atomically(self._list, self.drafts) as path:
            path.write_text(json.dumps(self._written), "ascii")
        self.guard.put(draft, target, found)

    def withdraw(self, files: Iterable[str] = (*OVERVIEW[1:], *OF_PLATES)) -> None:
        """Delete the untouched tables and page, which are about to be out of date."""
        for file in files:
            with suppress(InputError):  # it is open elsewhere: the run says so when it ends
                if (found := self._found(file)) in self._written.get(file, ()):
                    self.guard.clear(self.guard.root / file, found)

    def _found(self, file: str) -> str:
        with self.guard.using(self.guard.root / file) as path:
            return fingerprint(path)
