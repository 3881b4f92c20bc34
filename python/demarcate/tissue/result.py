"""The result of classifying: the class map at once, the rest when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from demarcate.tissue.applying import score_image
from demarcate.tissue.legend import colour_table
from demarcate.tissue.measure import class_table, tally_image
from demarcate.tissue.model import Model
from demarcate.tissue.source import Bands
from demarcate.tissue.spectra import Spectra

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Tissue:
    """A classified image."""

    labels: np.ndarray
    """uint8 class numbers in the input's spatial shape; 0 where nothing was classified."""
    model: Model
    source: Bands
    spacing: tuple[float, ...]
    notes: tuple[str, ...] = ()
    """What the user should know about this result."""

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.labels.shape))
        return f"<{len(self.model.classes)} tissue classes in {shape} pixels>"

    @cached_property
    def tallies(self) -> np.ndarray:
        """The sums behind the table, for each index along the first axis of a stack."""
        return tally_image(self.labels, self.source)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each class: its name, colour, size and spectrum."""
        return class_table(self.model.classes, self.tallies.sum(axis=0), self.spacing)

    @cached_property
    def stained(self) -> np.ndarray:
        """The digitally stained picture: uint8, with red, green and blue on the last axis."""
        return colour_table(self.model.classes)[self.labels]

    @cached_property
    def scores(self) -> np.ndarray:
        """float32 from 0 to 1, with the classes on the last axis in the order of the table."""
        return np.moveaxis(score_image(self.model, self.source), -3, -1)

    @cached_property
    def spectra(self) -> Spectra:
        """The class spectra, with `.before` and `.after` (μ and μ_avg) and `.plot()`."""
        return Spectra.of(self.model, self.tallies.sum(axis=0))
