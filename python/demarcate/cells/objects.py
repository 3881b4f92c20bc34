"""The result of splitting: labels at once, measurements when they are asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from demarcate.cells.ellipses import Ellipses
from demarcate.cells.measure import measure, moments

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects numbered from 1. Row `i` of every per-object array belongs to label `i + 1`."""

    labels: np.ndarray
    """int32, in the input's spatial shape; 0 is background."""
    clump: np.ndarray
    """The number, from 1 in scan order, of the connected clump that each object came from."""
    count: np.ndarray
    """K: the number of objects that this clump was split into, before any filter."""
    confidence: np.ndarray
    """From 0 to 1: how likely each object is one whole cell."""
    spacing: tuple[float, ...]
    image: np.ndarray | None = None
    """The intensities to measure, with channels on axis 0."""
    fitted: Ellipses | None = None
    """The ellipses of the fit that drew the boundaries; NaN for objects that needed none."""
    notes: tuple[str, ...] = ()
    """What the user should know about this result."""
    quality: float | None = None
    """From 0 to 1: the F1 that the model expects of this result. None if no model found it."""
    channel: int | None = None
    """The channel, from 0, that `segment` found them in. None for several together."""
    diameter: float | None = None
    """The typical diameter that `segment`'s model looked for."""

    def __len__(self) -> int:
        return len(self.clump)

    @cached_property
    def ellipses(self) -> Ellipses:
        """Each object's fitted ellipse or, where it needed no fit, that of its own pixels."""
        own = moments(self.labels, len(self), self.spacing).ellipses
        if self.fitted is None:
            return own
        unfitted = np.isnan(self.fitted.centres[:, :1])
        return Ellipses(
            np.where(unfitted, own.centres, self.fitted.centres),
            np.where(unfitted[..., None], own.shapes, self.fitted.shapes),
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each object, in the units of `spacing`."""
        table = measure(self.labels, len(self), self.spacing, self.image)
        return table.assign(clump=self.clump, k=self.count, confidence=self.confidence)
