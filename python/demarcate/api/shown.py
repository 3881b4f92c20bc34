"""What every result can do. What it takes to draw and to write is imported on first use."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from demarcate.commands.contract import Outcome


def axes_or_new(axes: "Axes | None") -> "Axes":
    from matplotlib import pyplot

    return axes or pyplot.subplots(layout="constrained")[1]


def colour_key(axes: "Axes", colours: Mapping[str, Any]) -> None:
    """A legend beside the picture. The names are shown as they are."""
    from matplotlib.patches import Patch

    patches = [Patch(color=colour) for colour in colours.values()]
    legend = axes.legend(patches, list(colours), loc="upper left", bbox_to_anchor=(1, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)


class Shown:
    """A result that saves what its command would, and that a notebook shows as a picture."""

    def save(
        self, folder: str | PathLike[str], name: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the files that the shell writes, as `folder/KIND/name.SUFFIX`.

        The name is "image" by default, and "movie" for tracks. Raises `InputError` if one of the
        files is there already, unless `overwrite` is set.
        """
        from demarcate.run.saving import Saver

        name = self._NAME if name is None else name
        Saver(folder, name, overwrite).save(self._outcome(name), bool(getattr(self, "edits", ())))

    _NAME = "image"

    def _outcome(self, name: str) -> "Outcome":
        raise NotImplementedError

    def _picture(self) -> np.ndarray:
        from demarcate.io.preview import preview

        outcome = self._outcome(self._NAME)
        return preview(outcome.labels, outcome.backdrop, outcome.rois())

    def _show(self, ax: "Axes | None") -> "Axes":
        axes = axes_or_new(ax)
        axes.imshow(self._picture(), interpolation="antialiased")
        axes.set_axis_off()
        return axes

    def _repr_png_(self) -> bytes:
        from demarcate.io.preview import encode_picture

        return encode_picture(self._picture())
