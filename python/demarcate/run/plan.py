"""From the paths that the user named to a list of items, each with a name of its own."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

from demarcate.core.errors import InputError, reading
from demarcate.core.progress import log
from demarcate.io.guard import PRIVATE, SET_ASIDE
from demarcate.io.names import image_name, is_litter, is_zarr, list_files, natural_key
from demarcate.io.zarr import list_images
from demarcate.run.movies import find_movies
from demarcate.run.options import RunOptions
from demarcate.run.patterns import gather
from demarcate.run.sources import Item, Reader, StoredImage, image_suffixes, series_of

_MOST_NAMED = 8


class Search(NamedTuple):
    """Where a run's files are looked for. `out` never is."""

    out: Path
    recursive: bool = False
    reader: Reader | None = None

    def walk(self, folder: Path, more: tuple[str, ...] = ()) -> list[list[Path]]:
        """Its images and files of `more` suffixes, and those of the folders below it."""
        found = [list_files(folder, image_suffixes(self.reader) + more)]
        for below in sorted(folder.iterdir(), key=natural_key) if self.recursive else ():
            results = below.resolve() == self.out.resolve() or (below / PRIVATE).is_dir()
            hidden = below.name[0] == "." or below.name == SET_ASIDE
            if is_folder(below) and not (results or hidden or below.is_symlink()):
                found += self.walk(below, more)
        return found


def plan(
    inputs: Sequence[Path], search: Search, movie: bool = False, run: RunOptions | None = None
) -> list[Item]:
    """The items in natural order within each folder.

    A line is logged for each folder that has files which are not read. For a `run`, files
    are gathered into images by its pattern, or as an imager has named them.
    """
    pattern = run.pattern if run else None
    searched: list[list[Path]] = []
    loose: dict[Path, set[Path]] = {}
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not is_folder(path):
            loose.setdefault(path.parent, set()).add(path)
            continue
        found = [files for files in search.walk(path) if files]
        if not found:
            hint = "" if search.recursive else " To look in its subfolders, set 'recursive'."
            raise InputError(
                " ".join([f"{path} holds no image files.{hint}", *_skipped(path, set())])
            )
        searched += found
    folders = searched + [sorted(files, key=natural_key) for files in loose.values()]
    files = list(dict.fromkeys(file for files in folders for file in files))
    gathered, rest = gather(files, pattern, movie) if run else ([], files)
    left, unique, used = set(rest), dict[StoredImage, Item](), set[Path]()
    others = (inputs_among([file for file in files if file in left], movie) for files in folders)
    for whole in chain(gathered, *others):
        # The files of an OME-TIFF set after the first would only give its items again.
        for item in () if used.issuperset(whole.paths) else _by_series(whole, search.reader):
            unique.setdefault(item.source, item)
            used.update(item.paths if item.source.siblings else ())
    used = used.union(*folders)
    for folder in dict.fromkeys(files[0].parent for files in searched):
        for line in () if pattern or folder == search.out else _skipped(folder, used):
            log(line)
    return _named(list(unique.values()))


def inputs_among(files: list[Path], movie: bool) -> list[Item]:
    """Each file by itself or, for a command that takes movies, with the other frames of its own."""
    return find_movies(files) if movie else list(map(Item.of, files))


def _skipped(folder: Path, used: set[Path]) -> list[str]:
    """A line that names the folder's other files, if it has any."""
    others = (path for path in folder.iterdir() if path not in used and path.is_file())
    names = sorted(
        (p.name for p in others if p.name[0] != "." and not is_litter(p)), key=natural_key
    )
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"]
    told = f"Skipped in {folder.name}, as no kind of image that is read: {', '.join(names)}."
    return [told] if names else []


def is_folder(path: Path) -> bool:
    """A folder of inputs, as opposed to a file or a Zarr image."""
    return path.is_dir() and not is_zarr(path)


def _by_series(item: Item, reader: Reader | None) -> list[Item]:
    """The images in its file. Those of a Zarr plate are named after their well and field."""
    path, *others = item.paths
    if others or item.fault:
        return [item]
    try:
        if is_zarr(path):
            with reading(path.name):
                sources = [StoredImage((folder,)) for folder in list_images(path)]
            names = [[image_name(path), *s.paths[0].relative_to(path).parts] for s in sources]
        else:
            sources = series_of(path, reader) or [item.source]
            numbers = [[f"series{s.series + 1}"] if sources[1:] else [] for s in sources]
            names = [[image_name(sources[0].paths[0]), *number] for number in numbers]
    except InputError as error:
        return [replace(item, fault=str(error))]
    return [replace(item, name="_".join(n), source=s) for n, s in zip(names, sources, strict=True)]


def _named(items: list[Item]) -> list[Item]:
    """Lengthen names that recur, even in another case: by folder, then suffix, then a number."""

    def home(item: Item) -> Path:
        first, *others = item.source.paths
        return first.parents[bool(others) and item.name == first.parent.name]

    def by_folder(item: Item, twins: list[Item]) -> str:
        levels = zip(*(home(twin).parts for twin in twins), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        parts = [part.strip(":\\/") for part in home(item).parts[shared:]]
        return "_".join([*parts, item.name])

    def by_suffix(item: Item, twins: list[Item]) -> str:
        return f"{item.name}_{item.source.paths[0].suffix[1:]}"

    def by_number(item: Item, twins: list[Item]) -> str:
        return f"{item.name}_{twins.index(item) + 1}"

    items = _renamed(_renamed(items, by_folder), by_suffix)
    while max(Counter(item.name.casefold() for item in items).values()) > 1:
        items = _renamed(items, by_number)
    return items


def _renamed(items: list[Item], longer: Callable[[Item, list[Item]], str]) -> list[Item]:
    twins: dict[str, list[Item]] = {}
    for item in items:
        twins.setdefault(item.name.casefold(), []).append(item)
    groups = ((item, twins[item.name.casefold()]) for item in items)
    return [replace(item, name=longer(item, same)) if same[1:] else item for item, same in groups]
