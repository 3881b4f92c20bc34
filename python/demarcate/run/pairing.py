"""Find, by name, the second image or ROI file that belongs to each input."""

import re
from collections import Counter
from dataclasses import replace
from operator import gt, lt
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.core.options import Role
from demarcate.io.names import FIJI_FORMATS, IMAGE_SUFFIXES, ROI_SUFFIXES, image_name
from demarcate.run.plan import Search, inputs_among, is_folder
from demarcate.run.sources import Item, Reader, series_of

_ROLE_WORDS = {
    **dict.fromkeys(("image", "images", "img", "raw"), -1),
    **dict.fromkeys(("mask", "masks", "label", "labels", "seg", "binary"), 1),
    **dict.fromkeys(("roi", "rois", "roiset", "seed", "seeds", "scribble", "scribbles"), 2),
}
_ADDED_WORDS = (
    *("cp", "lbl", "simple", "segmentation", "objects?", "identities", "predictions"),
    *("nuclei", "nucleus", "cells?", "cytoplasm", "ome", *(s[1:] for s in IMAGE_SUFFIXES)),
)
_ENDING = re.compile(rf"((?<=\d)| )({'|'.join([*_ADDED_WORDS, *_ROLE_WORDS])})+$")
"""What Cellpose, ImageJ, ilastik and CellProfiler put after the name of the image."""


def pair(items: list[Item], option: str, role: Role, path: Path, search: Search) -> list[Item]:
    """Give each item its companion from `path`, or a fault that says why it has none.

    Where images and masks share a folder, those that serve as companions are no inputs.
    """
    if not path.exists():
        raise InputError(f"Option '{option}': {path} does not exist.")
    if not is_folder(path):
        if role == "image" and len({item.source.paths for item in items}) > 1:
            raise InputError(f"There are several inputs, so '{option}' must be a folder.")
        return [_with(item, option, Item.of(path), search.reader) for item in items]

    folders = search.walk(path, ROI_SUFFIXES if role == "marks" else ())
    frame_files = {
        file for item in items if len(item.source.paths) > 1 for file in item.source.paths
    }
    files = [each for folder in folders for each in inputs_among(folder, movie=False)]
    others = [
        [file for file in folder if file not in frame_files] for folder in folders if frame_files
    ]
    movies = [m for folder in others for m in inputs_among(folder, movie=True) if len(m.paths) > 1]
    index, shorter = dict[str, list[Item]](), dict[str, list[Item]]()
    for each in files + movies:
        index.setdefault(_key(each.name), []).append(each)
    matches = {item.source.paths: _matches(item, role, index, movies) for item in items}
    taken = {each.source for found in matches.values() for each in found}
    for each in (each for each in files if each.source not in taken and role == "marks"):
        for key in _keys(each.name)[1:]:
            shorter.setdefault(key, []).append(each)
    for item in (item for item in items if not matches[item.source.paths]):
        matches[item.source.paths] = _matches(item, role, shorter, [])
    serves = gt if role == "marks" else lt
    singles = ((paths[0], found[0].paths[0]) for paths, found in matches.items() if len(found) == 1)
    serving = {other.resolve() for own, other in singles if serves(_rank(other), _rank(own))}
    items = [item for item in items if item.source.paths[0].resolve() not in serving]
    matches = {item.source.paths: matches[item.source.paths] for item in items}
    takers = Counter(found[0].source for found in matches.values() if len(found) == 1)

    def paired(item: Item) -> Item:
        found = matches[item.source.paths]
        if not found:
            fault = f"{path} has no file of this name to be its '{option}'."
        elif len(found) > 1:
            first, second = (each.paths[0] for each in found[:2])
            fault = f"Both {first} and {second} could be its '{option}'. Rename or move one."
        elif takers[found[0].source] > 1:
            fault = f"{found[0].paths[0]} fits another input too. Run those inputs separately."
        else:
            return _with(item, option, found[0], search.reader)
        return replace(item, fault=item.fault or fault)

    return [paired(item) for item in items]


def _words(name: str) -> list[str]:
    name = re.sub(rf"\.({FIJI_FORMATS})(?![^-_. ])", "", name.casefold())
    return re.split(r"[-_. ]+", re.sub(r"^(count )?masks? of ", "mask ", name))


def _key(name: str) -> str:
    """The name without words such as "mask", so that a1_mask.png finds A1.tif."""
    return " ".join(word for word in _words(name) if word not in _ROLE_WORDS)


def _keys(name: str) -> list[str]:
    """A mask's key, and then that key without one ending after another."""
    keys = [_key(name)]
    while ending := _ENDING.search(keys[-1]):
        keys.append(keys[-1][: ending.start()])
    return keys


def _rank(path: Path) -> tuple[int, int]:
    """Of two partners, the higher marks the other: a_mask marks a_image, and a_cells marks a."""
    return sum(_ROLE_WORDS.get(word, 0) for word in _words(path.stem)), len(path.stem)


def _matches(
    item: Item, role: Role, index: dict[str, list[Item]], movies: list[Item]
) -> list[Item]:
    """What could go with the item, which is never the item itself."""
    paths = item.source.paths
    first_path, name = paths[0], image_name(paths[0])
    if len(paths) > item.source.grid[1]:
        # By the frames' own names first, then by the folder's, then the one movie that there is.
        alike = [each for each in movies if _key(image_name(each.paths[0])) == _key(name)]
        found = alike or index.get(_key(item.name), []) or (movies if len(movies) == 1 else [])
        found = [each for each in found if not each.paths[0].samefile(first_path)]
    else:
        # By the name that a pattern gave it, or by that of the file of any of its channels.
        names = [*([item.name] if item.fields else []), *map(image_name, paths)]
        keys = [key for each in names for key in _keys(each)[: None if role == "image" else 1]]
        found = []
        for key in keys:
            files = (each for each in index.get(key, []) if len(each.paths) == 1)
            found = found or [each for each in files if not any(map(each.paths[0].samefile, paths))]
    found = [each for each in found if image_name(each.paths[0]) == name] or found
    for depth in range(len(first_path.parents) if len(found) > 1 else 0):
        tail = first_path.parent.parts[-1 - depth :]
        found = [m for m in found if m.paths[0].parent.parts[-1 - depth :] == tail] or found
    return found


def _with(item: Item, option: str, partner: Item, reader: Reader | None) -> Item:
    paths, source = partner.paths, partner.source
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
