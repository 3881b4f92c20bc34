"""The result of finding objects: labels at once, measurements when they are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from demarcate.objects.ellipses import Ellipses
from demarcate.objects.moments import moments
from demarcate.options.measuring import Measures

if TYPE_CHECKING:
    import pandas as pd

    from demarcate.measuring.pipeline import Rows
    from demarcate.measuring.scene import Context, Regions
    from demarcate.measuring.totals import Measured


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects numbered from 1. Row `i` of every per-object array belongs to label `i + 1`.

    Those given to `demarcate.measure` keep their own numbers, which are in `ids`.
    """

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
    """A copy of the intensities to measure, with channels on axis 0."""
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
    measures: Measures = field(default_factory=Measures)
    rgb: bool = False
    unit: str = "pixel"
    by_region: "Regions | None" = None
    ids: np.ndarray | None = None
    """The label of each row, for objects that came from elsewhere."""
    stated: Mapping[str, np.ndarray] | None = None
    """The columns that came with such objects, in place of clump, k and confidence."""

    def __post_init__(self) -> None:
        # The table is made later, when the caller may have reused the buffer.
        if self.image is not None and (self.image.flags.writeable or self.image.base is not None):
            object.__setattr__(self, "image", np.array(self.image))
            self.image.flags.writeable = False

    @classmethod
    def given(
        cls,
        labels: np.ndarray,
        spacing: tuple[float, ...],
        image: np.ndarray | None,
        stated: Mapping[int, Mapping[str, float]] | None = None,
    ) -> "Objects":
        """The objects of any labels. `stated` has further columns, by ID."""
        ids = np.unique(labels[labels > 0]).astype(np.int64)
        rows = [stated[label] for label in ids.tolist()] if stated else []
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
        clump, count = columns.get("clump", ids), columns.get("k", np.ones_like(ids))
        confidence = columns.get("confidence", np.full(len(ids), np.nan))
        return cls(labels, clump, count, confidence, spacing, image, ids=ids, stated=columns)

    def __len__(self) -> int:
        return len(self.clump)

    def __repr__(self) -> str:
        return f"<{len(self)} objects in {' x '.join(map(str, self.labels.shape))} pixels>"

    @cached_property
    def ellipses(self) -> Ellipses:
        """Each object's fitted ellipse or, where it needed no fit, that of its own pixels."""
        ids = np.arange(1, len(self) + 1) if self.ids is None else self.ids
        # The labels may have been edited, and the kernel takes no number beyond its count.
        known = np.isin(self.labels, ids)
        numbers = np.zeros(known.shape, np.int32)
        numbers[known] = np.searchsorted(ids, self.labels[known]) + 1
        own = moments(numbers, len(self), self.spacing).ellipses
        if self.fitted is None:
            return own
        unfitted = np.isnan(self.fitted.centres[:, :1])
        return Ellipses(
            np.where(unfitted, own.centres, self.fitted.centres),
            np.where(unfitted[..., None], own.shapes, self.fitted.shapes),
        )

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each object, in the units of `spacing`.

        It is made when first read, of the labels as they are then.
        """
        return self._measured.objects

    @property
    def spots(self) -> "pd.DataFrame | None":
        """With `spots`: one row for each spot, with its `parent`."""
        return self._measured.tables.get("spots")

    @property
    def regions(self) -> "pd.DataFrame | None":
        """With `by_region`: the count and density in each region."""
        return self._measured.tables.get("regions")

    @property
    def rings(self) -> np.ndarray | None:
        """With `ring`: the rings as labels, without their nuclei."""
        rings = self.rows.outlines.get("rings")
        return None if rings is None else rings * (self.labels == 0)

    @property
    def cells(self) -> np.ndarray | None:
        """With `cells`: the whole cells as labels."""
        return self.rows.outlines.get("cells")

    @property
    def summary(self) -> dict[str, float]:
        """The count, covered area, density, and share of positive cells."""
        return {"count": len(self.table), **self._measured.totals}

    @property
    def context(self) -> "Context":
        from demarcate.measuring.scene import Context, InMemory

        read = None if self.image is None else InMemory(self.image)
        rgb = self.rgb and read is not None
        return Context(self.labels.shape, self.spacing, read, rgb, self.measures, self.by_region)

    @cached_property
    def rows(self) -> "Rows":
        """The measurements of single objects."""
        import pandas as pd

        from demarcate.measuring.pipeline import measure_box

        rows = measure_box(self.labels, self.context)
        found = {"clump": self.clump, "k": self.count, "confidence": self.confidence}
        ids = np.arange(1, len(self) + 1) if self.ids is None else self.ids
        known = pd.DataFrame(found if self.stated is None else self.stated, index=ids)
        return rows._replace(objects=rows.objects.join(known, on="id"))

    @cached_property
    def _measured(self) -> "Measured":
        from demarcate.measuring.totals import gather

        return gather([(self.context, self.rows)], self.unit)
