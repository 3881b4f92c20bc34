"""What a front end hands to a command, and what it gets back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from roifile import ImagejRoi

from demarcate.core.image import Image

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Request:
    """The input of one run."""

    image: Image
    images: Mapping[str, Image] = field(default_factory=dict)
    """Second images, under the name of the option that named them."""
    marks: Mapping[str, Sequence[ImagejRoi]] = field(default_factory=dict)
    """ROIs, under the name of the option that named them."""
    selection: ImagejRoi | None = None
    """An area outside which nothing is looked at, or seed points."""
    threshold: tuple[float, float] | None = None
    """The lowest and highest stored value of a threshold set in ImageJ."""
    channel: int | None = None
    """The channel, from 0, that ImageJ shows: the one that the threshold belongs to."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The results of one run. What costs time is a function, called only if it is wanted.

    In the shell, each key of the mappings is a folder of results; in ImageJ, part of a title.
    """

    labels: Image
    """IDs are unique in the whole image, except that a tracked cell or a class keeps its own."""
    table: Callable[[], "pd.DataFrame"]
    """Its `id` column holds the labels."""
    rois: Callable[[], Iterable[ImagejRoi]]
    """One pixel-exact, positioned, coloured area for each label in each plane where it occurs."""
    backdrop: Image
    """The image that the overlay file and the preview show under the outlines."""
    drawings: Mapping[str, Callable[[], Iterable[ImagejRoi]]] = field(default_factory=dict)
    """Further ROIs for the overlay, such as ellipses and tracks."""
    images: Mapping[str, Callable[[], Image]] = field(default_factory=dict)
    """Further images, such as the cut mask and the stained picture."""
    pictures: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Plots, as (height, width, 3) uint8."""
    tables: Mapping[str, Callable[[], "pd.DataFrame"]] = field(default_factory=dict)
    """Further tables, such as that of the tracks."""
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)
    """Writers of a file or folder at the path given. A key may end in the file's suffix."""
    notes: Sequence[str] = ()
    """What the user should know, one line each."""
    facts: Mapping[str, float | int | str] = field(default_factory=dict)
    """What holds for the whole image, such as its quality: its columns in `summary.csv`."""
    totals: Callable[[], Mapping[str, float]] = dict
    """Further such columns, which take measuring."""
