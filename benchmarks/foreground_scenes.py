"""Training examples for the foreground network: altered real images, and simulated ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

from benchmarks import microscope
from benchmarks.data import EMBRYO_SPACING, cell_images
from benchmarks.microscope import Generator, grain, lighting, log_uniform, photographed
from demarcate.cells.foreground import filters, network

SIDE = 128
SHAPE = (SIDE, SIDE)
SUITED = (5.0, 46.0)
"""The diameters that the network is to call suited. It learns to reject those well outside."""

_EMBRYO_Z_STEP = EMBRYO_SPACING[0] / EMBRYO_SPACING[1]

SHARES = {
    "bbbc039": 0.14,
    "fluorescence": 0.33,
    "histology": 0.12,
    "bbbc050": 0.09,
    "stained": 0.14,
    "stack": 0.05,
    "unstained": 0.11,
    "empty": 0.05,
}


@dataclass(frozen=True)
class Scene:
    planes: np.ndarray
    """One plane and, in a stack, its two neighbours; the cells' contrast is about 1."""
    labels: np.ndarray
    diameter: float
    depth: np.ndarray | None = None
    """`microscope.depth` where it is that of a stack, and cannot be had from `labels`."""
    known: np.ndarray | bool = True
    """False where the scene lies outside the real image that it was cut from."""
    textured: bool = False
    right_view: bool = True
    """False if another view shows these cells better."""
    outlined: bool = True
    """False if the network is not to be asked where the cells are."""


def real_scenes(name: str) -> list[Scene]:
    """A set's training images, whole, with the cells bright."""
    scenes = []
    images, truths = cell_images(name, "train", "images"), cell_images(name, "train")
    for image, labels in zip(images, truths, strict=True):
        # This lets more eosin through than the product's view does, which makes the task harder.
        grey = -0.7 * image[..., 0] - 0.3 * image[..., 1] if name == "histology" else image
        planes = grey.reshape(-1, *grey.shape[-2:]).astype(np.float32)
        planes -= np.percentile(planes, 5)
        planes /= filters.typical_contrast(filters.above_background(planes))
        labels = labels.reshape(planes.shape)
        widest = np.max([np.bincount(p.ravel(), minlength=labels.max() + 1) for p in labels], 0)
        areas = widest[1:][widest[1:] >= 20]
        diameter = 2 * np.sqrt(np.median(areas) / np.pi)
        depth = microscope.depth(labels, _EMBRYO_Z_STEP) if len(planes) > 1 else None
        scenes.append(Scene(planes, labels, diameter, depth))
    return scenes


def _chances(scenes: Sequence[Scene]) -> np.ndarray:
    """By the number of cells, and more for a rare experiment, which the image's size tells."""
    alike = Counter(scene.labels.shape[1:] for scene in scenes)
    weights = np.array([(s.labels.max() + 8) / np.cbrt(alike[s.labels.shape[1:]]) for s in scenes])
    return weights / weights.sum()


def _diameter(rng: Generator) -> float:
    """Mostly a suited size; at times one that is too small or too large."""
    ranges = [(5.5, 14), (14, 52), (1.5, 3.7), (60, 200)]
    return log_uniform(rng, *ranges[rng.choice(4, p=[0.24, 0.63, 0.04, 0.09])])


def _with_neighbours(rng: Generator, stack: np.ndarray, z: int, z_step: float) -> np.ndarray:
    """Plane `z`, at times alone, as calibration sees it."""
    if len(stack) == 1 or rng.random() < 0.08:
        return stack[z : z + 1]
    offset = filters.neighbour_offset(z_step * log_uniform(rng, 0.5, 1.6))
    return stack[np.clip([z, z - offset, z + offset], 0, len(stack) - 1)]


def _spot(rng: Generator, labels: np.ndarray) -> np.ndarray:
    """A random voxel; more often than not, one in a cell."""
    tries = rng.integers(labels.shape, size=(rng.choice([1, 500], p=[0.35, 0.65]), 3))
    return tries[np.argmax(labels[tuple(tries.T)] > 0)]


