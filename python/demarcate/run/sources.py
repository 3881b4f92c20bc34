"""An input: where its pixels are, and whether they have changed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from demarcate.core.errors import InputError, reading
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.io.names import IMAGE_SUFFIXES, TIFF_SUFFIXES, VENDOR_SUFFIXES, image_name, is_litter
from demarcate.io.read import list_contents, read_frames, read_image
from demarcate.io.vendor import can_read


@dataclass(frozen=True)
class Reader:
    """Opens files of the kinds named. Fiji supplies one that uses Bio-Formats."""

    suffixes: tuple[str, ...]
    count_series: Callable[[Path], int]
    read: Callable[[Path, int], Image]


@dataclass(frozen=True)
class StoredImage:
    """One series of a file or, with several paths, the frames, slices and channels of an image."""

    paths: tuple[Path, ...]
    series: int = 0
    reader: Reader | None = None
    """None is Demarcate's own, the only one that works in another process."""
    siblings: tuple[Path, ...] = ()
    """The other files of an OME-TIFF set, which are read with it."""
    grid: tuple[int, int] = (1, 1)
    """The slices and channels of a frame that are files of their own."""

    def open(self, lazy: bool = False) -> Image:
        if len(self.paths) > 1:
            image = read_frames(self.paths, self.paths[0].parent.name, self.grid)
            if lazy or image.frames > 1 or image.pixels.size > LARGE_PIXELS:
                return image
            return replace(image, pixels=image.frame(0)[None])
        if self.reader is not None:
            return self.reader.read(self.paths[0], self.series)
        return read_image(self.paths[0], series=self.series, lazy=lazy)

    def digest(self) -> str:
        """Changes when the content does."""
        parts = [str(self.series), *map(file_digest, self.paths)]
        parts += [_sibling_digest(path, stamp(path)) for path in self.siblings]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Item:
    """One input, and the second images and ROI files that go with it, by option."""

    name: str
    source: StoredImage
    companions: dict[str, StoredImage] = field(default_factory=dict)
    fault: str | None = None
    """Why it cannot be run, if planning has shown that already."""
    fields: dict[str, str] = field(default_factory=dict)
    """What its name says of its plate, well, site and time."""
    times: tuple[str, ...] = ()
    """Those in the names of its frames."""
    channels: tuple[str, ...] = ()
    """Their names, from those of its files."""

    @property
    def portable(self) -> bool:
        """Whether another process can open it."""
        return not any(source.reader for source in (self.source, *self.companions.values()))

    @property
    def paths(self) -> list[Path]:
        return [
            path for s in (self.source, *self.companions.values()) for path in s.paths + s.siblings
        ]

    @classmethod
    def of(cls, file: Path) -> "Item":
        return cls(image_name(file), StoredImage((file,)))

    def digests(self) -> list[str]:
        """Of everything that is read for it."""
        return [source.digest() for source in (self.source, *self.companions.values())]


def image_suffixes(reader: Reader | None) -> tuple[str, ...]:
    return IMAGE_SUFFIXES + (reader.suffixes if reader else ())


def series_of(path: Path, reader: Reader | None) -> list[StoredImage]:
    """A source for each series of a file.

    Demarcate's own reader comes first, so that Fiji and the shell see the same images.
    """
    suffix = path.suffix.lower()
    if reader is None or suffix not in reader.suffixes:
        return _own_series(path)
    if suffix in TIFF_SUFFIXES or (suffix in VENDOR_SUFFIXES and can_read(path)):
        with suppress(InputError):
            return _own_series(path)
    return [StoredImage((path,), series, reader) for series in range(reader.count_series(path))]


def _own_series(path: Path) -> list[StoredImage]:
    """Every file of an OME-TIFF set gives the same sources."""
    (first, *siblings), count = list_contents(path)
    return [StoredImage((first,), n, siblings=tuple(siblings)) for n in range(count)]


def file_digest(path: Path) -> str:
    """The hash of a file's bytes; for a Zarr folder, of its files' names, sizes and times."""
    with reading(path.name):
        if path.is_dir():
            return hashlib.sha256(stamp(path).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(2**16)
def _sibling_digest(path: Path, stamped: str) -> str:
    """Kept while the file's stamp is the same: each series of a set would read them all again."""
    return file_digest(path)


def stamp(path: Path) -> str:
    """A quick sign of change, from sizes and times; empty if there is no such file."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file() and not is_litter(file))
        listing = "\n".join(f"{file.relative_to(path).as_posix()} {stamp(file)}" for file in files)
        return hashlib.sha256(listing.encode(errors="replace")).hexdigest()
    if not path.exists():
        return ""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
