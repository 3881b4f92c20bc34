"""Training scenes: the training folders as they are, altered and recomposed, and simulations."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import label as components
from skimage.segmentation import watershed

from demarcate.learn.chance import log_uniform
from demarcate.learn.counting import simulate
from demarcate.learn.counting.simulate import Scene, Stamp, one_of
from demarcate.learn.datasets import DATASETS, pairs
from demarcate.objects.distance import distance_map
from demarcate.objects.ellipses import radius_of
from demarcate.splitting.simulate import overlapping_ellipses

Rng = np.random.Generator

SETS = {
    "bbbc039": (1.0, 1.5),
    "fluorescence": (1.0, 1.5),
    "histology": (1.0, 1.2),
    "bsst265": (0.4, 1.5),
    "bitdepth": (0.5, 1.0),
    "tnbc": (0.3, 0.6),
    "usiigaci": (0.4, 0.7),
    "qpi": (0.2, 1.0),
    "deepflash": (0.25, 1.5),
    "pebbles": (0.2, 1.5),
    "ecoli_dapi": (0.06, 0.3),
    "axons": (0.04, 0.3),
    "bbbc030": (0.03, 1.0),
    "bbbc009": (0.03, 1.0),
    "yeast_ac295": (0.03, 1.0),
    "bbbc050": (1.0, 1.0),
}
"""The labelled sets whose masks show their objects: how many scenes are made from each, and how
much each of their clumps counts, both relatively."""
_BRIGHT = ("bbbc039", "fluorescence", "bsst265", "bitdepth", "qpi", "ecoli_dapi", "bbbc050")
"""The sets in which a threshold finds the objects."""


def labelled(root: Path, name: str, part: str) -> list[Scene]:
    """The true masks of a set's "train" or "validation" part, with their images."""
    spacing = DATASETS[name].spacing or (1.0, 1.0)
    return [Scene(t.astype(np.int32), t > 0, spacing, i) for i, t in pairs(root, name, part)]


def otsu(scene: Scene, sigma: float = 1.0, factor: float = 1.0) -> Scene:
    """The mask that most users bring: a blur, Otsu's threshold times `factor`, and holes filled.

    Each true label is stretched over the nearest pixels, and a clump without one is an object.
    """
    assert scene.image is not None
    blurred = ndimage.gaussian_filter(scene.image.astype(np.float32), sigma)
    lowest = blurred.min()
    mask = blurred - lowest > (threshold_otsu(blurred) - lowest) * factor
    outside = components(np.pad(~mask, 1, constant_values=True), connectivity=1)
    mask = outside[(slice(1, -1),) * mask.ndim] != 1
    truth = watershed(np.zeros(mask.shape), scene.truth * mask, mask=mask, connectivity=mask.ndim)
    others = components(mask & (truth == 0))
    truth = np.where(others > 0, others + truth.max(), truth).astype(np.int32)
    return scene._replace(truth=truth, mask=mask)


def otsu_masks(real: Sequence[Scene]) -> list[Scene]:
    """The Otsu masks that are fair ones: those with an IoU of 0.7 or more with the true mask."""
    return [found for scene in real if _agreement(scene, found := otsu(scene)) >= 0.7]


def _agreement(scene: Scene, other: Scene) -> float:
    """The intersection over union of two scenes' masks."""
    return float((scene.mask & other.mask).sum() / (scene.mask | other.mask).sum())


def _grey(scene: Scene) -> np.ndarray:
    """One channel, in which the objects are bright and the background is about 0."""
    assert scene.image is not None
    grey = scene.image.reshape(*scene.truth.shape, -1).mean(axis=-1, dtype=np.float32)
    grey -= np.median(grey[~scene.mask])
    return grey * np.sign(grey[scene.mask].mean())


