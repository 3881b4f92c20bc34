"""From the paths that the user named to a list of items, each with a name of its own."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from demarcate.core.errors import InputError, reading
from demarcate.io.guard import SET_ASIDE
from demarcate.io.names import image_name, is_litter, is_zarr, list_files, natural_key
from demarcate.io.zarr import list_images
from demarcate.run.movies import FileGroup, find_movies
from demarcate.run.patterns import gather
from demarcate.run.sources import Reader, StoredImage, image_suffixes, series_of

_MOST_NAMED = 8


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


def plan(
    inputs: Sequence[Path],
    out: Path,
    *,
    movie: bool,
    recursive: bool,
    reader: Reader | None = None,
    log: Callable[[str], None] = lambda line: None,
    pattern: str | None = None,
    imagers: bool = False,
) -> list[Item]:
    """The items in natural order within each folder. `out` is never searched.

    `log` gets a line for each folder that has files which are not read. With `imagers`, files
    that one of those has named are gathered into images.
    """
    suffixes = image_suffixes(reader)
    searched: list[list[Path]] = []
    loose: dict[Path, set[Path]] = {}
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not is_folder(path):
            loose.setdefault(path.parent, set()).add(path)
            continue
        found = [files for files in walk(path, suffixes, recursive, out) if files]
        if not found:
            hint = "" if recursive else " To look in its subfolders, set 'recursive'."
            raise InputError(
                " ".join([f"{path} holds no image files.{hint}", *_skipped(path, set())])
            )
        searched += found
    folders = searched + [sorted(files, key=natural_key) for files in loose.values()]
    files = list(dict.fromkeys(file for files in folders for file in files))
    gathered, rest = gather(files, pattern, movie, log) if pattern or imagers else ([], files)
    unique = {
        item.source: replace(item, fields=fields, times=times, channels=channels)
        for group, fields, times, channels in gathered
        for item in _items(group, reader)
    }
    if pattern:
        return _named(list(unique.values()))
    left, used = set(rest), set[Path]()
    others = ([file for file in files if file in left] for files in folders)
    groups = dict.fromkeys(group for files in others for group in inputs_among(files, movie))
    for group in groups:
        # The files of an OME-TIFF set after the first would only give its items again.
        for item in () if used.issuperset(group.paths) else _items(group, reader):
            unique.setdefault(item.source, item)
            used.update(item.paths if item.source.siblings else ())
    used = used.union(*folders)
    for folder in dict.fromkeys(files[0].parent for files in searched):
        for line in _skipped(folder, used) if folder != out else ():
            log(line)
    return _named(list(unique.values()))


def inputs_among(files: list[Path], movie: bool) -> list[FileGroup]:
    """Each file by itself or, for a command that takes movies, with the other frames of its own."""
    return find_movies(files) if movie else [FileGroup(image_name(file), (file,)) for file in files]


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


def walk(folder: Path, suffixes: tuple[str, ...], recursive: bool, out: Path) -> list[list[Path]]:
    """The files of `folder` and, if `recursive`, of each folder below it that holds no results."""
    found = [list_files(folder, suffixes)]
    if recursive:
        for below in sorted(folder.iterdir(), key=natural_key):
            results = below.resolve() == out.resolve() or (below / ".demarcate").is_dir()
            hidden = below.name[0] == "." or below.name == SET_ASIDE
            if is_folder(below) and not (results or hidden or below.is_symlink()):
                found += walk(below, suffixes, True, out)
    return found


def _items(group: FileGroup, reader: Reader | None) -> list[Item]:
    name, paths = group.name, group.paths
    if len(paths) > 1 or group.fault:
        return [Item(name, StoredImage(paths, grid=group.grid), fault=group.fault)]
    try:
        if is_zarr(paths[0]):
            return _zarr_items(paths[0])
        sources = series_of(paths[0], reader)
    except InputError as error:
        return [Item(name, StoredImage(paths), fault=str(error))]
    if not sources:
        return [Item(name, StoredImage(paths))]
    name = image_name(sources[0].paths[0])
    if len(sources) == 1:
        return [Item(name, sources[0])]
    return [Item(f"{name}_series{source.series + 1}", source) for source in sources]


def _zarr_items(path: Path) -> list[Item]:
    """The images of a plate are named after their well and field."""
    with reading(path.name):
        folders = list_images(path)
    return [
        Item("_".join([image_name(path), *folder.relative_to(path).parts]), StoredImage((folder,)))
        for folder in folders
    ]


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
    return [
        replace(item, name=longer(item, same))
        if len(same := twins[item.name.casefold()]) > 1
        else item
        for item in items
    ]
