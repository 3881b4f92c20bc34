"""Save one image's results outside a run: from ImageJ, or from Python."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from pydantic import TypeAdapter

from demarcate.core.errors import InputError
from demarcate.io.atomic import atomically, new_folder
from demarcate.io.guard import SET_ASIDE, Guard
from demarcate.io.names import file_name
from demarcate.run.writer import FOLDERS, fingerprints, write_results
from demarcate.views.outcome import Outcome

_LISTS = ".demarcate-saved"
_SUFFIXES = {"rois": ".zip", "tables": ".csv", "previews": ".png"}


class Saver:
    """Made before the work, so that it can refuse early."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        name: str,
        overwrite: bool = False,
        inputs: Iterable[Path] = (),
        log: Callable[[str], None] = warnings.warn,
    ) -> None:
        self.root, self.overwrite = Path(folder).expanduser().absolute(), overwrite
        self.name = file_name(name)
        # An overlay file is opened to be corrected, and saved again with the same pixels.
        overlay = (self.root / "overlays" / f"{self.name}.tif").resolve()
        self.guard = Guard(self.root, [path for path in inputs if path.resolve() != overlay], log)
        self._check(f"{kind}/{self.name}{_SUFFIXES.get(kind, '.tif')}" for kind in FOLDERS)

    def save(self, outcome: Outcome) -> None:
        """No file replaces an earlier one until all are complete.

        Results that were corrected by hand are a person's work, which no later save deletes.
        What was saved before, and is not made again, is deleted if it is untouched and the results
        are not corrected. Otherwise it is moved aside.
        """
        corrected = bool(getattr(outcome.result, "edits", ()))
        drafts, listing = new_folder(self.root, ".draft-"), self.root / _LISTS / f"{self.name}.json"
        try:
            write_results(outcome, drafts, self.name)
            files, written = fingerprints(drafts), _read_list(listing)
            self._check(files)
            with atomically(listing) as draft:
                stored = {"format": 1, "files": dict.fromkeys(files, "") if corrected else files}
                draft.write_text(json.dumps(stored), "ascii")
            for file in files:
                self.guard.put(drafts / file, self.root / file, written.get(file))
            for file in written.keys() - files.keys():
                if re.fullmatch(rf"[a-z-]+/{re.escape(self.name)}[.\w]*", file):
                    self.guard.clear(self.root / file, None if corrected else written[file])
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _check(self, files: Iterable[str]) -> None:
        for target in (self.root / file for file in files):
            self.guard.check(target)
            if os.path.lexists(target) and not self.overwrite:
                raise InputError(
                    f"{target} exists. Choose another folder, or set 'overwrite', which replaces "
                    f"untouched results and moves anything else to {self.root / SET_ASIDE}."
                )


def _read_list(path: Path) -> dict[str, str]:
    """The fingerprints of what was saved last. Without them, nothing counts as untouched."""
    try:
        return TypeAdapter(dict[str, str]).validate_python(json.loads(path.read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
