"""The labelled images and the scorer, which live in `shared/` beside the checkout."""

import runpy
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
OUTPUT = ROOT / "build" / "benchmarks"

EMBRYO_SPACING = (1.75, 0.8, 0.8)
_FOLDERS = {
    "bbbc039": "bbbc039/{}",
    "fluorescence": "bbbc038/fluorescence-{}",
    "histology": "bbbc038/histology-{}",
    "bbbc050": "bbbc050/{}",
}
CELL_SETS = tuple(_FOLDERS)


def cell_folder(name: str, part: str) -> Path:
    """The folder, with `images` and `labels`, of a set's "train" or "validation" part."""
    return DATA / "cells" / _FOLDERS[name].format(part)


def cell_images(name: str, part: str, kind: str = "labels") -> list[np.ndarray]:
    """A set's "labels" or "images", in name order."""
    paths = sorted((cell_folder(name, part) / kind).glob("*.tif"))
    if not paths:
        raise FileNotFoundError(f"no images in {cell_folder(name, part) / kind}")
    return [tifffile.imread(path) for path in paths]


@cache
def _scorer() -> dict[str, Any]:
    return runpy.run_path(str(SHARED / "score.py"))


def score(truths: Iterable[np.ndarray], results: Iterable[np.ndarray]) -> dict[str, float]:
    """The figures of `shared/score.py`, pooled over pairs of label images."""
    total: Counter[str] = Counter()
    for truth, result in zip(truths, results, strict=True):
        total.update(_scorer()["count"](truth, result))
    return _scorer()["summarise"](total)
