"""Find, by name, the second image or ROI file that belongs to each input."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.core.options import Role
from demarcate.io.names import ROI_SUFFIXES, image_name
from demarcate.run.movies import FileGroup
from demarcate.run.plan import Item, inputs_among, is_folder, walk
from demarcate.run.sources import Reader, StoredImage, image_suffixes, series_of

_ROLE_WORDS = re.compile(
    r"(masks?|labels?|seg|binary|images?|img|raw|rois?|roiset|seeds?|scribbles?)"
)


def pair(
    items: list[Item],
    option: str,
    role: Role,
    path: Path,
    out: Path,
    *,
    recursive: bool,
    reader: Reader | None,
) -> list[Item]:
    """Give each item its companion from `path`, or a fault that says why it has none."""
    if not path.exists():
        raise InputError(f"Option '{option}': {path} does not exist.")
    if not is_folder(path):
        if role == "image" and len({item.source.paths for item in items}) > 1:
            raise InputError(f"There are several inputs, so '{option}' must be a folder.")
        return [_with(item, option, FileGroup(image_name(path), (path,)), reader) for item in items]

    suffixes = image_suffixes(reader) + (ROI_SUFFIXES if role == "marks" else ())
    folders = walk(path, suffixes, recursive, out)
    frame_files = {
        file for item in items if len(item.source.paths) > 1 for file in item.source.paths
    }
    files = [each for folder in folders for each in inputs_among(folder, movie=False)]
    others = [
        [file for file in folder if file not in frame_files] for folder in folders if frame_files
    ]
    movies = [m for folder in others for m in inputs_among(folder, movie=True) if len(m.paths) > 1]
    index: dict[str, list[FileGroup]] = {}
    for each in files + movies:
        index.setdefault(_key(each.name), []).append(each)
    matches = {item.source.paths: _matches(item, index, movies) for item in items}
    takers = Counter(found[0] for found in matches.values() if len(found) == 1)

    def paired(item: Item) -> Item:
        found = matches[item.source.paths]
        if not found:
            fault = f"{path} has no file of this name to be its '{option}'."
        elif len(found) > 1:
            first, second = (each.paths[0] for each in found[:2])
            fault = f"Both {first} and {second} could be its '{option}'. Rename or move one."
        elif takers[found[0]] > 1:
            fault = f"{found[0].paths[0]} fits another input too. Run those inputs separately."
        else:
            return _with(item, option, found[0], reader)
        return replace(item, fault=item.fault or fault)

    return [paired(item) for item in items]


def _key(name: str) -> str:
    """The name without words such as "mask", so that a1_mask.png finds A1.tif."""
    words = re.split(r"[-_. ]+", name.casefold())
    return " ".join(word for word in words if not _ROLE_WORDS.fullmatch(word))


def _matches(
    item: Item, index: dict[str, list[FileGroup]], movies: list[FileGroup]
) -> list[FileGroup]:
    """What could go with the item, which is never the item itself."""
    first_path, is_frames = item.source.paths[0], len(item.source.paths) > 1
    name = image_name(first_path)
    if is_frames:
        # By the frames' own names first, then by the folder's, then the one movie that there is.
        alike = [each for each in movies if _key(image_name(each.paths[0])) == _key(name)]
        found = alike or index.get(_key(item.name), []) or (movies if len(movies) == 1 else [])
    else:
        found = [each for each in index.get(_key(name), []) if len(each.paths) == 1]
    found = [each for each in found if not each.paths[0].samefile(first_path)]
    found = [each for each in found if image_name(each.paths[0]) == name] or found
    for depth in range(len(first_path.parents) if len(found) > 1 else 0):
        tail = first_path.parent.parts[-1 - depth :]
        found = [m for m in found if m.paths[0].parent.parts[-1 - depth :] == tail] or found
    return found


def _with(item: Item, option: str, partner: FileGroup, reader: Reader | None) -> Item:
    paths, source = partner.paths, StoredImage(partner.paths, grid=partner.grid)
    if partner.fault:
        return replace(item, fault=item.fault or f"Option '{option}': {partner.fault}")
    if len(paths) == 1:
        try:
            sources = series_of(paths[0], reader)
        except InputError as error:
            return replace(item, fault=item.fault or str(error))
        if item.source.series >= len(sources) and paths[0].suffix.lower() not in ROI_SUFFIXES:
            return replace(item, fault=f"{paths[0].name} has no series {item.source.series + 1}.")
        source = sources[min(item.source.series, len(sources) - 1)]
    return replace(item, companions=item.companions | {option: source})
