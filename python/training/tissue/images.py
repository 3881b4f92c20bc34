"""The labelled tissue sets, and the paper's five-colour image."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from demarcate.core.grid import slices
from demarcate.core.image import Image
from demarcate.tissue.source import Bands

SETS = ("unstained-darkfield", "blood-smear", "islets", "ovary", "hyperspectral")
NUCLEI = "tnbc"
"""A sixth set: the validation images of these H&E nuclei, as nuclei against the rest."""

FIVE_COLOURS = np.array(
    [
        (0.121, 0.119, 0.116),
        (0.245, 0.262, 0.232),
        (0.306, 0.285, 0.341),
        (0.634, 0.586, 0.661),
        (0.573, 0.702, 0.610),
    ]
)
"""Stand-ins for the paper's colours, with its coherences before and after the kernel map."""


class LabelledTissue(NamedTuple):
    name: str
    image: np.ndarray
    """Channels last."""
    truth: np.ndarray
    """Classes from 1; 0 is unlabelled and is not scored."""

    @property
    def classes(self) -> int:
        return int(self.truth.max())


OTHER_NUCLEI = ("nuinsseg_organs", "cpm15")
"""H&E of other laboratories, on which nothing is tuned."""


@cache
def labelled_set(data: Path, name: str) -> list[LabelledTissue]:
    """The images of one set, in name order."""
    nuclei = data / "unseen" / name if name == "cpm15" else data / "cells" / name / "validation"
    folder = data / "tissue" / name if name in SETS else nuclei
    paths = sorted((folder / "images").glob("*.tif"))
    if not paths:
        raise FileNotFoundError(f"no images in {folder}")

    def truth(path: Path) -> np.ndarray:
        labels = tifffile.imread(folder / "labels" / path.name)
        return labels if name in SETS else (labels > 0) + np.uint8(1)

    return [
        LabelledTissue(
            path.stem,
            np.moveaxis(tifffile.imread(path), 0 if name == "hyperspectral" else -1, -1),
            truth(path),
        )
        for path in paths
    ]


def study(
    data: Path, name: str, others: int, draw: int = 0
) -> list[tuple[LabelledTissue, list[LabelledTissue]]]:
    """Each image of a set, with some of its others, evenly spread, of the classes that it has.

    The hyperspectral scenes have different bands, so each half of one is paired with the other.
    A `draw` other than 0 shuffles the images, and so makes other pairs.
    """
    images = labelled_set(data, name)
    if draw:
        images = [images[n] for n in np.random.default_rng(draw).permutation(len(images))]
    groups = [list(_halves(scene)) for scene in images] if name == "hyperspectral" else [images]
    pairs = []
    for group in groups:
        steps = np.unique(np.linspace(1, len(group), others, endpoint=False).astype(int))
        for number, own in enumerate(group):
            chosen = (group[(number + step) % len(group)] for step in steps)
            known = [e._replace(truth=e.truth * np.isin(e.truth, own.truth)) for e in chosen]
            pairs.append((own, known))
    return pairs


def _halves(scene: LabelledTissue) -> Iterator[LabelledTissue]:
    for rows in np.array_split(np.arange(len(scene.truth)), 2):
        yield LabelledTissue(scene.name, scene.image[rows], scene.truth[rows])


def five_colours(snr: float, shape: tuple[int, int] = (200, 200), seed: int = 0) -> LabelledTissue:
    """Four flat shapes on a ground, with Gaussian noise at `snr` dB in each channel."""
    y, x = np.ogrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    truth = np.ones(shape, np.uint8)
    truth[np.hypot(y - 0.26, x - 0.26) < 0.22] = 2
    truth[(abs(y - 0.26) < 0.2) & (abs(x - 0.7) < 0.25)] = 3
    truth[abs(y - 0.72) + abs(x - 0.3) < 0.27] = 4
    truth[np.hypot((y - 0.73) / 0.22, (x - 0.73) / 0.24) < 1] = 5
    clean = FIVE_COLOURS.astype(np.float32)[truth - 1]
    deviation = np.sqrt((clean**2).mean(axis=(0, 1)) / 10 ** (snr / 10))
    noise = np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
    return LabelledTissue(f"{snr:g} dB", clean + deviation * noise, truth)


def bands_of(image: np.ndarray, scribbles: np.ndarray | None = None) -> Bands:
    """A picture with its channels last, as the tissue methods read it."""
    picture = Image(np.moveaxis(image, -1, 0)[None, None])
    if scribbles is None:
        return Bands(picture)
    return Bands(picture, scribbles=lambda _, box: scribbles[slices(box, ndim=2)])