def with_mask(scene: Scene, mask: np.ndarray) -> Scene:
    """The scene under another mask, whose new pixels join the nearest true object."""
    truth = scene.truth
    for _ in range(4):
        if not (mask & (truth == 0)).any():
            break
        truth = np.where(truth > 0, truth, ndimage.maximum_filter(truth, 3))
    mask = mask & (truth > 0)
    return scene._replace(truth=truth * (mask | scene.mask), mask=mask)


def flipped(scene: Scene, rng: Rng) -> Scene:
    d, axes = scene.truth.ndim, tuple(np.flatnonzero(rng.random(scene.truth.ndim) < 0.5).tolist())
    other = d - 1 - int(rng.integers(2))
    truth, mask, image = (
        None if a is None else np.ascontiguousarray(np.flip(a, axes).swapaxes(d - 2, other))
        for a in (scene.truth, scene.mask, scene.image)
    )
    return scene._replace(truth=truth, mask=mask, image=image)  # type: ignore[arg-type]


def cropped(scene: Scene, size: Sequence[float], rng: Rng) -> Scene:
    """A window around a random foreground pixel."""
    centre = np.unravel_index(rng.choice(np.flatnonzero(scene.mask)), scene.mask.shape)
    lows = [
        max(min(int(c - s / 2), n - int(s)), 0)
        for c, s, n in zip(centre, size, scene.mask.shape, strict=True)
    ]
    box = tuple(slice(low, low + int(s)) for low, s in zip(lows, size, strict=True))
    image = None if scene.image is None else scene.image[box]
    return Scene(scene.truth[box], scene.mask[box], scene.spacing, image)


def _enlargement(scene: Scene) -> float:
    """How many times wider than 35 pixels a plane's objects are; at least 1."""
    sizes = np.bincount(scene.truth[scene.mask])
    return max(float(np.sqrt(sizes[sizes > 0].mean())) / 31, 1) if scene.mask.ndim == 2 else 1


