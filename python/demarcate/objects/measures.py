"""What is to be measured. It imports no numerical library."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from demarcate.core.channels import (
    channel_index,
    find_channel,
    listed,
    named_column,
    numbered_column,
)
from demarcate.core.errors import InputError

_STAINS = ("dab", "haematoxylin", "eosin")


class Marker(NamedTuple):
    """One of those by which cells are called positive."""

    given: str
    """As it stands in the option."""
    name: str
    """As it stands in a phenotype."""
    column: str
    cutoff: float | None

    @property
    def channel(self) -> int | None:
        """The one that its column is a mean of."""
        found = re.fullmatch(r"(?:\w+_)?mean_c([1-9]\d{0,5})", self.column)
        return int(found[1]) - 1 if found else None

    @property
    def is_dab(self) -> bool:
        return self.column.endswith("_dab")


def cutoffs_in(text: str) -> dict[str, float]:
    """From "CD3=120,CD8=45", by the markers in lower case."""
    pairs = (item.rpartition("=") for item in listed(text))
    return {marker.strip().casefold(): float(number) for marker, _, number in pairs}


@dataclass(frozen=True)
class Measures:
    """What is measured beyond size, position and brightness. Channels count from 0."""

    shape: bool = False
    ring: float | None = None
    cells: int | None = None
    nuclei: int | None = None
    spots: int | None = None
    background: float | None = None
    stains: str | None = None
    shading: str | None = None
    positive: str | None = None
    cutoff: float | str | None = None
    propose: bool = True
    grades: str = "0.2,0.4,0.6"
    names: tuple[str, ...] = ()
    named_columns: bool = False
    neighbours: float | None = None
    hot_spot: float | None = None
    colocalise: str | None = None
    geojson: bool = False
    density_of: str = "auto"

    @property
    def companions(self) -> str | None:
        """What the cell model is to find beside the objects."""
        return "cells" if self.cells is not None else "nuclei" if self.nuclei is not None else None

    @property
    def draws(self) -> bool:
        """Whether anything is outlined beside the objects."""
        return bool(self.companions or self.ring or self.hot_spot) or self.spots is not None

    @property
    def evened(self) -> dict[str, int]:
        """The columns of the markers, and of channels with a flat field, as under even light."""
        shaded = enumerate((self.shading or "").split(";")[1:])
        columns = {f"even_mean_c{c + 1}": c for c, numbers in shaded if numbers}
        return columns | {
            m.column if m.column.startswith(("own_", "even_")) else f"even_{m.column}": m.channel
            for m in self.markers
            if m.channel is not None
        }

    @property
    def asks_for_dab(self) -> bool:
        return any(marker.is_dab for marker in self.markers)

    @property
    def dab_grades(self) -> list[float]:
        """The densities at which the H-score's three grades begin."""
        return [float(number) for number in self.grades.split(",")]

    @property
    def pair(self) -> list[int]:
        """The two channels whose colocalisation is measured, or none."""
        return [channel_index(text, self.names, "colocalise") for text in listed(self.colocalise)]

    @property
    def markers(self) -> list[Marker]:
        """Each is called after its channel, unless it is no mean, or shares the channel."""
        cutoffs = cutoffs_in(self.cutoff) if isinstance(self.cutoff, str) else {}
        only = None if isinstance(self.cutoff, str) else self.cutoff
        markers = [
            Marker(text, "", self._column(text), cutoffs.get(text.casefold(), only))
            for text in listed(self.positive)
        ]
        channels = [marker.channel for marker in markers]

        def name(marker: Marker) -> str:
            alone = marker.channel is not None and channels.count(marker.channel) == 1
            column = marker.column.rpartition("_")[2] if alone else marker.column
            return named_column(column.removeprefix("own_").removeprefix("mean_"), self.names)

        return [marker._replace(name=name(marker)) for marker in markers]

    @property
    def has_types(self) -> bool:
        """Whether cells get a phenotype. One plain column only makes them positive or not."""
        markers = self.markers
        by_name = any(marker.column.startswith("own_") for marker in markers)
        return len(markers) > 1 or by_name or bool(markers and self.neighbours)

    def _column(self, text: str) -> str:
        """Of a marker, which is a column, a stain, or a channel and perhaps where to read it."""
        found = re.fullmatch(r"(?is)(.*?)(?: *: *(nucleus|cytoplasm|cell|ring))?", text)
        assert found is not None
        signal, part = found[1], (found[2] or "").lower()
        has_ring = self.ring is not None and not self.companions
        itself = "cell" if self.nuclei is not None else "nucleus"
        part = "ring" if part == "cytoplasm" and has_ring else part
        start = "" if part in ("", itself) else f"{part}_"
        if (channel := find_channel(signal, self.names)) is not None:
            return f"own_{start}mean_c{channel + 1}"
        if signal.lower() in _STAINS:
            return f"{start}mean_{signal.lower()}"
        return numbered_column(text, self.names)

    def heading(self, column: str) -> str:
        """What the user's tables call a column."""
        return named_column(column, self.names) if self.named_columns else column

    def check_channels(self, count: int) -> None:
        """Refuse a channel that an image with `count` of them lacks."""
        named = [(name, getattr(self, name)) for name in ("cells", "nuclei", "spots")]
        named += [("colocalise", channel) for channel in self.pair]
        for name, channel in named:
            if channel is not None and not count:
                raise InputError(f"'{name}' needs intensities. Give them as 'image'.")
            if channel is not None and channel >= count:
                raise InputError(
                    f"'{name}' names channel c{channel + 1}, but the last is c{count}."
                )
