"""Tracks as the graphs that other programs read: TrackMate's XML, and GEFF."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from demarcate.core.image import Image
from demarcate.io.calibration import LENGTHS, TIMES
from demarcate.io.outlines import outlines

if TYPE_CHECKING:
    import pandas as pd

_TRACKMATE_FEATURES = {
    "SpotFeatures": {
        "QUALITY": "QUALITY",
        "POSITION_X": "POSITION",
        "POSITION_Y": "POSITION",
        "POSITION_Z": "POSITION",
        "POSITION_T": "TIME",
        "FRAME": "NONE",
        "RADIUS": "LENGTH",
        "AREA": "AREA",
        "VISIBILITY": "NONE",
        "DEMARCATE_ID": "NONE",
    },
    "EdgeFeatures": {"SPOT_SOURCE_ID": "NONE", "SPOT_TARGET_ID": "NONE", "LINK_COST": "COST"},
    "TrackFeatures": {"TRACK_ID": "NONE", "TRACK_INDEX": "NONE"},
}
"""Each with its dimension. Those that have none are whole numbers."""

_TRACKMATE_ANALYZERS = {
    "Spot": ("Spot intensity", "Spot fit 2D ellipse", "Spot 2D shape descriptors"),
    "Edge": ("Edge target", "Edge location", "Edge speed", "Directional change"),
    "Track": ("Track index", "Branching analyzer", "Track duration", "Track speed"),
}
"""TrackMate fills only these features when it computes them again."""
_CONTROLS = dict.fromkeys(range(32), " ")
"""XML has no way to write these characters."""


class TrackGraph(NamedTuple):
    """A node is a row of `table`, whose frames count from 0."""

    table: "pd.DataFrame"
    edges: np.ndarray
    """(n, 2): the earlier and the later row."""
    families: np.ndarray
    """A number for each row, the same for all that are linked."""
    labels: Image
    """With time along its frames."""

    def positions(self) -> dict[str, np.ndarray]:
        """Along (z,) y and x. Both formats put the first pixel's centre at 0."""
        calibration, axes = self.labels.calibration, (a for a in "zyx" if a in self.table)
        return {a: self.table[a].to_numpy(float) - getattr(calibration, a) / 2 for a in axes}

    @property
    def interval(self) -> tuple[float, str]:
        """The time between frames, and its unit."""
        calibration = self.labels.calibration
        return (
            (calibration.interval, calibration.time_unit) if calibration.interval else (1, "frame")
        )


def _add(parent: Element, tag: str, **values: Any) -> Element:
    texts = {k: f"{v:.9g}" if isinstance(v, float) else str(v) for k, v in values.items()}
    return SubElement(parent, tag, {k: v.translate(_CONTROLS) for k, v in texts.items()})


