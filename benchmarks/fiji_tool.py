"""The Demarcate Tool under a real mouse: how many gestures mend a patch, and how soon one is seen.

It needs a display of 1600 by 1200 with a window manager, and nobody else at the mouse.
"""

import os
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from jpype import JClass
from scipy import ndimage
from skimage.measure import find_contours

from benchmarks.data import DATA
from demarcate.geometry.overlaps import Overlaps, f1
from demarcate.imagej.installation import add_plugin
from demarcate.imagej.places import app_at
from demarcate.packaging.downloads import jar
from tests.imagej.hosts import start
from tests.support import IMAGEJ

FIELDS = (
    "unseen/pnt1a/{}/DIC_02_0.tif",
    "unseen/pnt1a/{}/PC_02_0.tif",
    "cells/usiigaci/validation/{}/set03.tif",
)
PATCH = 560
"""The side of the top left square that is mended."""
GOAL = 0.95
CLICKS = 20


def innermost(mask: np.ndarray) -> tuple[int, int]:
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), mask.shape)
    return int(x), int(y)


def loop(mask: np.ndarray) -> list[tuple[int, int]]:
    """Thirty places along the outline, as a quick hand might pass them."""
    contour = max(find_contours(np.pad(mask, 1), 0.5), key=len) - 0.5
    places = contour[np.linspace(0, len(contour) - 1, 30).astype(int)]
    return [(int(x), int(y)) for y, x in places.clip(0, np.subtract(mask.shape, 1))]


def mend(window: Any, field: str) -> str:
    """Click on each wrong cell, draw around one that stays wrong, and then delete what is left."""
    image, truth = (
        tifffile.imread(DATA / field.format(k))[:PATCH, :PATCH] for k in ("images", "labels")
    )
    imp, gestures, tried = window.image(image), Counter[str](), Counter[int]()
    imp.getWindow().setLocation(0, 130)
    window.run(imp, "Segment Cells...")
    window.point(imp, 5, 5)  # the Log may lie on it

    def look() -> tuple[np.ndarray, Overlaps]:
        return (labels := window.filled(imp)[0, 0]), Overlaps.of(truth, labels)

    labels, now = look()
    first, (true, found) = f1(now.counts()), now.matched()
    of_missed = np.isin(np.arange(len(found)), now.found[now.most_of_found & ~true[now.true]])
    of_missed[now.found[now.most_of_true & ~true[now.true]]] = True
    wrong = (~true).sum() + (~found & ~of_missed).sum()
    while f1(now.counts()) < GOAL:
        true, found = now.matched()
        missed = [label for label in now.true_ids[~true] if tried[label] < 2]
        spurious = [label for label in now.found_ids[~found] if not tried[-label]]
        if not missed and not spurious:
            break
        label = min(missed, key=tried.__getitem__) if missed else -spurious[0]
        kind = "delete" if label < 0 else "loop" if tried[label] else "click"
        mask = truth == label if missed else labels == -label
        points = loop(mask) if kind == "loop" else [innermost(mask)]
        window.gesture(imp, points, *["CONTROL"] * (kind == "delete"))
        tried[label], gestures[kind] = tried[label] + 1, gestures[kind] + 1
        labels, now = look()
    return (
        f"{field.format('images')}: {len(now.true_ids)} cells, {wrong} wrong; F1 {first:.2f} to "
        f"{f1(now.counts()):.2f} with {dict(gestures)}, {gestures.total() / max(wrong, 1):.2f} each"
    )


def answer_times(window: Any) -> str:
    """From the button's release to the new overlay, for deleted nuclei among 2,025."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-22:23, -22:23]
    radii = rng.uniform(12, 19, (45, 45, 2))
    nuclei = np.block([[(y / a) ** 2 + (x / b) ** 2 < 1 for a, b in row] for row in radii])
    grey = ndimage.gaussian_filter(150.0 * np.pad(nuclei, (0, 23)), 1) + rng.normal(
        20, 4, (2048,) * 2
    )
    imp, seconds = window.image(grey.clip(0, 255).astype(np.uint8)), []
    window.run(imp, "Segment Cells...", "diameter=30 find=nuclei table")
    imp.getWindow().setLocation(0, 130)
    window.point(imp, 5, 5)
    button = JClass("java.awt.event.InputEvent").BUTTON1_DOWN_MASK
    for place in (22 + 45 * rng.integers(1, 44, (CLICKS, 2))).tolist():
        window.gesture(imp, [place], "CONTROL")
        robot, before = JClass("java.awt.Robot")(), imp.getOverlay()
        with window.answering():
            robot.mousePress(button)
            robot.mouseRelease(button)
            began = time.perf_counter()
            while imp.getOverlay() == before:
                time.sleep(0.002)
            seconds.append(time.perf_counter() - began)
    count, median = imp.getOverlay().size(), np.median(seconds)
    return f"A click among {count}: median {median:.3f} s, longest {max(seconds):.3f} s"


def main() -> None:
    folder = Path(tempfile.mkdtemp())
    shutil.copy(jar(IMAGEJ), folder / "ij.jar")
    add_plugin(app_at(folder))
    window = start("window", folder, [folder / "ij.jar"], folder, os.environ["DISPLAY"])
    try:
        for field in (*FIELDS, None):
            window.reset()
            window.choose("Demarcate Tool")
            window.idle("Demarcate Tool")
            print(mend(window, field) if field else answer_times(window), flush=True)
    finally:
        for each in JClass("java.awt.Window").getWindows():  # or Java would never end
            each.dispose()
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
