"""The public labelled sets that the shipped model learns from."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from demarcate.teaching.example import Example


class Dataset(NamedTuple):
    folder: str
    """With `{}` for "train" or "validation"."""
    weight: float
    """How often its images are shown."""
    nuclei: bool | None
    spacing: tuple[float, float, float] | None = None


DATASETS = {
    "bbbc039": Dataset("bbbc039/{}", 14, True),
    "fluorescence": Dataset("bbbc038/fluorescence-{}", 12, True),
    "histology": Dataset("bbbc038/histology-{}", 3.5, True),
    "bsst265": Dataset("bsst265/{}", 4, True),
    "bitdepth": Dataset("bitdepth/{}", 4, True),
    "deepflash": Dataset("deepflash/{}", 3, None),
    "tnbc": Dataset("tnbc/{}", 5.5, True),
    "usiigaci": Dataset("usiigaci/{}", 6.5, False),
    "qpi": Dataset("qpi/{}", 3, False),
    "bbbc030": Dataset("bbbc030/{}", 1.2, False),
    "bbbc009": Dataset("bbbc009/{}", 1.2, False),
    "yeast_ac295": Dataset("yeast_ac295/{}", 1.6, False),
    "baby_yeast": Dataset("baby_yeast/{}", 0.6, False),
    "ecoli_dapi": Dataset("ecoli_dapi/{}", 5, False),
    "fly_sheets": Dataset("fly_sheets/{}", 1.8, False),
    "axons": Dataset("axons/{}", 2.5, False),
    "pebbles": Dataset("pebbles/{}", 3, False),
    "bbbc050": Dataset("bbbc050/{}", 7, True, (1.75, 0.8, 0.8)),
    "ovule3d": Dataset("ovule3d/{}", 1.5, True, (0.28, 0.127, 0.127)),
}


def pairs(root: Path, name: str, part: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each image of one part of a set, with any colours last, and its labels."""
    folder = root / DATASETS[name].folder.format(part)
    for path in sorted(folder.glob("images/*.tif")):
        yield tifffile.imread(path), tifffile.imread(folder / "labels" / path.name)


def examples(root: Path, name: str) -> Iterator[Example]:
    """The training images of a set."""
    _, _, nuclei, spacing = DATASETS[name]
    for image, labels in pairs(root, name, "train"):
        if spacing is None:
            yield Example.flat(np.moveaxis(np.atleast_3d(image), -1, 0), labels, nuclei)
        else:
            z_step = spacing[0] / spacing[1]
            yield Example(
                image[:, None].astype(np.float32), labels.astype(np.int32), nuclei, z_step
            )
