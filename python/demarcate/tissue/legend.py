"""The classes as the user knows them: their numbers, names and colours."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from demarcate.core.errors import InputError
from demarcate.tissue.record import StoredPart

_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#d55e00", "#999999"),
    *("#332288", "#999933", "#882255", "#44aa99", "#ffaabb", "#664400", "#bbcc33", "#aa4499"),
)
"""Colours that people with colour blindness can tell apart come first."""

Key = int | str
"""A class's number or name."""
PerClass = Sequence[str] | Mapping[int, str] | Mapping[str, str]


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
    return tuple(
        entry.model_copy(
            update={
                "components": sum((e.components for e in legend if owner[e.id] == entry.id), ())
            }
        )
        for entry in legend
        if owner[entry.id] == entry.id
    )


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
