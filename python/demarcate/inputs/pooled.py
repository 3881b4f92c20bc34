"""What a command that pools its inputs takes, and what it gives in place of labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from roifile import ImagejRoi

from demarcate.inputs.request import Request

if TYPE_CHECKING:
    import pandas as pd

Openers = Sequence[Callable[[], Request]]
"""Each opens one input, so that they need not all be in memory."""


@dataclass(frozen=True, eq=False)
class PooledResult:
    """The one result of all the inputs."""

    summary: str
    files: Mapping[str, Callable[[], bytes]]
    """By their paths below the option `out`, where "" is that path itself."""
    notes: Sequence[str] = ()
    table: "pd.DataFrame | None" = None
    drawings: Sequence[Sequence[ImagejRoi]] = ()
    """For each input, ROIs for its overlay."""
    model: Any = None
