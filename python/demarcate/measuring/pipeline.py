"""From labels to rows: one box at a time, whether that is a chunk or the whole image."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.measuring.columns import MEASUREMENTS
from demarcate.measuring.levels import Box
from demarcate.measuring.scene import Baseline, Context, Crop


class Rows(NamedTuple):
    """What is measured in one box."""

    objects: pd.DataFrame
    """In the order of their IDs."""
    spots: pd.DataFrame | None = None
    outlines: Mapping[str, np.ndarray] = {}
    """The "rings" and "cells" as labels, each with its nucleus."""

    def only(self, ids: np.ndarray) -> "Rows":
        """The tables of some of the objects."""
        spots = None if self.spots is None else self.spots[self.spots["parent"].isin(ids)]
        return Rows(self.objects[self.objects["id"].isin(ids)], spots)

    def shifted(self, before: int) -> "Rows":
        """The tables, with `before` added to every ID."""
        spots = self.spots
        spots = None if spots is None else spots.assign(parent=spots["parent"] + before)
        return Rows(self.objects.assign(id=self.objects["id"] + before), spots)


def numbered_from_one(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The IDs that occur, and int32 labels in which the i-th of them is i + 1."""
    inside = labels != 0
    values = labels[inside]
    if values.size and values.min() < 0:
        raise InputError("Labels cannot be negative. Set the background to 0.")
    if values.max(initial=0) > labels.size:
        ids = np.unique(values).astype(np.int64)
    else:
        ids = np.flatnonzero(np.bincount(values.astype(np.intp)))
    if len(ids) == ids.max(initial=0):
        return ids, np.require(labels, np.int32, ["C", "W"])
    numbers = np.zeros(labels.shape, np.int32)
    numbers[inside] = np.searchsorted(ids, values) + 1
    return ids, numbers


def measure_box(
    labels: np.ndarray, context: Context, box: Box | None = None, baseline: Baseline | None = None
) -> Rows:
    """A row for each ID in `labels`, which fill `box` or the whole of `context`."""
    ids, numbers = numbered_from_one(labels)
    scene = Crop(numbers, len(ids), box or context.whole, context, baseline or context.baseline())
    columns = {"id": ids}
    for measurement in MEASUREMENTS:
        columns |= measurement(scene)
    named, grown = np.append(0, ids), {"rings": scene.rings, "cells": scene.cells}
    named = named.astype(np.min_scalar_type(named[-1]))
    outlines = {kind: named[own] for kind, own in grown.items() if own is not None}
    return Rows(pd.DataFrame(columns), _spot_table(scene, ids), outlines)


def measure_crop(
    labels: np.ndarray, spacing: Sequence[float], image: np.ndarray | None, origin: Sequence[int]
) -> pd.DataFrame:
    """The default columns, which need nothing around the objects, of a crop at `origin`."""
    box = tuple(slice(start, start + n) for start, n in zip(origin, labels.shape, strict=True))
    read = None if image is None else lambda _: image
    return measure_box(labels, Context(labels.shape, tuple(spacing), read), box).objects


def _spot_table(scene: Crop, ids: np.ndarray) -> pd.DataFrame | None:
    if scene.spots is None:
        return None
    parents, places, heights = scene.spots
    centres = (places + scene.origin + 0.5) * scene.spacing
    peaks = scene.channels[scene.measures.spots][tuple(places.T)].astype(float)
    position = dict(zip("xyz", centres.T[::-1], strict=False))
    return pd.DataFrame({"parent": ids[parents - 1], **position, "peak": peaks, "height": heights})
