"""QuPath's GeoJSON. Coordinates are in pixels, from the image's top left corner."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import skimage
from roifile import ROI_TYPE, ImagejRoi

from demarcate.io.outlines import FORMAT_VERSION, area_roi, outlines

DETECTION = "objectType: detection\n"
"""The property of a ROI that was one of QuPath's cells or detections, and no annotation."""

Json = Mapping[str, Any]


def parse_geojson(data: bytes) -> list[ImagejRoi]:
    """Each ROI is named after its class. QuPath states no plane for the first one of a stack."""
    features = list(_features(json.loads(data)))
    planes = [feature["geometry"].get("plane", {}) for feature in features]
    rois, taken = [], set[tuple[int, ...]]()
    for feature, plane in zip(features, planes, strict=True):
        about = feature.get("properties") or {}
        ours, kind = about.get("metadata") or {}, about.get("classification") or {}
        kind = {"name": kind} if isinstance(kind, str) else kind
        name = kind.get("name") or ": ".join(kind.get("names", ())) or about.get("name") or ""
        made_as = str(about.get("objectType") or about.get("object_type") or feature.get("id"))
        is_cell = made_as in ("cell", "detection", "PathCellObject", "PathDetectionObject")
        place: dict[str, Any] = {
            f"{axis}_position": int(plane.get(axis, -(axis == "c"))) + 1
            for axis in "tzc" * any(planes)
        }
        props, key = DETECTION * is_cell, (int(ours.get("demarcate_id", 0)), *place.values())
        if key[0] > 0 and key not in taken:  # a copy that was made in QuPath is a new object
            props += f"demarcate: {FORMAT_VERSION}\nid: {key[0]}\n"
            taken.add(key)
        shape = feature.get(ours.get("demarcate_outline", "")) or feature["geometry"]
        rois += [replace(roi, name=str(name), props=props, **place) for roi in _rois(shape)]
    return rois


def _features(item: Any) -> Iterator[Json]:
    """Of a collection, a list, one feature with its children, or a bare geometry."""
    if isinstance(item, list) or "features" in item:
        for each in item if isinstance(item, list) else item["features"]:
            yield from _features(each)
    elif item["type"] != "Feature":
        yield {"geometry": item}
    else:
        yield from [item] * bool(item.get("geometry"))
        yield from _features((item.get("properties") or {}).get("childObjects", []))


def _rois(geometry: Json) -> list[ImagejRoi]:
    if geometry["type"] == "GeometryCollection":
        return [roi for each in geometry["geometries"] for roi in _rois(each)]
    kind, parts = geometry["type"].removeprefix("Multi"), geometry["coordinates"]
    if not parts:
        return []
    parts = parts if kind != geometry["type"] else [parts]
    if kind == "Polygon":
        return [area_roi([np.array(ring, float)[:, :2] for part in parts for ring in part])]
    roitype = {"Point": ROI_TYPE.POINT, "LineString": ROI_TYPE.POLYLINE}[kind]
    # ImageJ counts points and lines from a pixel's centre.
    paths = (np.array(path, float)[:, :2] - 0.5 for path in ([parts] if kind == "Point" else parts))
    return [replace(ImagejRoi.frompoints(path), roitype=roitype) for path in paths]


def geometries(plane: np.ndarray, left: int, top: int) -> dict[int, Json]:
    """Of each label, along its pixels' edges.

    Pixels that meet only at a corner go into separate polygons, as a valid geometry needs.
    """
    pieces, polygons = skimage.measure.label(plane, connectivity=1), dict[int, list[Any]]()
    owners = np.zeros(pieces.max(initial=0) + 1, np.int64)
    owners[pieces] = plane
    for piece, loops in outlines(pieces, left, top).items():
        rings = [[*points, points[0]] for points in map(np.ndarray.tolist, loops)]
        polygons.setdefault(int(owners[piece]), []).append(rings)
    return {
        owner: {"type": "MultiPolygon", "coordinates": parts}
        if parts[1:]
        else {"type": "Polygon", "coordinates": parts[0]}
        for owner, parts in polygons.items()
    }


def write_geojson(path: Path, features: Iterable[Json]) -> None:
    """A feature on each line, so that a slide's need not all be in memory."""
    with path.open("w", encoding="ascii", newline="") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, feature in enumerate(features):
            text = json.dumps({"type": "Feature", **feature}, separators=(",", ":"))
            file.write(f"{',' * bool(number)}\n{text}")
        file.write("\n]}\n")
