"""What is to be measured. It imports no numerical library."""

import re
from dataclasses import dataclass

from demarcate.core.errors import InputError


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
    positive: str | None = None
    cutoff: float | None = None
    propose: bool = True
    grades: str = "0.2,0.4,0.6"

    @property
    def companions(self) -> str | None:
        """What the cell model is to find beside the objects."""
        return "cells" if self.cells is not None else "nuclei" if self.nuclei is not None else None

    @property
    def draws(self) -> bool:
        """Whether anything is outlined beside the objects."""
        return bool(self.companions) or self.ring is not None or self.spots is not None

    @property
    def dab_grades(self) -> list[float]:
        """The densities at which the H-score's three grades begin."""
        return [float(number) for number in self.grades.split(",")]

    @property
    def evened(self) -> int | None:
        """The channel whose mean says which cells are positive."""
        found = re.fullmatch(r"(?:even_)?(?:\w+_)?mean_c([1-9]\d{0,5})", self.positive or "")
        return int(found[1]) - 1 if found else None

    def check_channels(self, count: int) -> None:
        """Refuse a channel that an image with `count` of them lacks."""
        for name in ("cells", "nuclei", "spots"):
            channel = getattr(self, name)
            if channel is not None and not count:
                raise InputError(f"'{name}' needs intensities. Give them as 'image'.")
            if channel is not None and channel >= count:
                raise InputError(
                    f"'{name}' names channel c{channel + 1}, but the last is c{count}."
                )
