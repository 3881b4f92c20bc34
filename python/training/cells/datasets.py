"""The public labelled sets that the shipped model learns from."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from training.cells.example import Example
from training.cells.simulate.kinds import in_unit_range


class Dataset(NamedTuple):
    folder: str
    """With `{}` for "train" or "validation"."""
    weight: float
    """How often its images are shown."""
    nuclei: bool | None
    spacing: tuple[float, float, float] | None = None


DATASETS = {
    "bbbc039": Dataset("bbbc039/{}", 8, True),
    "fluorescence": Dataset("bbbc038/fluorescence-{}", 10, True),
    "histology": Dataset("bbbc038/histology-{}", 3.5, True),
    "bsst265": Dataset("bsst265/{}", 3.5, True),
    "bitdepth": Dataset("bitdepth/{}", 4, True),
    "deepflash": Dataset("deepflash/{}", 2, None),
    "tnbc": Dataset("tnbc/{}", 4, True),
    "usiigaci": Dataset("usiigaci/{}", 7, False),
    "qpi": Dataset("qpi/{}", 3, False),
    "bbbc030": Dataset("bbbc030/{}", 1.2, False),
    "bbbc009": Dataset("bbbc009/{}", 1, False),
    "yeast_ac295": Dataset("yeast_ac295/{}", 1.6, False),
    "baby_yeast": Dataset("baby_yeast/{}", 0.5, False),
    "ecoli_dapi": Dataset("ecoli_dapi/{}", 2.5, False),
    "fly_sheets": Dataset("fly_sheets/{}", 1.5, False),
    "axons": Dataset("axons/{}", 2.2, False),
    "pebbles": Dataset("pebbles/{}", 2.2, False),
    "bbbc050": Dataset("bbbc050/{}", 5, True, (1.75, 0.8, 0.8)),
    "ovule3d": Dataset("ovule3d/{}", 1.2, True, (0.28, 0.127, 0.127)),
    "aitslab_nuclei": Dataset("aitslab_nuclei/{}", 1.8, True),
    "cellbindb": Dataset("cellbindb/{}", 1.5, True),
    "cheetah_ecoli": Dataset("cheetah_ecoli/{}", 1.5, False),
    "murphy_codex": Dataset("murphy_codex/{}", 2, False),
    "nuinsseg_organs": Dataset("nuinsseg_organs/{}", 3, True),
    "nuinsseg_spleen": Dataset("nuinsseg_spleen/{}", 3, True),
    "tnbc_more": Dataset("tnbc_more/{}", 2, True),
    "sand_grains": Dataset("sand_grains/{}", 2, False),
    "plantseg_ovules": Dataset("plantseg_ovules/{}", 1, False),
    "superalloy": Dataset("superalloy/{}", 0.7, None),
}


def labelled_in(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each image of a folder, with any colours last, and its labels."""
    for path in sorted(folder.glob("images/*.tif")):
        yield tifffile.imread(path), tifffile.imread(folder / "labels" / path.name)


def pairs(root: Path, name: str, part: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Those of a set's "train" or "validation" part."""
    return labelled_in(root / DATASETS[name].folder.format(part))


def examples(root: Path, name: str) -> Iterator[Example]:
    """The training images of a set. A nuclear channel goes into blue."""
    folder, _, nuclei, spacing = DATASETS[name]
    stains = sorted((root / folder.format("train")).glob("nuclei/*.tif"))
    for number, (image, labels) in enumerate(pairs(root, name, "train")):
        if stains:
            both = (Example.flat(p, labels) for p in (image, tifffile.imread(stains[number])))
            body, stain = (in_unit_range(example).image[0, 0] for example in both)
            yield Example.flat(np.stack([0 * body, body, stain]), labels, False, asked=True)
        elif spacing is None:
            yield Example.flat(np.moveaxis(np.atleast_3d(image), -1, 0), labels, nuclei)
        else:
            z_step = spacing[0] / spacing[1]
            yield Example(
                image[:, None].astype(np.float32), labels.astype(np.int32), nuclei, z_step
            )
