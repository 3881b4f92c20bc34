"""Ordinary pictures that once went wrong, each with its right result."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.io import imread

from benchmarks.data import DATA
from benchmarks.scorecard.drawn import Case
from demarcate import read, segment, split, track
from demarcate.geometry.overlaps import Overlaps, f1
from demarcate.teaching.example import typical_diameter
from training.cells.datasets import pairs

_CASES = DATA / "cases"

_MATCHED: dict[Callable[[int, int, int], bool], tuple[str, ...]] = {
    lambda matched, false, missed: abs(false - missed) <= 2 and matched >= 9 * missed: (
        "jpeg-one-colour/rgb_bluejpg.jpg",
        "jpeg-one-colour/b3_bluejpg92.jpg",
        "jpeg-one-colour/b3_greenjpg85.jpg",
        "merged-rgb-marker/merged_png.png",
        "merged-rgb-marker/b3_merged.png",
        "nuclei-in-second-channel/bf_first.tif",
    ),
    lambda matched, false, missed: matched >= 0.7 * (matched + missed): (
        "he-black-surround/he_eyepiece.png",
        "he-black-surround/he_rot_black.png",
        "he-black-surround/he_transparent.png",
    ),
    lambda matched, false, missed: max(false, missed) <= 2: (
        "fluorescence-zero-padding/pad_zero_highbg.tif",
        "fluorescence-zero-padding/rot_zero_highbg.tif",
        "fluorescence-zero-padding/strip_zero_highbg.tif",
    ),
    lambda matched, false, missed: matched >= 24: ("bright-artefact/artefact_r60.tif",),
    lambda matched, false, missed: matched >= 28: ("bright-artefact/artefact_r25.tif",),
    lambda matched, false, missed: false == missed == 0: ("long-rods/rods.tif",),
    lambda *counts: abs(counts[1] - counts[2]) <= 12 and f1(np.array(counts)) > 0.8: (
        "packed-colony/colony.png",
    ),
}
"""What the matched, false and missed cells must be, and in which pictures."""

_COUNTS = {
    "cases/scale-bar-and-text/bar_grey.png": (28, 34),
    "cases/scale-bar-and-text/rgb_blue_bar.png": (28, 34),
    "cases/scale-bar-and-text/white_margin.png": (28, 34),
    "cases/scale-bar-and-text/well_edge.tif": (18, 24),
    "cases/blank-fields/dark_frame.tif": (0, 0),
    "cases/blank-fields/empty_jpg.jpg": (0, 0),
    "cases/blank-fields/he_glass.jpg": (0, 0),
    "cases/rim-and-membrane-stains/nup.png": (5, 7),
    "cases/rim-and-membrane-stains/membrane2d.tif": (16, 40),
    "cases/nuclei-in-second-channel/memb.tif": (11, 15),
    "cases/ihc-glands/ihc_crop.png": (41, 200),
    "cases/yeast-colonies/yeast_crop.png": (250, 330),
    "user-files/grey-touching-nuclei.tif": (8, 8),
    "user-files/grey-grains.tif": (92, 104),
}


def _overlaps(name: str) -> Overlaps:
    path = _CASES / name
    truth = imread(next((path.parent / "truth").glob(f"{path.stem}.*")))
    return Overlaps.of(truth, segment(path).labels)


def _matches(name: str, rule: Callable[[int, int, int], bool]) -> bool:
    return rule(*_overlaps(name).counts())


def _counts(name: str) -> bool:
    least, most = _COUNTS[name]
    return least <= len(segment(DATA / name)) <= most


def _giants() -> bool:
    matched = _overlaps("giant-cells/mixed.tif").matched()[0]
    return bool(matched[-2:].all() and matched.mean() > 0.9)


def _colonies() -> bool:
    """Within 15 % of what the program AutoCellSeg counts."""
    dishes = sorted((DATA / "assays/colonies").glob("*.jpg"))
    return bool(np.allclose([len(segment(dish)) for dish in dishes], [37, 28], rtol=0.15))


def _speckled_movie() -> bool:
    paths = sorted((_CASES / "drosophila-movie/droso5").iterdir())
    tracks = track([read(path).pixels.squeeze() for path in paths])
    return len(tracks) <= 4 and tracks.table.groupby("frame").size().tolist() == [2] * len(paths)


def _large_nuclei_in_noise() -> bool:
    image, truth = next(pairs(DATA / "cells", "bbbc039", "validation"))
    image, truth = (ndimage.zoom(a[:160, :160], 8, order=n) for a, n in ((image, 1), (truth, 0)))
    found = segment(np.random.default_rng(0).normal(image, image.std())).diameter or 0
    return bool(abs(found / (typical_diameter([truth]) or 1) - 1) < 0.15)


def _scrambled_is_called_poor() -> bool:
    gravel, nuclei = (
        next(pairs(DATA / "cells", n, "validation"))[0] for n in ("pebbles", "bbbc039")
    )
    phases = np.exp(1j * np.angle(np.fft.rfft2(gravel[..., 0])))
    lost = segment(np.fft.irfft2(np.abs(np.fft.rfft2(nuclei[:512, :512])) * phases))
    return not segment(nuclei).notes and "Train on My Cells" in "".join(lost.notes)


def _three_divisions() -> bool:
    tracks = track(imread(DATA / "movies" / "mitocheck.tif")[:18])
    return len(tracks.parents) == 6 and (tracks.tracks["frames"] == 18).sum() >= 10


def _drawn_labels_stay_whole() -> bool:
    return len(split(_CASES / "ilastik-simple-segmentation/m_bg_label1.tif")) in (38, 39)


def pictures() -> Iterator[Case]:
    """Each gives its right result."""
    yield from ((n, partial(_matches, n, rule)) for rule, names in _MATCHED.items() for n in names)
    yield from ((name.partition("/")[2], partial(_counts, name)) for name in _COUNTS)
    yield "giant-cells/mixed.tif", _giants
    yield "colonies on two dishes", _colonies
    yield "drosophila-movie", _speckled_movie
    yield "the three divisions of mitocheck.tif", _three_divisions
    yield "`split` leaves 39 drawn labels whole", _drawn_labels_stay_whole
    yield "large nuclei in heavy noise", _large_nuclei_in_noise
    yield "a scrambled picture is called poor", _scrambled_is_called_poor