def warped(scene: Scene, rng: Rng) -> Scene:
    """Turned in the plane, stretched a little and rescaled; a stack also gets a new slice step."""
    d = scene.truth.ndim
    large = _enlargement(scene)
    scale = log_uniform(rng, 0.45, 3 if d == 2 else 1.28)
    scene = cropped(scene, [(340 if d == 2 else 100) * large / max(scale, 1) ** 0.7] * d, rng)
    scale /= large
    angle = rng.uniform(0, 7) * (rng.random() < 0.6)
    matrix, spacing = np.eye(d), scene.spacing
    matrix[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix *= np.exp(rng.normal(0, 0.07, d)) / scale
    size = np.array(scene.truth.shape) * scale
    if d == 3:
        step = rng.uniform(0.55, 1.6)
        matrix[0, 0] *= step
        size[0], spacing = size[0] / step, (spacing[0] * step, *spacing[1:])
    offset = (np.array(scene.truth.shape) - 1) / 2 - matrix @ (size - 1) / 2

    def resample(array: np.ndarray, order: int) -> np.ndarray:
        return ndimage.affine_transform(
            array,
            matrix,
            offset,
            size.astype(int),
            order=order,
            mode="nearest" if not angle else "constant",
        )

    truth = resample(scene.truth, 0)
    scene, mask = Scene(truth, truth > 0, spacing), scene.mask
    return scene if rng.random() < 0.3 else with_mask(scene, resample(mask.astype("f4"), 1) > 0.5)


def shrunk(scene: Scene, rng: Rng) -> Scene:
    """As through larger pixels, which close narrow gaps and leave small objects a few each."""
    scene, scale = cropped(scene, [400, 400], rng), rng.uniform(0.4, 0.7)

    def resized(array: np.ndarray, order: int) -> np.ndarray:
        return ndimage.zoom(array, scale, order=order, grid_mode=True, mode="nearest")

    truth = resized(scene.truth, 0)
    small = Scene(truth, truth > 0, scene.spacing)
    if rng.random() < 0.5:
        small = with_mask(small, resized(scene.mask.astype(np.float32), 1) > rng.uniform(0.4, 0.55))
    return flipped(small, rng)


def thresholded(scene: Scene, rng: Rng) -> Scene:
    """The mask that a threshold of the image gives, near the true objects."""
    scene = cropped(scene, [360] * scene.truth.ndim, rng)
    sigma = rng.uniform(0.5, 1.6) * min(scene.spacing) / np.array(scene.spacing)
    grey = ndimage.gaussian_filter(_grey(scene), sigma)
    if rng.random() < 0.5:
        level = threshold_otsu(grey) * rng.uniform(0.65, 1.1)
    else:
        nearby = ndimage.uniform_filter(ndimage.maximum_filter(grey, 9), 9)
        level = np.maximum(nearby * rng.uniform(0.35, 0.55), np.median(grey[scene.mask]) / 5)
    return with_mask(scene, (grey > level) & ndimage.maximum_filter(scene.mask, 7))


def near_otsu(real: Sequence[Scene], rng: Rng) -> Scene:
    """An image's mask by about Otsu's threshold, if that is near enough to its true one."""
    scene = real[int(rng.integers(len(real)))]
    found = otsu(scene, rng.uniform(0.6, 1.6), rng.uniform(0.75, 1.15))
    return flipped(found if _agreement(scene, found) > 0.6 else scene, rng)


def roughened(scene: Scene, rng: Rng) -> Scene:
    """The outline as another threshold might leave it: rounder, wider, or ragged."""
    sigma = rng.uniform(0.6, 1.6) * min(scene.spacing) / np.array(scene.spacing)
    soft = ndimage.gaussian_filter(scene.mask.astype(np.float32), sigma)
    noise = simulate.smooth_noise(soft.shape, rng.uniform(0.3, 2), rng) * rng.choice(
        [0, 0.05, 0.12]
    )
    return with_mask(scene, soft + noise > rng.uniform(0.4, 0.55))


def real_stamps(scene: Scene) -> list[Stamp]:
    """The whole objects that touch no other."""
    clump, stamps = components(scene.mask), []
    sizes = np.bincount(clump.ravel())
    for label, box in enumerate(ndimage.find_objects(scene.truth), 1):
        if box is None or any(
            s.start < 2 or s.stop > n - 2 for s, n in zip(box, clump.shape, strict=True)
        ):
            continue
        box = tuple(slice(s.start - 2, s.stop + 2) for s in box)
        inside = scene.truth[box] == label
        if inside.sum() == sizes[clump[box][inside].max()] >= 20:
            stamps.append(inside)
    return stamps


def composed(stamps: list[Stamp], spacing: simulate.Spacing, rng: Rng) -> Scene:
    """New clumps of one image's real objects."""

    def next_stamp() -> Stamp:
        return np.rot90(stamps[rng.integers(len(stamps))], int(rng.integers(4)), (-2, -1))

    d, count = len(spacing), 36 if len(spacing) == 2 else 12
    size = np.mean([stamp.shape for stamp in stamps], axis=0) * 1.5 * count ** (1 / d)
    touching, overlap = rng.uniform(0.4, 0.9), one_of(rng, 0.05, 0.12, 0.25)
    canvas = simulate.scatter(next_stamp, count, size.astype(int), spacing, rng, touching, overlap)
    return Scene(canvas.labels, canvas.labels > 0, spacing)


def packed(stamps: list[Stamp], spacing: simulate.Spacing, rng: Rng) -> Scene:
    """A crowded ball of real outlines from any image, as in a late embryo."""
    radius, chosen = rng.uniform(5, 8), []
    for index in rng.integers(len(stamps), size=rng.integers(8, 28)):
        inside = np.rot90(stamps[index], int(rng.integers(4)), (-2, -1))
        own = radius_of(inside.sum() * spacing[0] / spacing[-1], inside.ndim)
        scale = radius * np.exp(rng.normal(0, 0.17)) / own
        chosen.append(ndimage.zoom(inside.astype(np.float32), scale, order=1) > 0.5)
    truth = simulate.pack(chosen, spacing, rng, one_of(rng, 0.06, 0.15, 0.3)).labels
    return Scene(truth, truth > 0, spacing)


def _random_grid(ndim: int, rng: Rng) -> tuple[simulate.Spacing, float]:
    """A spacing, and a radius in its units."""
    if ndim == 2:
        spacing = (1.0, 1.0) if rng.random() < 0.93 else (rng.uniform(1, 2.2), 1.0)
        return spacing, float(np.exp(rng.uniform(np.log(4), np.log(20))))
    step = one_of(rng, 1, rng.uniform(1, 5))
    return (step, 1.0, 1.0), rng.uniform(max(3.5, 1.6 * step), 11)


def simulated(ndim: int, rng: Rng) -> Scene:
    spacing, radius = _random_grid(ndim, rng)
    kind = str(rng.choice(simulate.KINDS, p=[0.2, 0.33, 0.2, 0.17, 0.1]))
    truth = simulate.clumps(
        kind, radius, rng, count=int(rng.integers(3, 50 if ndim == 2 else 16)), spacing=spacing,
        spread=one_of(rng, 0.05, 0.15, 0.3, 0.6 if ndim == 2 else 0.35),
        stretch=one_of(rng, 0.25, 0.6, 1.2), touching=one_of(rng, 0.2, 0.5, 0.8, 1),
        overlap=one_of(rng, 0.05, 0.15, 0.3, 0.4) / (2 if kind in ("grains", "rods") else 1),
    )  # fmt: skip
    return Scene(truth, truth > 0, spacing)


def coarse(rng: Rng) -> Scene:
    """Ovals of a few pixels, which hide their notches."""
    truth = simulate.clumps(
        "ellipses", rng.uniform(2.4, 5), rng, count=int(rng.integers(15, 70)),
        stretch=one_of(rng, 0.25, 0.6), spread=one_of(rng, 0.1, 0.2),
        touching=one_of(rng, 0.3, 0.5, 0.7), overlap=one_of(rng, 0.05, 0.15),
    )  # fmt: skip
    return Scene(truth, truth > 0, (1.0, 1.0))


def melted(rng: Rng) -> Scene:
    """Ovals under a blur so heavy that their notches are smooth waists."""
    radius, count = rng.uniform(7, 17), int(rng.integers(5, 22))
    truth = simulate.clumps(
        "ellipses", radius, rng, count=count, stretch=one_of(rng, 0.15, 0.4, 0.6),
        spread=one_of(rng, 0.1, 0.2), touching=one_of(rng, 0.3, 0.5), overlap=0.15,
    )  # fmt: skip
    soft = ndimage.gaussian_filter((truth > 0).astype(np.float32), radius * rng.uniform(0.2, 0.42))
    scene = Scene(truth, truth > 0, (1.0, 1.0))
    return with_mask(scene, soft > rng.uniform(0.33, 0.5))


def piled(ndim: int, rng: Rng) -> Scene:
    """Winter et al.'s ellipses, which overlap by any amount."""
    radii = (10, 30) if ndim == 2 else (5, 12)
    count, seed = int(rng.integers(1, 6)), 10**6 + int(rng.integers(2**30))
    members = overlapping_ellipses(count, ndim=ndim, radii=radii, seed=seed).members
    truth = np.argmax([0 * members[0], *map(distance_map, members)], axis=0).astype(np.int32)
    return Scene(truth, truth > 0, (1.0,) * ndim)


def confluent(ndim: int, rng: Rng) -> Scene:
    (spacing, radius), hexagonal = _random_grid(ndim, rng), bool(rng.random() < 0.6)
    truth = simulate.sheet(
        int(rng.integers(3, 13)) if ndim == 2 else 3, max(radius, 5), rng, hexagonal=hexagonal,
        pitch=rng.uniform(1.76 if hexagonal else 1.55, 1.97),
        jitter=one_of(rng, 0, 0.04, 0.08, 0.12),
        stretch=one_of(rng, 0, 0.15, 0.4), kind=str(rng.choice(["ellipses"] * 3 + ["lumps"])),
        spacing=spacing,
    )  # fmt: skip
    return Scene(truth, truth > 0, spacing)


def varied(scene: Scene, rng: Rng, holes: float) -> Scene:
    """At random: another outline, holes (with the chance `holes`), or a thin slab."""
    if rng.random() < 0.25:
        scene = roughened(scene, rng)
    if rng.random() < holes and scene.mask.any():
        scene = scene._replace(
            mask=scene.mask & simulate.punch_holes(scene.truth, scene.spacing, rng)
        )
    if scene.truth.ndim == 3 and rng.random() < 0.15 and scene.mask.any():
        scene = cropped(scene, [int(rng.integers(2, 12)), 999, 999], rng)
    return scene


class Family(NamedTuple):
    """A way to make scenes, how many to make, and how much each counts."""

    name: str
    make: Callable[[Rng], Scene]
    scenes: int
    weight: float


def real_families(name: str, real: Sequence[Scene], holes: float) -> Iterator[Family]:
    """The families that come from one labelled set."""
    real = [scene for scene in real if scene.mask.any()]
    libraries = [(stamps, scene.spacing) for scene in real if len(stamps := real_stamps(scene)) > 1]
    number, importance = SETS[name]
    order, flat = iter(range(10**6)), real[0].truth.ndim == 2

    def pick(rng: Rng) -> Scene:
        return real[rng.integers(len(real))]

    def recompose(rng: Rng) -> Scene:
        return varied(composed(*libraries[rng.integers(len(libraries))], rng), rng, holes)

    def family(kind: str, make: Callable[[Rng], Scene], scenes: int, weight: float) -> Family:
        return Family(f"{name} {kind}", make, round(scenes * number), weight * importance)

    def as_labelled(rng: Rng) -> Scene:
        return flipped(real[next(order) % len(real)], rng)

    yield Family(f"{name} true", as_labelled, 4 * len(real), importance)
    yield family("warped", lambda rng: warped(pick(rng), rng), 500 if flat else 120, 0.7)
    if libraries:
        yield family("composed", recompose, 400 if flat else 250, 0.4)
    if flat:
        yield family("shrunk", lambda rng: shrunk(pick(rng), rng), 400, 1.05)
    else:
        stamps = [stamp for own, _ in libraries for stamp in own]
        yield family("packed", lambda rng: packed(stamps, real[0].spacing, rng), 250, 0.6)
    if name in _BRIGHT:
        yield family(
            "thresholded", lambda rng: thresholded(pick(rng), rng), 200 if flat else 50, 0.7
        )
    if name in _BRIGHT and flat:
        yield family("Otsu", lambda rng: near_otsu(real, rng), 350, 1.0)


def simulated_families(ndim: int, holes: float) -> Iterator[Family]:
    scale = 1 if ndim == 2 else 0.4
    if ndim == 2:
        yield Family("melted", melted, 900, 5.0)
        yield Family("coarse", coarse, 500, 1.0)
    yield Family(f"{ndim}-D piles", lambda rng: piled(ndim, rng), int(1000 * scale**2), 0.4)
    yield Family(
        f"{ndim}-D clumps",
        lambda rng: varied(simulated(ndim, rng), rng, holes),
        int(1500 * scale),
        1.0 if ndim == 2 else 0.4,
    )
    yield Family(
        f"{ndim}-D sheets",
        lambda rng: varied(confluent(ndim, rng), rng, holes / 3),
        int(400 * scale**3),
        0.3,
    )
