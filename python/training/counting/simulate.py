"""Simulated label images: scattered clumps of any kind of object, and confluent sheets."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.geometry.distance import distance_map

KINDS = ("droplets", "ellipses", "lumps", "grains", "rods")
Spacing = tuple[float, ...]
Stamp = np.ndarray
"""The mask of one object, in its own box."""


class LabelledMask(NamedTuple):
    """A mask and its true objects, which also cover the holes inside them."""

    truth: np.ndarray
    mask: np.ndarray
    spacing: Spacing
    image: np.ndarray | None = None


def one_of(rng: np.random.Generator, *values: float) -> float:
    return float(rng.choice(values))


def _rotation(rng: np.random.Generator, ndim: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]


def shape(
    kind: str, radius: float, stretch: float, spacing: Spacing, rng: np.random.Generator
) -> Stamp:
    """An object of about this radius, whose axis ratio is about 1 + `stretch`."""
    d = len(spacing)
    ratio = 1 + (0.05 if kind == "droplets" else stretch) * rng.uniform(0.2, 1.6)
    ratio += (1 + stretch) * (kind == "rods")
    radii = np.array([ratio, *rng.uniform(1, ratio**0.4, d - 2), 1])
    radii *= radius / radii.prod() ** (1 / d)
    reach = radii[0] * (1.0 if kind in ("droplets", "ellipses", "rods") else 1.3)
    axes = [
        (np.arange(-(n := int(reach / s) + 1), n + 1) + rng.random() - 0.5) * s for s in spacing
    ]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    u = (grid @ (_rotation(rng, d) / radii)).astype(np.float32)
    if kind == "rods":
        u[..., 0] = np.maximum(np.abs(u[..., 0]) * ratio - ratio + 1, 0)
    level = np.sqrt((u * u).sum(axis=-1))
    if kind == "lumps":
        waves = rng.normal(size=(d, 6)) * rng.uniform(0.8, 2.2)
        level += np.sin(u @ waves + rng.uniform(0, 7, 6)).sum(axis=-1) * rng.uniform(0.02, 0.07)
    if kind == "grains":
        normals = rng.normal(size=(d, rng.integers(2, 6) * (d - 1)))
        normals = np.hstack([normals, -normals + rng.normal(0, 0.3, normals.shape)])
        normals /= np.linalg.norm(normals, axis=0) * rng.uniform(0.75, 1, normals.shape[1])
        level = np.maximum(level / 1.28, (u @ normals).max(axis=-1))
    pieces = ndimage.label(level <= max(1, level.min()))[0]
    inside = pieces == pieces.flat[level.argmin()]
    return np.asarray(inside[ndimage.find_objects(inside.view(np.uint8))[0]])


class Canvas:
    """Objects laid down one by one. Where two overlap, a pixel goes to the one it is deeper in."""

    def __init__(self, size: Iterable[int], spacing: Spacing) -> None:
        self.labels, self.spacing = np.zeros(tuple(size), np.int32), spacing
        self.depth = np.zeros(self.labels.shape, np.float32)
        self.centres: list[np.ndarray] = []

    def _windows(self, stamp: Stamp, centre: np.ndarray) -> tuple[tuple[slice, ...], ...]:
        on_canvas, on_stamp = [], []
        for middle, size, limit in zip(
            centre.tolist(), stamp.shape, self.labels.shape, strict=True
        ):
            corner = round(middle - size / 2)
            low, high = min(max(corner, 0), limit), max(min(corner + size, limit), 0)
            on_canvas.append(slice(low, high))
            on_stamp.append(slice(low - corner, high - corner) if high > low else slice(0))
        return tuple(on_canvas), tuple(on_stamp)

    def overlap(self, stamp: Stamp, centre: np.ndarray) -> int:
        """The pixels that the stamp would share with the objects so far."""
        here, part = self._windows(stamp, centre)
        return int(np.count_nonzero(self.labels[here][stamp[part]]))

    def add(self, stamp: Stamp, centre: np.ndarray, on_top: bool = False) -> None:
        here, part = self._windows(stamp, centre)
        depth = distance_map(np.pad(stamp, 1), self.spacing)[(slice(1, -1),) * len(centre)]
        wins = depth[part] > (0 if on_top else self.depth[here])
        self.centres.append(centre)
        self.labels[here][wins], self.depth[here][wins] = len(self.centres), depth[part][wins]

    def approach(
        self, stamp: Stamp, start: np.ndarray, way: np.ndarray, shared: float
    ) -> np.ndarray:
        """The place on the ray from `start`, coming from afar, where the overlap is `shared`."""
        near, far = 0.0, 4.0
        while self.overlap(stamp, start + far * way) > shared:
            near, far = far, far + max(stamp.shape) / 2
        while far - near > 0.5:
            middle = (near + far) / 2
            near, far = (
                (middle, far)
                if self.overlap(stamp, start + middle * way) > shared
                else (near, middle)
            )
        return start + near * way


def scatter(
    next_stamp: Callable[[], Stamp],
    count: int,
    size: Iterable[int],
    spacing: Spacing,
    rng: np.random.Generator,
    touching: float = 0.5,
    overlap: float = 0.1,
) -> Canvas:
    """Up to `count` objects; the share `touching` is pushed into others by up to `overlap`."""
    canvas = Canvas(size, spacing)
    sizes: list[int] = []
    for _ in range(count):
        stamp = next_stamp()
        pixels, centre = int(stamp.sum()), None
        if canvas.centres and rng.random() < touching:
            other = len(sizes) - 1 if rng.random() < 0.5 else int(rng.integers(len(sizes)))
            way = rng.normal(size=len(spacing))
            way /= np.linalg.norm(way) * np.array(spacing) / min(spacing)
            shared = min(pixels, sizes[other]) * overlap * rng.random() ** 1.5
            centre = canvas.approach(stamp, canvas.centres[other], way, shared)
        else:
            places = rng.random((6, len(spacing))) * canvas.labels.shape
            centre = next((place for place in places if not canvas.overlap(stamp, place)), None)
        if centre is not None and ((centre >= 0) & (centre < canvas.labels.shape)).all():
            canvas.add(stamp, centre, on_top=rng.random() < 0.3)
            sizes.append(pixels)
    return canvas


def pack(
    stamps: Sequence[Stamp], spacing: Spacing, rng: np.random.Generator, overlap: float
) -> Canvas:
    """One tight ball: each object comes from the side on which it gets nearest to the middle."""
    extent = np.mean([stamp.shape for stamp in stamps], axis=0)
    size = extent * (1 + len(stamps) ** (1 / len(spacing)))
    canvas, middle = Canvas(size.astype(int), spacing), size / 2
    canvas.add(stamps[0], middle)
    for stamp in stamps[1:]:
        ways = rng.normal(size=(3, len(spacing)))
        ways /= np.linalg.norm(ways, axis=1, keepdims=True) * np.array(spacing) / min(spacing)
        shared = stamp.sum() * overlap * rng.random()
        places = np.array([canvas.approach(stamp, middle, way, shared) for way in ways])
        canvas.add(stamp, places[np.linalg.norm((places - middle) * spacing, axis=1).argmin()])
    return canvas


def clumps(
    kind: str,
    radius: float,
    rng: np.random.Generator,
    *,
    count: int = 40,
    spacing: Spacing = (1.0, 1.0),
    spread: float = 0.15,
    stretch: float = 0.5,
    touching: float = 0.5,
    overlap: float = 0.1,
) -> np.ndarray:
    """Labels of one kind of object, with log-normal radii of this `spread`."""

    def next_stamp() -> Stamp:
        cell_radius = max(radius * np.exp(np.clip(rng.normal(0, spread), -1.2, 1.2)), 2.5)
        return shape(kind, cell_radius, stretch, spacing, rng)

    side = radius * np.exp(spread**2) * 3.8 * (count + 2) ** (1 / len(spacing))
    size = [int(side / s) for s in spacing]
    return scatter(next_stamp, count, size, spacing, rng, touching, overlap).labels


def sheet(
    rows: int,
    radius: float,
    rng: np.random.Generator,
    *,
    hexagonal: bool = True,
    pitch: float = 1.85,
    jitter: float = 0.06,
    stretch: float = 0.15,
    kind: str = "ellipses",
    spacing: Spacing = (1.0, 1.0),
) -> np.ndarray:
    """Labels of objects on a shaken lattice, `rows` each way and `pitch` radii apart."""
    d = len(spacing)
    places = np.argwhere(np.ones((rows,) * d)).astype(float)
    if hexagonal:
        places[:, -1] += places[:, -2] % 2 / 2
        places[:, -2] *= 0.75**0.5
    places = (places * pitch + rng.normal(0, jitter, places.shape) + 1.6) * radius / spacing
    canvas = Canvas((places.max(axis=0) + 1.6 * radius / np.array(spacing)).astype(int), spacing)
    stamps = [
        shape(kind, radius * np.exp(rng.normal(0, jitter)), stretch, spacing, rng)
        for _ in range(40)
    ]
    for place in places:
        canvas.add(stamps[rng.integers(len(stamps))], place)
    return canvas.labels


def smooth_noise(size: tuple[int, ...], grain: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance, correlated over `grain` pixels."""
    noise = ndimage.gaussian_filter(rng.standard_normal(size, np.float32), grain, truncate=2.5)
    return noise / noise.std()


