"""The classes as the user knows them: their numbers, names and colours, and the ROIs of each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.tissue.options import MAX_CLASSES
from demarcate.tissue.record import StoredPart

_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#d55e00", "#999999"),
    *("#332288", "#999933", "#882255", "#44aa99", "#ffaabb", "#664400", "#bbcc33", "#aa4499"),
)
"""Colours that people with colour blindness can tell apart come first."""

Key = int | str
"""A class's number or name."""
PerClass = Sequence[str] | Mapping[int, str] | Mapping[str, str]

_AUTOMATIC_NAME = re.compile(r"(\d{4,}-){1,2}\d{4,}(-\d+)*|")
"""What the ROI Manager calls a ROI that the user did not name."""
_NUMBER = re.compile(r"(?:class[ _-]?)?0*([1-9]\d?)(?:[ _-]\d+)*", re.IGNORECASE)
_COPY_SUFFIX = re.compile(r"(?<=.)(-\d+)+$")
_COUNTING_SUFFIX = re.compile(r"(?<=.)[ _.]\d+$")

BUTTON_PROPERTY = "scribble"


class TissueClass(StoredPart):
    """One class. It has several components where classes were merged."""

    id: int = Field(ge=1, le=255)
    name: str
    colour: str = Field(pattern="^#[0-9a-f]{6}$")
    components: tuple[Annotated[int, Field(ge=0)], ...] = Field(min_length=1)
    """The rows of the model's scores that belong to it."""

    @classmethod
    def numbered(cls, number: int, *components: int) -> Self:
        colour = _PALETTE[(number - 1) % len(_PALETTE)]
        return cls(id=number, name=f"Class {number}", colour=colour, components=components)


Legend = tuple[TissueClass, ...]


def colour_table(legend: Legend) -> np.ndarray:
    """(256, 3) uint8: the colour of each class number, and black for the others."""
    table = np.zeros((256, 3), np.uint8)
    for entry in legend:
        table[entry.id] = list(bytes.fromhex(entry.colour[1:]))
    return table


def find_class(legend: Legend, key: Key) -> TissueClass:
    text = str(key).strip()
    found = [e for e in legend if str(e.id) == text] or [e for e in legend if e.name == text]
    if not found:
        known = ", ".join(f"{entry.id} ({entry.name})" for entry in legend)
        raise InputError(f"There is no class {text!r}. The classes are {known}.")
    return found[0]


def merged(legend: Legend, groups: Sequence[Sequence[Key]]) -> Legend:
    """Join each group into the class of its lowest number. The other numbers stay as they are."""
    owner = {entry.id: entry.id for entry in legend}
    for group in groups:
        if isinstance(group, str) or not np.iterable(group) or len(group) < 2:
            raise InputError(f"Cannot merge {group!r}. Give groups of two or more classes.")
        joined = {owner[find_class(legend, key).id] for key in group}
        owner = {number: min(joined) if to in joined else to for number, to in owner.items()}
    rows = {n: sum((e.components for e in legend if owner[e.id] == n), ()) for n in owner.values()}
    return tuple(e.model_copy(update={"components": rows[e.id]}) for e in legend if e.id in rows)


def _by_number(legend: Legend, values: PerClass, what: str) -> dict[int, str]:
    if isinstance(values, Mapping):
        return {find_class(legend, key).id: value for key, value in values.items()}
    if isinstance(values, str) or len(values) > len(legend):
        raise InputError(
            f"The {what} {values!r} do not fit {len(legend)} classes. "
            "List at most one for each class, counting merged classes once."
        )
    return {entry.id: value for entry, value in zip(legend, values, strict=False) if value}


def _hex(colour: str) -> str:
    from matplotlib.colors import to_hex

    try:
        return to_hex(colour)
    except ValueError:
        raise InputError(
            f"{colour!r} is not a colour. Give a name such as 'red', or a code such as '#ff8000'."
        ) from None


