"""Small images whose right answer is plain, and the shell's answer for any file."""

import numpy as np

from demarcate.catalogue import commands
from demarcate.io.read import read_image
from demarcate.run.folder import run_batch
from demarcate.run.options import RunOptions

SPLIT, CORRECT = "Split Touching Objects...", "Correct Objects..."


def balls(shape, *centres, radius=14):
    grid = np.moveaxis(np.indices(shape), 0, -1)
    inside = [((grid - centre) ** 2).sum(axis=-1) <= radius**2 for centre in centres]
    return 255 * np.any(inside, axis=0).astype(np.uint8)


def pair_and_single():
    """Two discs that touch, at x = 25 and 49, and one alone at x = 100; all at y = 30."""
    return balls((70, 130), (30, 25), (30, 49), (30, 100))


def shell_labels(command, path, out, **values):
    """The labels that `demarcate COMMAND path --out out` writes, with axes T, Z, Y, X."""
    declared = commands()[command]
    report = run_batch(declared, [path], out, declared.options.parse(values), RunOptions())
    assert not report.failed
    (written,) = (out / "labels").iterdir()
    return read_image(written).pixels[:, :, 0].astype(int)
