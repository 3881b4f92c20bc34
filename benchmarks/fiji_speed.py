"""Split Touching Objects against Watershed and Analyze Particles, both ending in an overlay.

Both are called as a macro calls them, in one ImageJ with Fiji's headless patches, on the same
masks in turn. Demarcate's time includes the way to its worker process and back.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jpype
import numpy as np

from benchmarks.data import cell_images
from demarcate.imagej.install import add_plugin
from demarcate.imagej.places import app_at
from demarcate.packaging.maven import jar
from tests.support import IMAGEJ, PATCHER

ROUNDS = 3
"""The first only warms up."""


def start_imagej(folder: Path) -> Any:
    """ImageJ's `IJ` class, with the plugin installed in `folder`."""
    shutil.copy(jar(IMAGEJ), folder / "ij.jar")
    app = app_at(folder)
    add_plugin(app)
    jars = [app.ij_jar, app.plugin, *map(jar, PATCHER)]
    options = ["-Djava.awt.headless=true", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    jpype.startJVM(*options, f"-Dplugins.dir={folder}", classpath=list(map(str, jars)))
    jpype.JClass("net.imagej.patcher.LegacyInjector").preinit()
    return jpype.JClass("ij.IJ")


def seconds(commands: Callable[[Any], None], mask: np.ndarray) -> float:
    """The time that `commands` take on a new ImagePlus of `mask`."""
    pixels = jpype.JArray(jpype.JByte)(np.where(mask, np.int8(-1), np.int8(0)).ravel())
    processor = jpype.JClass("ij.process.ByteProcessor")(*mask.shape[::-1], pixels)
    imp = jpype.JClass("ij.ImagePlus")("mask", processor)
    jpype.JClass("ij.Prefs").blackBackground = True
    start = time.perf_counter()
    commands(imp)
    elapsed = time.perf_counter() - start
    if mask.any() and (imp.getOverlay() is None or imp.getOverlay().size() == 0):
        raise RuntimeError(f"{commands.__name__} made no overlay")
    return elapsed


def main() -> None:
    masks = [labels > 0 for labels in cell_images("bbbc039", "validation")]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        imagej = start_imagej(Path(folder))

        def watershed(imp: Any) -> None:
            imagej.run(imp, "Watershed", "")
            imagej.run(imp, "Analyze Particles...", "show=Overlay")

        def demarcate(imp: Any) -> None:
            imagej.run(imp, "Split Touching Objects...", "")

        times = [
            [(seconds(watershed, mask), seconds(demarcate, mask)) for mask in masks]
            for _ in range(ROUNDS)
        ]
    peer, ours = 1000 * np.mean(times[1:], axis=(0, 1))
    print(f"Mean of {len(masks)} BBBC039 masks, warm")
    print(f"Watershed + Analyze Particles  {peer:6.1f} ms")
    print(f"Split Touching Objects         {ours:6.1f} ms  ({ours / peer:.2f} times)")


if __name__ == "__main__":
    main()
