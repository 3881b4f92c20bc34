"""The options of every command that measures objects."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import field_validator, model_validator

from demarcate import measuring
from demarcate.core.channels import channel_index, channel_names, listed, numbered_column
from demarcate.core.errors import InputError
from demarcate.core.options import STACKS, Channel, Options, Stack, like, option, plain_options
from demarcate.objects.measures import Measures, cutoffs_in

if TYPE_CHECKING:
    from demarcate.inputs.request import Request

_COEFFICIENT = r"-?\d\d?(\.\d+)?"
_SHADING = rf"none|\d+,\d+(;({_COEFFICIENT}(,{_COEFFICIENT}){{0,13}})?)+"


class MeasuringOptions(Options):
    shape: bool = option(
        False,
        "Shape measurements",
        "Add perimeter or surface, circularity or sphericity, solidity, Feret diameters, "
        "'on_edge', and the distance to the nearest neighbour.",
    )
    ring: float | None = option(
        None,
        "Ring width",
        "Measure a ring around each object, and the ratio of object to ring.",
        unit="calibrated length",
        gt=0,
    )
    cells: Channel = option(
        None,
        "Cytoplasm channel",
        "By name, or from 1. The objects are nuclei: also find and measure their whole cells.",
        picks="channel",
    )
    nuclei: Channel = option(
        None,
        "Nuclei channel",
        "By name, or from 1. The objects are whole cells: also find and measure their nuclei.",
        picks="channel",
    )
    spots: Channel = option(
        None,
        "Spots channel",
        "By name, or from 1: count each object's bright foci in this channel.",
        picks="channel",
    )
    positive: str | None = option(
        None,
        "Positive by column",
        "Call cells positive by a marker such as CD3 or CK:cytoplasm, or by a column such as "
        "mean_c2 or mean_dab. Several, as in CD3,CD8, give each cell a phenotype.",
        picks="column",
    )
    cutoff: float | str | None = option(
        None,
        "Positive from",
        "The lowest positive value, or for several markers CD3=120,CD8=45. Left out, it is "
        "proposed from the data, for the whole run.",
        picks="cutoff",
    )
    propose: bool = option(
        True,
        "Propose a cut-off",
        "Without 'cutoff', take one from the negative controls, or from between two groups.",
    )
    grades: str = option(
        Measures.grades,
        "DAB grades",
        "The optical densities at which the H-score's weak, moderate and strong grades begin.",
    )
    by_region: str | None = option(
        None,
        "Count by region",
        "Area ROIs, or labels such as those of classify: give counts and densities in each.",
        role="marks",
    )
    density_of: Literal["auto", "tissue", "frame"] = option(
        "auto",
        "Density of",
        "A section's densities are of its tissue, and a culture's of the whole frame.",
    )
    background: float | None = option(
        None,
        "Background level",
        "Taken off before ratios. Left out, it is measured around each cell in each channel.",
    )
    flat_field: str | None = option(
        None,
        "Flat field",
        "A picture of an evenly bright field, less the camera's dark level. It gives even_mean_c1 "
        "and so on. Left out, a run of many fields estimates one for the markers in 'positive'.",
        role="file",
    )
    shading: str | None = option(
        None,
        "Flat field's numbers",
        "Those of an earlier run's settings.json, or 'none' to estimate no flat field.",
    )
    stains: str | None = option(
        None,
        "Stain colours",
        "For RGB: 'none', or nine numbers as in settings.json. Left out, they are estimated.",
    )
    neighbours: float | None = option(
        None,
        "Neighbours within",
        "Count the cells of each type within this radius, and give the distance to the nearest.",
        unit="calibrated length",
        gt=0,
    )
    hot_spot: float | None = option(
        None,
        "Hot spot's area",
        "Find the circle of this area that has the highest share of positive cells.",
        unit="calibrated area or volume",
        ge=1e-12,
        le=1e24,
    )
    colocalise: str | None = option(
        None,
        "Colocalise channels",
        "Two channels, as in GFP,RFP or c2,c3: add Pearson's and Manders' coefficients.",
    )
    names: str | None = option(
        None,
        "Channel names",
        "In order, as in DAPI,CD3,CD8. Left out, they are those of the file or its labels.",
    )
    named_columns: bool = option(False, "Named columns", "Write mean_CD3 in place of mean_c2.")
    geojson: bool = option(False, "GeoJSON", "Also save the cells as GeoJSON, for QuPath.")

    @field_validator("names", "positive", "colocalise", "cutoff", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """Python may give a list or a dictionary."""
        if isinstance(value, Mapping):
            value = [f"{marker}={cutoff}" for marker, cutoff in value.items()]
        is_list = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        return ",".join(value) if is_list else value

    @field_validator("cutoff")
    @classmethod
    def _check_cutoff(cls, value: float | str | None) -> float | str | None:
        if not isinstance(value, str):
            return value
        with suppress(ValueError):
            cutoffs = cutoffs_in(value)
            if len(cutoffs) == len(listed(value)) and all(map(math.isfinite, cutoffs.values())):
                return cutoffs[""] if [*cutoffs] == [""] else value or None
        raise ValueError("Write a number, or one for each marker as in CD3=120,CD8=45")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        markers = [marker.casefold() for marker in listed(self.positive)]
        for name in ("cutoff", "hot_spot"):
            if getattr(self, name) is not None and not markers:
                raise ValueError(f"'{name}' needs 'positive', the marker that it applies to.")
        if (isinstance(self.cutoff, float) and len(markers) > 1) or (
            isinstance(self.cutoff, str) and cutoffs_in(self.cutoff).keys() - markers
        ):
            raise ValueError("Give each 'cutoff' its marker from 'positive', as in CD3=120,CD8=45.")
        if self.names and not channel_names(listed(self.names)):
            raise ValueError(
                "'names' needs a name of its own for each channel, as in DAPI,CD3,CD8."
            )
        if self.colocalise is not None and len({*listed(self.colocalise.casefold())}) != 2:
            raise ValueError("'colocalise' needs two channels, as in GFP,RFP or c2,c3.")
        if self.cells is not None and self.nuclei is not None:
            raise ValueError(
                "Give 'cells' if the objects are nuclei, or 'nuclei' if they are cells."
            )
        if not re.fullmatch(_SHADING, self.shading or "none"):
            raise ValueError("'shading' is 'none', or the text that settings.json has for it.")
        numbers = re.fullmatch(",".join([r" *(\d*\.?\d+) *"] * 3), self.grades)
        if not numbers or not float(numbers[1]) < float(numbers[2]) < float(numbers[3]):
            raise ValueError(f"'grades' needs three rising numbers, such as {Measures.grades}.")
        return self

    def resolved(self, request: "Request") -> Self:
        """With the names of the channels that are measured, and numbers in place of names."""
        image = request.backdrop
        names = channel_names(listed(self.names)) or image.names
        if names and len(names) != image.channels:
            raise InputError(f"'names' has {len(names)}, but the image has {image.channels}.")
        own = [name.casefold() for name in image.names]
        for number, key in enumerate(map(str.casefold, names)):
            if key in own and own[number] != key:
                raise InputError(
                    f"'names' calls c{number + 1} {names[number]}, but the channels are "
                    f"{', '.join(image.names)}. Keep that order, or leave 'names' out."
                )
        changes: dict[str, Any] = {"names": ",".join(names) or None}
        for name, (is_channel, _) in plain_options(type(self)).items():
            if is_channel and isinstance(text := getattr(self, name), str):
                of_mask = name == "channel" and "image" in request.images
                changes[name] = 1 + channel_index(
                    text, request.image.names if of_mask else names, name
                )
        if self.flat_field is not None:
            changes["shading"] = measuring.shading.from_file(
                Path(self.flat_field).expanduser(), image
            )
        if plotted := getattr(self, "plot", None):
            changes["plot"] = numbered_column(plotted, names)
        return self.model_copy(update=changes)

    def measures(self) -> Measures:
        """Once it is `resolved`. Channels count from 0."""
        values = self.model_dump(include=set(Measures.__dataclass_fields__))
        values["names"] = tuple(listed(self.names))
        return Measures(
            **values | {n: values[n] - 1 for n in ("cells", "nuclei", "spots") if values[n]}
        )


class MeasureOptions(MeasuringOptions):
    basic = "shape ring cells nuclei spots positive cutoff by_region objects image"

    shape: bool = like(MeasuringOptions, "shape", default=True)
    objects: str | None = option(
        None,
        "Objects",
        "ROIs or labels that lie on the input. Left out, they are those of the input's overlay, "
        "or the input itself is labels.",
        role="marks",
        cells=True,
    )
    image: str | None = option(
        None, "Intensity image", "The image to measure, if that is not the input.", role="image"
    )
    stack: Stack = option(
        "volume",
        "Treat a stack as",
        "Labels are 3-D objects, or each slice has its own.",
        needs="slices",
        captions=STACKS,
    )
