"""After a correction, what is drawn and saved is what measuring the corrected objects gives."""

import numpy as np
import pytest

from demarcate.catalogue import commands
from demarcate.core.progress import logging_to
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_object
from demarcate.io.read import read_image
from demarcate.run.saving import Saver
from tests.support import as_saved, saved

MEASURES = {"ring": 8, "spots": 1, "positive": "mean_c1", "cutoff": 300}


def run(name, request, **values):
    return commands()[name].run(request, commands()[name].options.parse(values))


def described(rois):
    return sorted(
        (r.name, r.position, r.stroke_color, r.left, r.top, r.right, r.bottom) for r in rois
    )


@pytest.fixture(params=[(1, "volume"), (3, "volume"), (2, "slices")], ids=str)
def scene(request, pair_mask):
    """The outcome of a split, the image that shows it, and how the stack was taken."""
    depth, stack = request.param
    pixels = np.random.default_rng(0).normal(50 + pair_mask * np.linspace(0.5, 2, 96), 3)
    pixels[19:21, 15:17] += 300
    mask, image = (as_image(np.stack([plane] * depth)) for plane in (pair_mask, pixels))
    values = {"counts": "2,1"} if stack == "volume" else {"shape_only": True}
    found = run(
        "split", Request(mask, {"image": image}), stack=stack, cut_mask=True, **values, **MEASURES
    )
    return found, as_saved(found.result)


@pytest.mark.parametrize(("action", "objects"), [("delete", "1"), ("merge", "1,2"), ("split", "3")])
def test_rings_spots_and_colours_follow_and_undo_restores_them(scene, action, objects):
    _, shown = scene
    corrected = saved("correct", Request(shown), action=action, objects=objects)
    expected = saved("measure", Request(corrected), **MEASURES)
    assert described(corrected.overlay) == described(expected.overlay) != described(shown.overlay)
    undone = saved("correct", Request(corrected), action="undo")
    assert described(undone.overlay) == described(shown.overlay)


def test_saving_a_correction_leaves_no_file_of_the_earlier_objects(scene, tmp_path):
    (found, shown), told = scene, []
    Saver(tmp_path, "a").save(found)
    correction = run("correct", Request(shown), action="delete", objects="2")
    with logging_to(told.append):
        Saver(tmp_path, "a", overwrite=True).save(correction)
    overlay = read_image(tmp_path / "overlays/a.tif").overlay
    assert len(overlay) == len(as_saved(correction.result).overlay) > sum(map(is_object, overlay))
    assert not (tmp_path / "cut-masks/a.tif").exists()
    assert list(tmp_path.glob("set-aside/*/cut-masks/a.tif")) and told


def test_the_last_objects_take_their_rings_with_them(scene):
    _, shown = scene
    for z in range(1, shown.slices + 1):
        ids = ",".join({r.name for r in shown.overlay if is_object(r) and max(r.position, 1) == z})
        if ids:
            shown = saved("correct", Request(shown), action="delete", objects=ids, slice=z)
    assert shown.overlay == []
