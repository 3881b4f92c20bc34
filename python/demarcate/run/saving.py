"""Save one image's results outside a run: from ImageJ, or from Python."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from demarcate.io.atomic import new_folder
from demarcate.io.guard import Guard, Ledger
from demarcate.io.names import file_name
from demarcate.run.writer import FOLDERS, write_results
from demarcate.views.outcome import Outcome

_LISTS = ".demarcate-saved"


class Saver:
    """Made before the work, so that it can refuse early."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        name: str,
        overwrite: bool = False,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.root, self.overwrite = Path(folder).expanduser().absolute(), overwrite
        self.name = file_name(name)
        # An overlay file is opened to be corrected, and saved again with the same pixels.
        overlay = (self.root / "overlays" / f"{self.name}.tif").resolve()
        self.guard = Guard(self.root, [path for path in inputs if path.resolve() != overlay])
        for kind, suffix in FOLDERS.items():
            self.guard.check_free(self.root / kind / f"{self.name}.{suffix}", overwrite)

    def save(self, outcome: Outcome) -> None:
        """No file replaces an earlier one until all are complete.

        Results that were corrected by hand are a person's work, which no later save deletes.
        What was saved before, and is not made again, is deleted if it is untouched and the results
        are not corrected. Otherwise it is moved aside.
        """
        corrected = bool(getattr(outcome.result, "edits", ()))
        ledger = Ledger(self.guard, self.root / _LISTS / f"{self.name}.json")
        drafts = new_folder(self.root, ".draft-")
        try:
            for file in (files := write_results(outcome, drafts, self.name).files):
                self.guard.check_free(self.root / file, self.overwrite)
            for file in ledger.written.keys() - files.keys():
                self.guard.clear(self.root / file, None if corrected else ledger.untouched(file))
                del ledger.written[file]
            ledger.publish(drafts, dict.fromkeys(files, "") if corrected else files)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
