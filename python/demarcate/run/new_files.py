"""Files that an option asks for outside the results, such as a saved model."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.io.guard import SET_ASIDE, Guard


@dataclass(frozen=True)
class NewFile:
    """It is checked before the work, and written once there is a result."""

    path: Path
    content: bytes
    replace_with: str
    may_replace: bool
    guard: Guard

    def check(self) -> None:
        self.guard.check(self.path)
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Name a file.")
        if os.path.lexists(self.path) and not self.may_replace and not self._is_there():
            raise InputError(
                f"{self.path} already exists. Choose another name, or set '{self.replace_with}', "
                f"which moves it to {self.path.parent / SET_ASIDE}."
            )

    def write(self) -> None:
        self.check()
        self.guard.write(self.path, self.content)

    def _is_there(self) -> bool:
        same_size = self.path.is_file() and self.path.stat().st_size == len(self.content)
        return same_size and self.path.read_bytes() == self.content


def new_files(
    options: Options,
    decided: Mapping[str, Any],
    inputs: Iterable[Path],
    log: Callable[[str], None],
) -> list[NewFile]:
    """Those that `options` ask for, each known to have room."""
    files = []
    for name, field in type(options).model_fields.items():
        saves, tick = traits(field).saves, traits(field).replace_with
        if saves and getattr(options, name) is not None and saves in decided:
            path = Path(getattr(options, name)).expanduser().absolute()
            guard = Guard(path.parent, inputs, log)
            files.append(
                NewFile(path, decided[saves].encode(), tick, getattr(options, tick), guard)
            )
            files[-1].check()
    return files