def punch_holes(truth: np.ndarray, spacing: Spacing, rng: np.random.Generator) -> np.ndarray:
    """The mask of `truth`, with nucleoli or specks of noise missing from its objects."""
    mask, depth = truth > 0, distance_map(truth, spacing)
    if rng.random() < 0.35:
        noise = smooth_noise(truth.shape, one_of(rng, 0.1, 0.1, 0.7, 1.2), rng)
        return mask & ~((noise > rng.uniform(1.7, 3)) & (depth > 1.5))
    rate, largest = one_of(rng, 0.3, 1, 2.5), rng.uniform(0.2, 0.7)
    for label, box in enumerate(ndimage.find_objects(truth), 1):
        cell_depth = np.where(truth[box] == label, depth[box], 0) if box else np.zeros(1)
        for _ in range(rng.poisson(rate) if cell_depth.max() > 3 else 0):
            radius = cell_depth.max() * largest * rng.uniform(0.3, 1)
            places = np.argwhere(cell_depth >= min(radius + 1.5, cell_depth.max()))
            offsets = (
                np.moveaxis(np.indices(cell_depth.shape), 0, -1) - rng.choice(places)
            ) * spacing
            offsets = offsets @ _rotation(rng, truth.ndim) * rng.uniform(0.85, 1.3, truth.ndim)
            mask[box] &= ~((np.linalg.norm(offsets, axis=-1) <= radius) & (cell_depth > 1.5))
    return mask
