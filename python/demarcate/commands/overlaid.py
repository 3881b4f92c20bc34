"""The objects that an image's overlay holds. The overlay is their only store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.outlines import FORMAT_VERSION
from demarcate.io.raster import Pixels, is_area, roi_pixels
from demarcate.io.rois import place_of


def own_properties(roi: ImagejRoi) -> Mapping[str, str]:
    """The properties of a ROI that Demarcate made; none for anyone else's."""
    return _parse(roi.props) if "demarcate: " in roi.props else {}


@lru_cache(maxsize=2**17)
def _parse(props: str) -> Mapping[str, str]:
    pairs = (line.partition(": ") for line in props.splitlines())
    properties = {key: value for key, _, value in pairs}
    if properties.get("demarcate", str(FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError("Another version of Demarcate made this overlay. Update, or remove it.")
    return properties if "demarcate" in properties else {}


def is_object(roi: ImagejRoi) -> bool:
    """Whether it outlines an object: it is no tissue class, ellipse, track or ROI of the user's."""
    properties = own_properties(roi)
    return "id" in properties and "class" not in properties and is_area(roi)


@dataclass(frozen=True, eq=False)
class ObjectRoi:
    """One object's area in one plane. Indices count from 0."""

    roi: ImagejRoi
    properties: Mapping[str, str]
    id: int
    t: int
    z: int
    c: int | None
    shape: tuple[int, ...]

    @property
    def frame(self) -> int:
        """From 1, as in the table. A tracked cell states it, since its time may run along Z."""
        return int(self.properties.get("frame", self.t + 1))

    @property
    def key(self) -> tuple[int, int]:
        """The same for all outlines of one object."""
        return self.frame, self.id

    @cached_property
    def pixels(self) -> Pixels:
        return roi_pixels(self.roi, self.shape)


def outlines_of(rois: Iterable[ImagejRoi], image: Image) -> list[ObjectRoi]:
    """The objects' outlines among `rois`."""
    found = []
    for roi in filter(is_object, rois):
        t, z, c = place_of(roi, image)
        if (t or 0) < image.frames and (z or 0) < image.slices:
            properties, shape = own_properties(roi), image.pixels.shape[-2:]
            found.append(
                ObjectRoi(roi, properties, int(properties["id"]), t or 0, z or 0, c, shape)
            )
    return found


def by_object(outlines: Iterable[ObjectRoi]) -> dict[tuple[int, int], list[ObjectRoi]]:
    """The outlines of each object, under its frame and ID."""
    objects: dict[tuple[int, int], list[ObjectRoi]] = {}
    for outline in outlines:
        objects.setdefault(outline.key, []).append(outline)
    return objects
