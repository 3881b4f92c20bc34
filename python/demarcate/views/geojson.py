"""Objects as QuPath's cells and detections, and the hot spot as an annotation."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from demarcate.geometry.moments import as_volume
from demarcate.geometry.runs import paint
from demarcate.io.geojson import Json, geometries
from demarcate.measuring.overlaps import layers_of
from demarcate.measuring.positive import colours_of
from demarcate.measuring.rows import rows_of
from demarcate.measuring.tables import measured
from demarcate.objects.store import Objects, Part


def features(objects: Objects, table: pd.DataFrame) -> Iterator[Json]:
    """One for each object in each of its slices. `table` is theirs, as the user gets it."""
    found = measured(objects)
    measures, colours = found.measures, colours_of(found.objects, found.measures)
    numbers = table.select_dtypes("number")
    calls = table.get("positive", table["id"] * np.nan).map({0: "Negative", 1: "Positive"})
    values, types = numbers.to_numpy(float), table.get("phenotype", calls.fillna("")).tolist()
    for part, rows in zip(objects.parts, rows_of(objects), strict=True):
        planes = painted_planes(*rows.grown[measures.companions]) if measures.companions else ()
        beside = {z: geometries(*plane) for z, *plane in planes}
        for z, label, outline in _outlines(part):
            row, plane = found.row(part.field, label), _plane(objects, part, z)
            other, metadata = beside.get(z, {}).get(label), {"demarcate_id": str(label)}
            shapes = {"geometry": outline}
            if other and measures.cells is not None:
                shapes = {"geometry": other, "nucleusGeometry": outline}
                metadata["demarcate_outline"] = "nucleusGeometry"
            elif other:
                shapes["nucleusGeometry"] = other
            pairs = zip(numbers, values[row].tolist(), strict=True)
            properties = {
                "objectType": "cell" if other else "detection",
                "measurements": {name: value for name, value in pairs if math.isfinite(value)},
                "metadata": metadata,
            }
            if types[row]:
                properties["classification"] = {"name": types[row], "color": colours[row]}
            yield {**{key: {**g, **plane} for key, g in shapes.items()}, "properties": properties}
    if spot := found.hot_spot:
        ring = spot.outline(objects.image.calibration).tolist()
        plane = _plane(objects, objects.by_field[spot.field][0], 0)
        yield {
            "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]], **plane},
            "properties": {"objectType": "annotation", "name": spot.name},
        }


def painted_planes(runs: np.ndarray, ids: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """Each slice that these runs lie in, its labels, and their first column and row."""
    if len(runs):
        ends = runs[:, [0, 1, 3]].max(axis=0) + np.array((1, 1, 0))
        box = np.column_stack([runs[:, :3].min(axis=0), ends])
        (first, _), (top, _), (left, _) = box.tolist()
        yield from ((z, plane, left, top) for z, plane in enumerate(paint(runs, ids, box), first))


def _outlines(part: Part) -> Iterator[tuple[int, int, Json]]:
    (first, _), (top, _), (left, _) = part.box.tolist()
    for layer in layers_of(part):
        own = set(layer.ids.tolist())
        for z, plane in enumerate(as_volume(layer.labels(part.box)), first):
            shapes = geometries(plane, left, top)
            yield from ((z, label, shapes[label]) for label in sorted(shapes.keys() & own))


def _plane(objects: Objects, part: Part, z: int) -> Mapping[str, Json]:
    image, several = objects.image, len(objects.channels) > 1
    t, z = (part.field.t, z + (part.field.z or 0))[:: -1 if image.time_as_slices else 1]
    plane = {"c": part.field.c if several else -1, "z": z, "t": t}
    return {"plane": plane} if several or image.frames * image.slices > 1 else {}