def write_trackmate(path: Path, graph: TrackGraph, image: str) -> None:
    """A family is one of TrackMate's tracks. `image` is the movie's path, relative to the file."""
    root, calibration = Element("TrackMate", version="7.11.1"), graph.labels.calibration
    model = _add(root, "Model", spatialunits=calibration.unit, timeunits=graph.interval[1])
    declarations = _add(model, "FeatureDeclarations")
    for kind, features in _TRACKMATE_FEATURES.items():
        group = _add(declarations, kind)
        for key, dimension in features.items():
            name, whole = key.replace("_", " ").capitalize(), str(dimension == "NONE").lower()
            names = {"feature": key, "name": name, "shortname": name}
            _add(group, "Feature", **names, dimension=dimension, isint=whole)
    _add_spots(_add(model, "AllSpots", nspots=len(graph.table)), graph)
    tracks, shown = _add(model, "AllTracks"), _add(model, "FilteredTracks")
    costs = (1 - graph.table["link_confidence"]).tolist()
    families: dict[int, Element] = {}
    for earlier, later in graph.edges.tolist():
        family = int(graph.families[later])
        if family not in families:
            numbers = {"TRACK_ID": family, "TRACK_INDEX": len(families)}
            families[family] = _add(tracks, "Track", name=f"Track_{family}", **numbers)
            _add(shown, "TrackID", TRACK_ID=family)
        ends = {"SPOT_SOURCE_ID": earlier, "SPOT_TARGET_ID": later}
        _add(families[family], "Edge", **ends, LINK_COST=costs[later])
    _add_settings(_add(root, "Settings"), graph, image)
    _add(root, "GUIState", state="ConfigureViews")
    _add(root, "DisplaySettings")
    indent(root)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def _add_spots(spots: Element, graph: TrackGraph) -> None:
    """A spot has room for one loop, in 2-D: a cell in pieces gives that of its largest."""
    table, at, calibration = graph.table, graph.positions(), graph.labels.calibration
    flat, sizes = "z" not in at, table["pixels"].to_numpy() * np.prod(calibration.spacing(len(at)))
    numbers = {f"POSITION_{axis.upper()}": at.get(axis, 0 * sizes) for axis in "xyz"}
    numbers["POSITION_T"] = calibration.times(table["frame"].to_numpy())
    numbers["RADIUS"] = (sizes / np.pi) ** 0.5 if flat else (0.75 * sizes / np.pi) ** (1 / 3)
    numbers |= {"AREA": sizes} if flat else {}
    texts = np.char.mod("%.9g", np.column_stack([*numbers.values()])).tolist()
    ids, pixel = table["id"].tolist(), np.array([calibration.x, calibration.y])
    origins = np.column_stack([at["x"], at["y"]]) + pixel / 2
    for t, rows in table.groupby("frame").indices.items():
        frame = _add(spots, "SpotsInFrame", frame=t)
        loops = outlines(graph.labels.frame(t)[0, 0]) if flat else {}
        for row in rows.tolist():
            names = {"ID": row, "name": ids[row], "DEMARCATE_ID": ids[row]}
            spot = _add(frame, "Spot", **names, FRAME=t, QUALITY=1, VISIBILITY=1)
            spot.attrib.update(zip(numbers, texts[row], strict=True))
            if flat:
                corners = (_largest(loops[ids[row]]) * pixel - origins[row]).ravel().tolist()
                spot.set("ROI_N_POINTS", str(len(corners) // 2))
                spot.text = ("%.5g " * len(corners) % tuple(corners))[:-1]


def _largest(loops: Sequence[np.ndarray]) -> np.ndarray:
    if len(loops) == 1:
        return loops[0]
    return max(loops, key=lambda loop: abs(int(loop[:, 0] @ (np.roll(loop[:, 1], 1) - loop[:, 1]))))


def _add_settings(settings: Element, graph: TrackGraph, image: str) -> None:
    t, z, _, y, x = graph.labels.pixels.shape
    calibration = graph.labels.calibration
    sizes = {"width": x, "height": y, "nslices": z, "nframes": t, "timeinterval": graph.interval[0]}
    sides = {"pixelwidth": calibration.x, "pixelheight": calibration.y, "voxeldepth": calibration.z}
    _add(settings, "ImageData", filename=image, folder="", **sizes, **sides)
    ends = {f"{axis}end": size - 1 for axis, size in zip("xyzt", (x, y, z, t), strict=True)}
    _add(settings, "BasicSettings", **{f"{axis}start": 0 for axis in "xyzt"}, **ends)
    _add(settings, "DetectorSettings", DETECTOR_NAME="MANUAL_DETECTOR", RADIUS=5 * calibration.x)
    _add(settings, "InitialSpotFilter", feature="QUALITY", value=0.0, isabove="true")
    _add(settings, "SpotFilterCollection")
    _add(settings, "TrackerSettings", TRACKER_NAME="MANUAL_TRACKER")
    _add(settings, "TrackFilterCollection")
    analyzers = _add(settings, "AnalyzerCollection")
    for kind, keys in _TRACKMATE_ANALYZERS.items():
        group = _add(analyzers, f"{kind}Analyzers")
        for key in keys:
            _add(group, "Analyzer", key=key)


def write_geff(path: Path, graph: TrackGraph) -> None:
    """The Graph Exchange File Format, version 1, in Zarr 2. Every measurement is a property."""
    import zarr

    table, at = graph.table, graph.positions()
    measurements = table.select_dtypes("number").drop(
        columns=["id", "frame", "link_confidence", *at]
    )
    nodes = {"t": table["frame"], **at, "track_id": table["id"], "lineage_id": graph.families}
    edges = {"confidence": table["link_confidence"].to_numpy(float)[graph.edges[:, 1]]}
    root = zarr.open_group(path, mode="w", zarr_format=2)

    def write(kind: str, ids: np.ndarray, properties: Mapping[str, Any]) -> dict[str, Any]:
        root.create_array(f"{kind}/ids", data=ids.astype(np.uint64))
        described = {}
        for name, values in properties.items():
            array = root.create_array(f"{kind}/props/{name}/values", data=np.array(values))
            described[name] = {"identifier": name, "dtype": array.dtype.name, "varlength": False}
        return described

    unit = graph.labels.calibration.unit
    unit = LENGTHS[unit].name if unit in LENGTHS else unit
    time: dict[str, Any] = {"name": "t", "type": "time", "unit": "frame"}
    if graph.labels.calibration.interval:
        interval, time_unit = graph.interval
        time_unit = TIMES[time_unit].name if time_unit in TIMES else time_unit
        time |= {"scale": interval, "scaled_unit": time_unit}
    root.attrs["geff"] = {
        "geff_version": "1.0",
        "directed": True,
        "axes": [time, *({"name": axis, "type": "space", "unit": unit} for axis in at)],
        "node_props_metadata": write(
            "nodes", np.arange(len(table)), nodes | dict(measurements.items())
        ),
        "edge_props_metadata": write("edges", graph.edges, edges),
        "track_node_props": {"lineage": "lineage_id"},
    }
