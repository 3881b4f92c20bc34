"""What a column of a table or a summary is. Units, summaries and plots follow from this alone.

Those of single objects' measurements are declared with their functions, in `measuring.columns`.
"""

from typing import Literal, NamedTuple

DOUBTFUL_OBJECT = 0.6
"""An object of less confidence is worth a look."""

Dimension = Literal["", "length", "size", "surface", "density", "speed", "time"]
"""A size is an area or a volume, and a density is a count over a size."""


class Column(NamedTuple):
    name: str
    """A regular expression, for a family of columns such as the means of all channels."""
    words: str
    dimension: Dimension = ""
    median: bool = True
    """Whether an image's summary has its median over the objects."""
    over_images: Literal["mean", "sum", "count", "weighted", "by_size"] = "mean"
    """How a well's images are combined. A count is summed, and compared for each image. In a
    weighted mean an image counts as much as its objects, and by size as much as its region."""
    needs_z: bool | None = None
    """Whether in a volume it depends on the step between slices. By default, all lengths do."""
    needs_ends: bool = False
    """In a volume it depends on where the objects end along z, which a lens blurs."""
    is_index: bool = False
    """It counts from 0 in Python, and from 1 elsewhere."""
    readout: int = 0
    """A plate's plot shows the column for which this is highest."""

    @property
    def is_calibrated(self) -> bool:
        """Whether its numbers depend on the unit of length."""
        return self.dimension not in ("", "time")

    @property
    def depends_on_z(self) -> bool:
        return self.is_calibrated if self.needs_z is None else self.needs_z


OF_OBJECTS = (
    Column("id", "the object's number", median=False),
    Column("frame|slice|channel", "where it was found", median=False, is_index=True),
    Column("clump", "the clump that it came from", median=False),
    Column("k", "objects in its clump"),
    Column("confidence", "chance that it is one whole cell"),
    Column("nearest_neighbour", "distance to the nearest object", "length"),
    Column("edited", "corrected by hand", median=False),
    Column("on_tissue", "lies on the tissue, and not on the glass", median=False),
    Column(r"even_\w*mean_c\d+", "intensity as under even light"),
    Column("positive(_.+)?|grade", "positive by the cut-off", median=False),
    Column("neighbours(_.+[+-])?", "neighbours", needs_z=True),
    Column("distance_to_.+[+-]", "distance to the nearest cell", "length"),
)
OF_TRACKS = (
    Column("parent", "its mother, or the object that holds a spot", median=False),
    Column("first_frame|last_frame", "ends of the track", median=False, is_index=True),
    Column("link_confidence|min_link_confidence", "chance that the link is right"),
    Column("time|duration|cycle_time", "time", "time"),
    Column("step|path_length|displacement", "distance moved", "length"),
    Column("speed|mean_speed", "speed", "speed"),
    Column("straightness", "displacement over path length", needs_z=True),
)
OF_IMAGES = (
    Column("count", "objects", over_images="count", readout=1),
    Column("count_ratio_.+", "objects that have a ratio", over_images="count"),
    Column("tissue_(area|volume)", "area of the tissue", "size", over_images="sum"),
    Column("corrections", "corrections by hand", over_images="sum"),
    Column("diameter", "typical diameter", "length", needs_z=False),
    Column("covered_(area|volume)", "covered by objects", "size"),
    Column("percent_covered", "percent covered by objects", over_images="by_size"),
    Column("density", "objects for each unit of area or volume", "density", over_images="by_size"),
    Column(r"per_mm\d", "objects for each mm² or mm³", needs_z=True, over_images="by_size"),
    Column(
        "percent_positive(_.+)?", "percent of positive cells", over_images="weighted", readout=5
    ),
    Column("count_.+[+-]", "cells", over_images="count"),
    Column("percent_.+[+-]", "percent of cells", over_images="weighted"),
    Column("density_.+[+-]", "cells for each unit of area or volume", "density", True, "by_size"),
    Column(r"per_mm\d_.+[+-]", "cells for each mm² or mm³", needs_z=True, over_images="by_size"),
    Column("hot_spot_percent", "percent of positive cells in the hot spot"),
    Column("hot_spot_(x|y)", "centre of the hot spot", "length", needs_z=False),
    Column("percent_searched", "percent of the image in which cells were looked for"),
    Column("h_score", "H-score", over_images="weighted"),
    Column("mean_spots_.+", "spots in each object", over_images="weighted", readout=3),
    Column("fraction(_.+)?", "share of the tissue", readout=2),
    Column("count_per_image", "objects in each image"),
    Column("confluence", "percent covered by unstained cells"),
    Column("open_area", "open area", "size"),
    Column("doubling_time", "doubling time"),
    Column("closing_rate", "loss of open area over time"),
    Column("percent_of_control", "percent of the negative controls"),
    Column("percent_effect", "percent of the positive controls' effect"),
)
