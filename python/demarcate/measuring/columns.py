"""The measurements of single objects. To add one, write its function and declare its columns."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import ndimage

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import best_of_each
from demarcate.geometry.moments import moments
from demarcate.geometry.overlaps import Overlaps
from demarcate.measuring.scene import SPILL, Columns, ObjectCrop
from demarcate.measuring.shape import outline_shape
from demarcate.measuring.stains import white_at
from demarcate.objects.columns import OF_IMAGES, OF_OBJECTS, OF_TRACKS, Column
from demarcate.objects.labels import numbered_from_one

Measurement = Callable[[ObjectCrop], Columns]
MEASUREMENTS: list[tuple[Measurement, tuple[Column, ...]]] = []
"""In the order of the table."""

_SIGNAL = r"(c\d+|haematoxylin|dab|eosin)"
_PART = "(cell_|nucleus_)?"


def measurement(*columns: Column) -> Callable[[Measurement], Measurement]:
    """Add a function to every table of objects. It gives some of `columns`, or none."""

    def add(function: Measurement) -> Measurement:
        MEASUREMENTS.append((function, columns))
        declared.cache_clear()
        return function

    return add


@lru_cache(maxsize=4096)
def declared(name: str) -> Column:
    """The declaration of any table's or summary's column, also as a median or within a region."""
    measured = (column for _, columns in MEASUREMENTS for column in columns)
    for column in (*measured, *OF_OBJECTS, *OF_TRACKS, *OF_IMAGES):
        if found := re.fullmatch(rf"(?s)(median_)?(?:{column.name})(_in_.*)?", name):
            return column._replace(over_images="weighted", is_index=False) if found[1] else column
    return Column(name, name, over_images="weighted" if name.startswith("median_") else "mean")


@measurement(
    Column("pixels", "pixels"),
    Column("area|volume", "size", "size", needs_ends=True),
    Column("x|y", "centre", "length", median=False, needs_z=False),
    Column("z", "centre", "length", median=False),
    Column(f"{_PART}(major|middle|minor)", "axis of its ellipse", "length", needs_ends=True),
    Column("angle", "direction of its major axis", median=False, needs_z=True),
    Column("elevation", "tilt of its major axis", needs_z=True, needs_ends=True),
)
def geometry(scene: ObjectCrop) -> Columns:
    """Size, centre, and the ellipse with the same moments.

    As in ImageJ, a pixel's centre lies half a pixel from the origin, axes are full lengths, and
    the angle runs from 0 to 180 degrees, anticlockwise on the screen.
    """
    d, spacing = scene.labels.ndim, scene.spacing
    pixels, ellipses = moments(scene.labels, scene.count, spacing, scene.origin)
    radii, direction = ellipses.axes()
    columns = {"pixels": pixels, scene.context.size_name: pixels * float(np.prod(spacing))}
    for name, axis in zip("xyz"[:d], range(d - 1, -1, -1), strict=True):
        columns[name] = ellipses.centres[:, axis] + spacing[axis] / 2
    names = ("major", "minor") if d == 2 else ("major", "middle", "minor")
    columns |= dict(zip(names, 2 * radii.T, strict=True))
    columns["angle"] = np.degrees(np.arctan2(-direction[:, -2], direction[:, -1])).round(9) % 180
    if d == 3:
        columns["elevation"] = np.degrees(np.arcsin(np.minimum(np.abs(direction[:, 0]), 1)))
    return columns


@measurement(Column(f"(mean|sd|min|max|sum)_{_SIGNAL}", "intensity"))
def brightness(scene: ObjectCrop) -> Columns:
    """Each channel's statistics and, for a stained slide, each stain's mean optical density."""
    columns: Columns = {}
    for signal, statistics in _signals(scene, scene.labels):
        wanted = statistics if signal[1:].isdigit() else ["mean"]
        columns |= {f"{name}_{signal}": statistics[name] for name in wanted}
    return columns


@measurement(
    Column(
        f"{_PART}(perimeter|feret|min_feret)",
        "outline's length or width",
        "length",
        needs_ends=True,
    ),
    Column(f"{_PART}surface", "surface", "surface", needs_ends=True),
    Column(f"{_PART}(circularity|sphericity)", "roundness", needs_z=True, needs_ends=True),
    Column(f"{_PART}solidity", "share of its convex hull"),
    Column(f"{_PART}on_edge", "touches the image's edge", median=False),
)
def shape(scene: ObjectCrop) -> Columns:
    return outline_shape(scene) if scene.measures.shape else {}


@measurement(
    Column(
        "(ring|cell|nucleus|cytoplasm)_(area|volume)",
        "size of the compartment",
        "size",
        needs_ends=True,
    ),
    Column(
        f"((ring|cell|nucleus|cytoplasm)_mean|ring_cytoplasm|background)_{_SIGNAL}", "intensity"
    ),
    Column("ratio_.+", "nucleus over cytoplasm", readout=4),
)
def compartments(scene: ObjectCrop) -> Columns:
    """The ring, the cell or the nucleus, and the cytoplasm; and the ratio, less the background."""
    parts, free = scene.compartments, scene.labels == 0
    columns: Columns = {}
    for part, labels in parts.items():
        found = {scene.context.size_name: scene.sizes(labels)}
        found |= {f"mean_{name}": values["mean"] for name, values in _signals(scene, labels)}
        columns |= {f"{part}_{name}": scene.of_objects(part, v) for name, v in found.items()}
    if not parts or scene.baseline.stains is not None:
        return columns
    by_ring = "ring" in parts and "nucleus" not in parts
    rings = _off_the_nuclei(parts["ring"], ~free) if by_ring else None
    for c, (name, inner) in enumerate(_signals(scene, parts.get("nucleus", scene.labels))):
        level, background = scene.baseline.levels[c], scene.background(c)
        if rings is not None:
            outer = _on_cytoplasm(rings, scene.channels[c], background, level.noise)
            columns[f"ring_cytoplasm_{name}"] = outer
        else:
            outer = columns[f"cytoplasm_mean_{name}"]
        background = np.where(level.is_bare, background, np.nan)
        columns[f"background_{name}"] = background
        columns[f"ratio_{name}"] = (inner["mean"] - background) / _positive(outer - background)
    return columns


@measurement(
    Column("nuclei", "nuclei in its cell"),
    Column("cell", "the ID that its cell goes by", median=False),
)
def companion(scene: ObjectCrop) -> Columns:
    """The number of nuclei in the cell, and the shape of the object's whole cell or nucleus."""
    if (pairs := scene.pairs) is None:
        return {}
    numbers, labels = numbered_from_one(pairs.labels)
    crop, part = replace(scene, labels=labels, ids=numbers), "nucleus"
    columns = {"nuclei": pairs.nuclei}
    if scene.measures.cells is not None:
        columns["cell"], part = np.append(0, scene.ids)[pairs.number[1:]], "cell"
    axes = {name: v for name, v in geometry(crop).items() if name in ("major", "middle", "minor")}
    rows = np.searchsorted(numbers, pairs.number[1:], "right")
    return columns | {
        f"{part}_{n}": np.append(np.nan, v)[rows] for n, v in (axes | shape(crop)).items()
    }


