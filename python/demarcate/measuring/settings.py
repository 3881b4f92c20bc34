"""What is measured beyond size, position and brightness."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypedDict

from demarcate.core.errors import InputError


class MeasureKeywords(TypedDict, total=False):
    """The keywords of `demarcate.measure` that `split`, `segment` and `track` take too."""

    shape: bool
    ring: float | None
    cells: int | None
    spots: int | None
    background: float | None
    stains: str | None
    positive: str | None
    cutoff: float | None


@dataclass(frozen=True)
class Measures:
    """See `demarcate.measure`. Channels count from 0."""

    shape: bool = False
    ring: float | None = None
    cells: int | None = None
    spots: int | None = None
    background: float | None = None
    stains: str | None = None
    positive: str | None = None
    cutoff: float | None = None

    def __post_init__(self) -> None:
        for name in ("ring", "background", "cutoff"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"'{name}' must be a number, not {value!r}.")
        if self.ring is not None and self.ring <= 0:
            raise InputError(f"'ring' must be a width above 0, not {self.ring!r}.")
        for name in ("cells", "spots"):
            value = getattr(self, name)
            whole = isinstance(value, Integral) and not isinstance(value, bool)
            if value is not None and not (whole and value >= 0):
                raise InputError(f"'{name}' must be a channel, from 0, not {value!r}.")
        if self.cutoff is not None and self.positive is None:
            raise InputError("'cutoff' needs 'positive', the column that it applies to.")

    def check_channels(self, count: int) -> None:
        """Refuse a channel that an image with `count` of them lacks."""
        for name in ("cells", "spots"):
            channel = getattr(self, name)
            if channel is not None and not count:
                raise InputError(f"'{name}' needs intensities. Give them as 'image'.")
            if channel is not None and channel >= count:
                raise InputError(
                    f"'{name}' names channel c{channel + 1}, but the last is c{count}."
                )
