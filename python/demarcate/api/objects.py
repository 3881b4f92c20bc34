"""The result of `split`, `segment` and `measure`."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

from demarcate.api.shown import Shown, axes_or_new
from demarcate.measuring.objects import Objects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from demarcate.commands.contract import Outcome


class ObjectsResult(Objects, Shown):
    """`Objects` that can be plotted and saved."""

    @classmethod
    def of(cls, objects: Objects, **changes: Any) -> Self:
        return cls(**{own.name: getattr(objects, own.name) for own in fields(Objects)} | changes)

    def plot(self, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the outlines on the image or, for a `column` of `table`, its histogram."""
        from demarcate.measuring.plots import draw_histogram

        if column is None:
            return self._show(ax)
        axes, own = axes_or_new(ax), column == self.measures.positive
        draw_histogram(axes, self.table, column, self.summary["cutoff"] if own else None)
        return axes

    def _outcome(self, name: str) -> "Outcome":
        from demarcate.commands.objects import outcome_of

        return outcome_of(self, name)