def _off_the_nuclei(rings: np.ndarray, nuclei: np.ndarray) -> np.ndarray:
    """A lens blurs a nucleus into the pixels next to it. Only a ring with no others keeps them."""
    outer = rings * ~ndimage.binary_dilation(nuclei)
    return np.where(np.isin(rings, outer[outer > 0]), outer, rings)


def _on_cytoplasm(
    rings: np.ndarray, channel: np.ndarray, background: np.ndarray, noise: float
) -> np.ndarray:
    """Each ring's mean without the pixels beside the cell.

    Those are nearer to the background than to the ring's mean, by more than noise explains.
    """
    owners, values = rings[rings > 0], channel[rings > 0].astype(float)

    def means() -> np.ndarray:
        n, total, *_ = _statistics(owners, values, len(background))
        return total / _positive(n)

    whole = means()
    least = np.minimum((whole + background) / 2, whole - 3 * noise)
    values[values < least[owners - 1] - 1e-6 * np.abs(values)] = np.nan
    return means()


@measurement(Column("spots_.+", "spots"))
def spot_counts(scene: ObjectCrop) -> Columns:
    if scene.spots is None:
        return {}
    counts = np.bincount(scene.spots.parents, minlength=scene.count + 1)[1:]
    return {f"spots_c{(scene.measures.spots or 0) + 1}": counts}


