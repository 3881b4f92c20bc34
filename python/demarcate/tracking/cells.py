"""A frame's cells as ellipses, each with what its history says about it."""

from dataclasses import dataclass

import numpy as np

from demarcate.geometry.ellipses import Ellipses

NEVER = 30.0
"""Frames since something that has not happened, or too long ago to matter."""


@dataclass(eq=False)
class Cells:
    """Every array has a row for each cell. Ellipses include the parts that are hidden."""

    centres: np.ndarray
    shapes: np.ndarray
    clump: np.ndarray
    velocity: np.ndarray
    """Without the drift, in the direction of the sweep."""
    age: np.ndarray
    """The frames through which each has been followed."""
    since_alone: np.ndarray
    """The frames since each was a clump of its own."""
    since_whole: np.ndarray
    """The same, but clear of the image border too."""
    support: np.ndarray
    """The running share of frames that, split by themselves, showed the same cell."""
    detections: np.ndarray
    """The number of such frames."""
    usual_size: np.ndarray
    """The running mean of the logarithm of the ellipse's size."""
    last_size: np.ndarray
    """That logarithm in the frame before. A young cell outgrows its running mean."""
    usual_misfit: np.ndarray
    innovation: np.ndarray
    """(n, 2): how far the last fit moved each from where it was expected, and changed its form."""

    @classmethod
    def new(cls, ellipses: Ellipses, clump: np.ndarray) -> "Cells":
        """Cells with no history."""
        n = len(clump)
        return cls(
            *ellipses,
            clump,
            velocity=np.zeros_like(ellipses.centres),
            age=np.zeros(n),
            since_alone=np.full(n, NEVER),
            since_whole=np.full(n, NEVER),
            support=np.ones(n),
            detections=np.zeros(n),
            usual_size=log_sizes(ellipses.shapes),
            last_size=log_sizes(ellipses.shapes),
            usual_misfit=np.zeros(n),
            innovation=np.zeros((n, 2)),
        )

    @property
    def ellipses(self) -> Ellipses:
        return Ellipses(self.centres, self.shapes)

    def __len__(self) -> int:
        return len(self.clump)

    def __getitem__(self, rows: np.ndarray) -> "Cells":
        """A copy of the rows that an array selects."""
        return Cells(*(column[rows] for column in vars(self).values()))

    def __add__(self, other: "Cells") -> "Cells":
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return Cells(*map(np.concatenate, columns))


def log_sizes(shapes: np.ndarray) -> np.ndarray:
    """The logarithm of the product of each ellipse's radii."""
    return np.linalg.slogdet(shapes)[1] / 2
