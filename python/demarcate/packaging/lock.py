"""The files that make up the plugin's own Python on each platform. `Lock.java` reads them too."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PLATFORMS = ("linux-64", "osx-64", "osx-arm64", "win-64")
_HEADING = "# kind, file, bytes, SHA-256. Written by: python -m demarcate.packaging.relock\n"


class Locked(NamedTuple):
    """One line of a lock."""

    kind: str
    """`builder` goes into the jar; `conda` and `wheel` are downloaded by the set-up."""
    path: str
    """A wheel's file name, or a conda package's place in its channel."""
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


def lock_path(platform: str) -> Path:
    return Path(__file__).with_name("locks") / f"{platform}.lock"


def read_lock(platform: str, kind: str) -> list[Locked]:
    rows = (line.split() for line in lock_path(platform).read_text("ascii").splitlines())
    return [Locked(kind, row[1], int(row[2]), row[3]) for row in rows if row[0] == kind]


def write_lock(platform: str, files: Iterable[Locked]) -> None:
    lines = (" ".join(map(str, file)) + "\n" for file in files)
    lock_path(platform).write_text(_HEADING + "".join(lines), "ascii", newline="\n")
