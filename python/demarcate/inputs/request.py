"""What a front end hands to a command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.inputs.calibration import agreed
from demarcate.io.geojson import DETECTION

Count = int | Sequence[int] | np.ndarray | Mapping[int, int] | None
"""How many objects Python's caller says that the clumps hold."""

_OF_THE_SPECIMEN = ("image", "objects")
"""The second images whose calibration counts."""
_OF_CELLS = ("objects", "labels", "truth", "clumps")
"""Of a QuPath file with both, these options take the detections, and others the annotations."""


@dataclass(frozen=True, eq=False)
class Request:
    """The input of one run. Its `image` has the one calibration that the results are in."""

    image: Image
    images: Mapping[str, Image] = field(default_factory=dict)
    """Second images, under the name of the option that named them."""
    marks: Mapping[str, Sequence[ImagejRoi]] = field(default_factory=dict)
    """ROIs, under the name of the option that named them."""
    selection: ImagejRoi | None = None
    """An area outside which nothing is looked at, or seed points."""
    threshold: tuple[float, float] | None = None
    """The lowest and highest value of a threshold that was set in ImageJ or Python."""
    channel: int | None = None
    """The channel, from 0, that ImageJ shows: the one that the threshold belongs to."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """What Python gave that no option's text can carry, such as a model or an array of seeds."""

    def __post_init__(self) -> None:
        marks = {
            option: [r for r in rois if (DETECTION in r.props) == (option in _OF_CELLS)] or rois
            for option, rois in self.marks.items()
        }
        object.__setattr__(self, "marks", marks)
        if "objects" in self.images:
            objects = in_frames_of(self.images["objects"], self.image)
            object.__setattr__(self, "images", {**self.images, "objects": objects})
        others = {name: self.images[name] for name in _OF_THE_SPECIMEN if name in self.images}
        for option, other in others.items():
            check_same_size(self.image, other, option)
        if others:
            calibration = agreed([self.image, *others.values()])
            object.__setattr__(self, "image", replace(self.image, calibration=calibration))

    @property
    def backdrop(self) -> Image:
        """The intensities if there are any apart from the input, under the input's name."""
        image = self.images.get("image", self.image)
        return replace(image, name=self.image.name, calibration=self.image.calibration)

    def with_slices_as_time(self) -> "Request":
        def turned(image: Image) -> Image:
            return image.swapped() if image.frames == 1 < image.slices else image

        images = {option: turned(image) for option, image in self.images.items()}
        return replace(self, image=turned(self.image), images=images)


def in_frames_of(labels: Image, movie: Image) -> Image:
    """Labels of one frame hold for every frame."""
    shape = labels.pixels.shape
    if labels.frames > 1 or movie.frames == 1:
        return labels
    return replace(labels, pixels=np.broadcast_to(labels.pixels, (movie.frames, *shape[1:])))


def check_same_size(image: Image, other: Image, option: str) -> None:
    """Refuse a second image that does not lie pixel for pixel on the first."""
    ours, theirs = image.pixels.shape, other.pixels.shape
    if ours[:2] + ours[3:] != theirs[:2] + theirs[3:]:
        named = f"'{option}'" if other.name == option else f"'{option}' ({other.name})"
        raise InputError(
            f"The input is {image.describe()}, but {named} is {other.describe()}. "
            "They must match in all but channels."
        )