def _cut(rng: Generator, whole: Scene) -> Scene:
    """A turned, stretched and zoomed window of a real image."""
    zoom = _diameter(rng) / whole.diameter
    if 1.8 < zoom < 50 / whole.diameter or rng.random() < 0.35:
        zoom = 1 / max(1, round(whole.diameter / 24))
    z, *spot = _spot(rng, whole.labels)
    planes = _with_neighbours(rng, whole.planes, z, _EMBRYO_Z_STEP * zoom)
    size = np.array(planes.shape[1:])
    margin = np.minimum(size / 2, SIDE / 2 / zoom)
    centre = np.clip(spot + rng.uniform(-0.6, 0.6, 2) * margin, margin, size - margin).round()
    grid = (np.indices(SHAPE) - SIDE // 2) / zoom
    if zoom != 1 or rng.random() < 0.3:
        angle, stretch = rng.uniform(0, np.pi) * (rng.random() < 0.6), log_uniform(rng, 0.85, 1.2)
        if rng.random() < 0.15:
            stretch = log_uniform(rng, 0.65, 1.55)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        grid = np.tensordot(turn * [stretch, 1 / stretch], grid, 1)
    grid += centre[:, None, None]
    factor = max(1, int(1.2 / zoom))
    coarse = (grid + 0.5) / factor - 0.5
    planes = filters.binned(planes, (1, factor, factor))
    depth = None
    if whole.depth is not None and len(planes) > 1:
        depth = ndimage.map_coordinates(whole.depth[z], grid, order=1, mode="reflect")
    return Scene(
        np.stack([ndimage.map_coordinates(p, coarse, order=1, mode="reflect") for p in planes]),
        ndimage.map_coordinates(whole.labels[z], grid, order=0, mode="reflect"),
        whole.diameter * zoom,
        depth,
        known=np.all((grid > -1) & (grid < size[:, None, None]), axis=0),
    )


def _tissue(rng: Generator, diameter: float) -> np.ndarray:
    """The glow of unlabelled tissue: wide, mottled, and with a soft edge."""
    region = np.clip(grain(rng, SHAPE, 30) * rng.uniform(1, 5) + rng.uniform(-1, 1), 0, 1)
    mottle = grain(rng, SHAPE, min(diameter, 40) * log_uniform(rng, 0.05, 0.3))
    return rng.uniform(0.15, 0.9) * region * (1 + rng.uniform(0.02, 0.12) * mottle)


def _altered(rng: Generator, scene: Scene) -> Scene:
    """The same cells as another laboratory might have recorded them."""
    planes, labels = scene.planes, scene.labels
    if rng.random() < 0.4:
        planes = np.sign(planes) * np.abs(planes) ** log_uniform(rng, 0.7, 1.5)
    if rng.random() < 0.25 and labels.any():
        nearest = ndimage.distance_transform_edt(labels == 0, None, False, True)
        gains = rng.choice([0.4, 0.2, 0.08]) ** rng.uniform(0, 1, labels.max() + 1)
        planes = planes * ndimage.gaussian_filter(gains[labels[tuple(nearest)]], 1.0)
    if rng.random() < 0.12:
        haze = filters.blurred(planes, min(scene.diameter, 30) * rng.uniform(0.25, 0.6))
        planes = planes + rng.uniform(0.3, 1.5) * haze
    if rng.random() < 0.08:
        planes = planes + _tissue(rng, scene.diameter)
    if rng.random() < 0.12:
        planes = np.minimum(planes, planes.max() * rng.uniform(0.4, 0.9))
    if rng.random() < 0.2:
        planes = filters.blurred(planes, rng.uniform(0.02, 0.07) * scene.diameter)
    if rng.random() < 0.3:
        planes = planes + log_uniform(rng, 0.1, 2) * lighting(rng, SHAPE)
    if rng.random() < 0.35 or scene.diameter > 50:
        planes = photographed(rng, planes, log_uniform(rng, 0.005, 0.12))
    return replace(scene, planes=planes)


def _recorded(rng: Generator, planes: np.ndarray, noise: float) -> np.ndarray:
    if rng.random() < 0.55:
        planes = planes + log_uniform(rng, 0.05, 3) * lighting(rng, SHAPE)
    if rng.random() < 0.93:
        planes = photographed(rng, planes, noise)
    levels = log_uniform(rng, 30, 3000)
    return np.round(planes * levels) / levels


def _stained(rng: Generator) -> Scene:
    diameter = _diameter(rng)
    cover = min(log_uniform(rng, 0.03, 1.3), diameter**2 / 60)
    labels = microscope.cells(rng, SHAPE, diameter, cover, closest=rng.uniform(0.65, 1.0))
    if rng.random() < 0.1:
        labels = expand_labels(labels, 0.12 * diameter)
    image = microscope.stained(rng, labels, diameter)
    faintest = np.percentile(image[labels > 0], 20) if labels.any() else 0.1
    if rng.random() < 0.25:
        image += faintest * rng.uniform(0.02, 0.13) * grain(rng, SHAPE, log_uniform(rng, 1.5, 10))
    noise = faintest * log_uniform(rng, 0.02, min(0.7, diameter / 30))
    return Scene(_recorded(rng, image[None], noise), labels, diameter)


def _stacks(rng: Generator) -> Iterator[Scene]:
    while True:
        diameter, z_step = log_uniform(rng, 8, 34), rng.uniform(1.2, 5)
        shape = (int(2.5 * diameter / z_step) + 2, *SHAPE)
        cover = log_uniform(rng, 0.02, 0.3)
        labels = microscope.cells(rng, shape, diameter, cover, z_step=z_step, closest=0.85)
        stack = microscope.stained(rng, labels, diameter, z_step)
        faintest = np.percentile(stack[labels > 0], 20)
        depth = microscope.depth(labels, z_step)
        for z in rng.integers(len(stack), size=6):
            planes = _with_neighbours(rng, stack, z, z_step)
            noise = faintest * log_uniform(rng, 0.02, 0.5)
            yield Scene(_recorded(rng, planes, noise), labels[z], diameter, depth[z])


def _unstained(rng: Generator) -> Scene:
    """Mostly by its texture. The plain intensities are the wrong view of such cells."""
    diameter = max(_diameter(rng), 9.0)
    cover = log_uniform(rng, 0.05, 0.6)
    labels = microscope.cells(rng, SHAPE, diameter, cover, closest=rng.uniform(0.7, 1.1))
    method = rng.choice(microscope.UNSTAINED)
    image = microscope.unstained(rng, labels, diameter, method)
    planes = _recorded(rng, image[None], log_uniform(rng, 0.01, 0.13))
    if rng.random() < 0.3:
        sign = int(rng.choice([-1, -1, 1]))
        outlined = sign < 0 and method in ("phase contrast", "bright field")
        return Scene(planes * sign, labels, diameter, right_view=False, outlined=outlined)
    planes = filters.texture(planes)
    contrast = filters.typical_contrast(filters.above_background(planes))
    return Scene(planes / contrast, labels, diameter, textured=True)


def _clouds(rng: Generator) -> Scene:
    """An uneven background as it looks after binning, when its bumps are as small as cells."""
    if rng.random() < 0.6:
        image = grain(rng, SHAPE, log_uniform(rng, 2, 20))
    else:
        y, x = np.indices(SHAPE) - rng.uniform(0, SIDE, (2, 1, 1))
        image = np.exp(-(y**2 + x**2) / (2 * log_uniform(rng, 9, 40) ** 2))
    planes = photographed(rng, image[None], log_uniform(rng, 0.002, 0.2))
    return Scene(planes, np.zeros(SHAPE, int), 20.0, right_view=False, outlined=False)


def _empty(rng: Generator) -> Scene:
    shape = (int(rng.choice([1, 1, 3])), *SHAPE)
    planes = np.zeros(shape) + (rng.random() < 0.7) * log_uniform(rng, 1, 300) * lighting(
        rng, shape
    )
    style = rng.integers(7)
    if style > 4:
        return _clouds(rng)
    if style == 0:
        planes = planes + rng.poisson(log_uniform(rng, 0.01, 5), shape)
    elif style < 4:
        planes = photographed(rng, planes + (style == 3) * grain(rng, shape, 1.3), 1.0)
    if rng.random() < 0.4:
        planes = np.round(planes + rng.uniform(0, 0.3) * grain(rng, SHAPE, 0.1))
    textured = rng.random() < 0.25
    planes = filters.texture(planes) if textured else planes
    contrast = filters.typical_contrast(filters.above_background(planes))
    return Scene(planes / max(contrast, 1e-3), np.zeros(SHAPE, int), 20.0, textured=textured)


def _between(labels: np.ndarray, size: int) -> np.ndarray:
    """Where a window of this size holds two cells."""
    lowest = ndimage.minimum_filter(np.where(labels > 0, labels, labels.max() + 1), size)
    return ndimage.maximum_filter(labels, size) > lowest


def _example(rng: Generator, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The network's inputs, the outputs wanted, and each output's weight at each pixel."""
    heights = filters.above_background(scene.planes.astype(np.float32))
    if not scene.right_view or (scene.labels.any() and rng.random() < 0.3):
        heights /= max(filters.typical_contrast(heights), 1e-3)
    heights *= np.exp(rng.standard_normal() * rng.choice([0.3, 1.0], p=[0.8, 0.2]))

    labels, diameter = scene.labels, scene.diameter
    inside = labels > 0
    contact = _between(labels, 3) & inside
    if diameter > 14:
        contact = ndimage.binary_dilation(contact) & ndimage.maximum_filter(inside, 3)
    suited = scene.right_view and SUITED[0] < diameter < SUITED[1]
    unsure = scene.right_view and not suited and 0.75 * SUITED[0] < diameter < 1.3 * SUITED[1]
    outlined = scene.outlined * (1.0 if 5 < diameter < 60 else 0.3 * (4 < diameter < 100))
    widths = np.sqrt(np.bincount(labels.ravel()) + 1)
    nearest = np.where(inside, labels, ndimage.maximum_filter(labels, 7))
    near = (nearest > 0) * np.clip(24 / widths[nearest], 0.7, 3.5)  # small cells count as much
    near += 1.5 * _between(labels, 7 if diameter > 14 else 5)
    depth = microscope.depth(labels) if scene.depth is None else scene.depth
    core = (depth > 0.3) & ~contact
    pairs = [
        (inside, outlined * (1 + near)),
        (core, outlined * (0.3 + near + 3 * contact)),
        (inside & scene.right_view, 0.4 * (diameter > 4)),
        (inside & suited, 0.0 if unsure else 0.4),
        (np.log(diameter / network.DIAMETER), 0.3 * inside * outlined),
    ]
    targets = np.stack([np.broadcast_to(target, SHAPE) for target, _ in pairs])
    weights = np.stack([np.broadcast_to(weight * scene.known, SHAPE) for _, weight in pairs])
    return filters.network_inputs(heights, scene.textured), targets, weights


def examples(rng: Generator, sets: Sequence[str]) -> Iterator[np.ndarray]:
    """Endless examples from `sets` and from simulation: inputs, targets and weights, stacked."""
    real = {name: real_scenes(name) for name in sets}
    chances = {name: _chances(real[name]) for name in sets}
    stacks = _stacks(rng)
    simulated = {"stained": _stained, "unstained": _unstained, "empty": _empty}
    sources = [*sets, *simulated, "stack"]
    shares = np.array([SHARES[source] for source in sources])
    while True:
        source = str(rng.choice(sources, p=shares / shares.sum()))
        if source in real:
            whole = real[source][rng.choice(len(real[source]), p=chances[source])]
            scene = _altered(rng, _cut(rng, whole))
        else:
            scene = next(stacks) if source == "stack" else simulated[source](rng)
        if source not in ("unstained", "empty") and rng.random() < 0.07:
            scene = replace(scene, planes=-scene.planes, right_view=False, outlined=False)
        yield np.concatenate(_example(rng, scene)).astype(np.float16)