@measurement(Column(r"own_\w*mean_c\d+", "intensity without the neighbours' spill"))
def own_means(scene: ObjectCrop) -> Columns:
    """Of the markers that are given by name: the mean of an object's three dimmest octants.

    A cell's own marker lies all around its centre, and a neighbour's spills in from one side.
    Pixels next to another object hardly count.
    """
    columns, places = {}, {"": scene.labels} | scene.compartments
    markers = [m for m in scene.measures.markers if m.channel in range(len(scene.channels))]
    for part, labels in places.items():
        start = f"own_{part}_mean_" if part else "own_mean_"
        if not (wanted := [m for m in markers if m.column.startswith(start)]):
            continue
        inside = labels > 0
        owners, (y, x) = labels[inside] - 1, np.nonzero(inside)[-2:]
        down, across = scene.centres[:, owners] - np.array(scene.origin[-2:])[:, None]
        turns = np.arctan2(y - down, x - across) / np.pi * 4 + 4.5
        octants, weights = 8 * owners + turns.astype(int) % 8, np.ones(len(owners))
        for size in range(3, 2 * SPILL + 2, 2):
            highest = ndimage.maximum_filter(labels, size, axes=(-2, -1))
            lowest = ndimage.minimum_filter(
                np.where(inside, labels, highest.max()), size, axes=(-2, -1)
            )
            weights[(highest != lowest)[inside]] /= 7
        for marker in wanted:
            assert marker.channel is not None
            values = scene.channels[marker.channel][inside].astype(float)
            known = np.isfinite(values)
            total, weight = (
                np.bincount(octants[known], each[known], 8 * scene.count).reshape(-1, 8)
                for each in (weights * values, weights)
            )
            dimmest = np.sort(total / _positive(weight))[:, :3]
            means = np.nansum(dimmest, axis=1) / _positive(np.isfinite(dimmest).sum(axis=1))
            columns[marker.column] = scene.of_objects(part, means)
    return columns


@measurement(
    Column("pearson_.+", "Pearson's coefficient", readout=2),
    Column("manders_.+", "Manders' coefficient"),
)
def colocalisation(scene: ObjectCrop) -> Columns:
    """Manders' is the share of one channel's signal that lies where the other has some.

    Signal is what rises above the background by three times the noise.
    """
    if not (pair := scene.measures.pair):
        return {}
    inside = (scene.labels > 0) & np.isfinite(scene.channels[pair]).all(axis=0)
    owners, values = scene.labels[inside] - 1, scene.channels[pair][:, inside].astype(float)

    def summed(each: np.ndarray | None) -> np.ndarray:
        return np.bincount(owners, each, scene.count)

    a, b = (each - (summed(each) / _positive(summed(None)))[owners] for each in values)
    spread = _positive(np.sqrt(summed(a * a) * summed(b * b)))
    columns = {f"pearson_c{pair[0] + 1}_c{pair[1] + 1}": summed(a * b) / spread}
    levels = [scene.baseline.levels[c] for c in pair]
    above = values - [scene.background(c)[owners] for c in pair]
    signal = above * (above > [[3 * level.noise] for level in levels])
    known = 1 if all(level.is_bare for level in levels) else np.nan
    for own, other in ((0, 1), (1, 0)):
        shared = summed(signal[own] * (signal[other] > 0)) / _positive(summed(signal[own]))
        columns[f"manders_c{pair[own] + 1}_c{pair[other] + 1}"] = known * shared
    return columns


@measurement(Column("region", "the region that holds it"))
def region(scene: ObjectCrop) -> Columns:
    """The region that holds most of the object."""
    if (regions := scene.context.regions) is None:
        return {}
    pairs = Overlaps.of(scene.labels, regions.read(scene.box).astype(np.int64) + 1)
    numbers = pairs.found_ids[pairs.found[best_of_each(pairs.true, pairs.shared)]] - 1
    return {"region": np.array([regions.name(number) for number in numbers.tolist()], object)}


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)


def _signals(scene: ObjectCrop, labels: np.ndarray) -> Iterator[tuple[str, Columns]]:
    """The name and the statistics, within `labels`, of each channel and each stain."""
    if not len(scene.channels):
        return
    inside = labels > 0
    owners = labels[inside]
    signals = {f"c{c}": channel[inside] for c, channel in enumerate(scene.channels, 1)}
    if (stains := scene.baseline.stains) is not None:
        white = white_at(scene.baseline.glass, stains.white, *scene.centres)[:, owners - 1]
        signals |= stains.densities(np.array([*signals.values()]), white)
    for name, values in signals.items():
        n, total, squares, low, high = _statistics(owners, values.astype(float), scene.count)
        spread, total = np.where(n > 0, [np.sqrt(squares / np.maximum(n - 1, 1)), total], np.nan)
        mean = total / _positive(n)
        yield name, {"mean": mean, "sd": spread, "min": low, "max": high, "sum": total}


@kernel
def _statistics(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Rows of count, sum, sum of squared deviations, minimum and maximum; NaN is left out."""
    out = np.zeros((5, count))
    out[3:] = np.nan
    for p in range(labels.size):
        i, value = labels[p] - 1, values[p]
        if not np.isnan(value):
            out[0, i] += 1
            out[1, i] += value
            if not value >= out[3, i]:
                out[3, i] = value
            if not value <= out[4, i]:
                out[4, i] = value
    for p in range(labels.size):
        i = labels[p] - 1
        if not np.isnan(values[p]):
            out[2, i] += (values[p] - out[1, i] / out[0, i]) ** 2
    return out