def restyled(legend: Legend, names: PerClass = (), colours: PerClass = ()) -> Legend:
    """Name and colour the classes, in the order of their numbers or by a mapping."""
    named = _by_number(legend, names, "names")
    legend = tuple(e.model_copy(update={"name": str(named.get(e.id, e.name))}) for e in legend)
    painted = {n: _hex(colour) for n, colour in _by_number(legend, colours, "colours").items()}
    return tuple(e.model_copy(update={"colour": painted.get(e.id, e.colour)}) for e in legend)


def button_of(roi: ImagejRoi) -> int | None:
    """The class whose button kept this ROI as a scribble, if one did."""
    match = re.search(rf"(?m)^{BUTTON_PROPERTY}: (\d+)$", roi.props)
    return int(match[1]) if match else None


def stem_of(name: str) -> str:
    """Without the ROI Manager's counter."""
    return _COPY_SUFFIX.sub("", name)


class Scribbled(NamedTuple):
    """What a list of ROIs means."""

    numbers: list[int]
    """The class of each ROI."""
    names: dict[int, str]

    def describe(self) -> str:
        """A note that lets the user check how the ROIs were understood."""
        parts = []
        for number, count in sorted(Counter(self.numbers).items()):
            name = f" ({self.names[number]})" if number in self.names else ""
            parts.append(f"{count} for class {number}{name}")
        return f"Scribbled ROIs: {', '.join(parts)}."


def scribbled_classes(rois: Sequence[ImagejRoi]) -> Scribbled:
    """Classes by group, else by name. If no ROI has either, each is a class of its own."""
    stems = _stems([roi.name.strip() for roi in rois])
    groups = [roi.group for roi in rois]
    if all(groups) and (len(set(groups)) > 1 or len(set(stems)) == 1):
        return Scribbled(groups, _group_names(groups, stems))
    if not any(stems) and not any(groups):
        return _limited(Scribbled(list(range(1, len(rois) + 1)), {}))
    if not all(stems):
        pairs = zip(rois, stems, strict=True)
        stray = min((roi for roi, stem in pairs if not stem), key=lambda roi: roi.group)
        raise InputError(
            f"The scribble '{stray.name}' belongs to no class. Name every ROI after its tissue, "
            "or put every ROI in a group."
        )
    numbered = [match for stem in stems if (match := _NUMBER.fullmatch(stem))]
    if len(numbered) == len(stems):
        return Scribbled([int(match[1]) for match in numbered], {})
    spelling = {stem.casefold(): stem for stem in reversed(stems)}
    number = {key: n for n, key in enumerate(sorted(spelling), 1)}
    names = {number[key]: stem for key, stem in spelling.items()}
    return _limited(Scribbled([number[stem.casefold()] for stem in stems], names))


def _stems(names: list[str]) -> list[str]:
    """Names without the counters of "tumour-1" or "tumour 2", unless those tell the classes."""
    names = ["" if _AUTOMATIC_NAME.fullmatch(name) else name for name in names]
    stems = [stem_of(name) for name in names]
    if all(_COUNTING_SUFFIX.search(stem) for stem in stems):
        shorter = [_COUNTING_SUFFIX.sub("", stem) for stem in stems]
        return shorter if len(set(shorter)) > 1 else stems
    return stems if len(set(stems)) > 1 or stems[0] in names else names


def _group_names(groups: list[int], stems: list[str]) -> dict[int, str]:
    """A group whose named ROIs agree takes their name, if no other group does."""
    pairs = {(group, stem) for group, stem in zip(groups, stems, strict=True) if stem}
    uses = Counter(part for pair in pairs for part in pair)
    return {group: stem for group, stem in pairs if uses[group] == uses[stem] == 1}


def _limited(scribbled: Scribbled) -> Scribbled:
    if max(scribbled.numbers) > MAX_CLASSES:
        raise InputError(
            f"The scribbles make {max(scribbled.numbers)} classes, and the limit is {MAX_CLASSES}. "
            "Give all the ROIs of one tissue the same name or group."
        )
    return scribbled
