"""After a correction, what is drawn and saved is what measuring the corrected objects gives."""

from dataclasses import replace

import numpy as np
import pytest

from demarcate.commands.catalogue import commands
from demarcate.commands.contract import Request
from demarcate.commands.overlaid import is_object, outlines_of
from demarcate.io.arrays import as_image
from demarcate.io.read import read_image
from demarcate.run.saving import Saver

MEASURES = {"ring": 8, "spots": 1, "positive": "mean_c1", "cutoff": 300}


def run(name, request, **values):
    return commands()[name].run(request, commands()[name].options.parse(values))


def described(rois):
    return sorted(
        (r.name, r.position, r.stroke_color, r.left, r.top, r.right, r.bottom) for r in rois
    )


def all_rois(outcome):
    return [*outcome.rois(), *(roi for draw in outcome.drawings.values() for roi in draw())]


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
    return found, replace(found.backdrop, overlay=all_rois(found))


@pytest.mark.parametrize(("action", "objects"), [("delete", "1"), ("merge", "1,2"), ("split", "3")])
def test_rings_spots_and_colours_follow_and_undo_restores_them(scene, action, objects):
    _, shown = scene
    corrected = run("correct", Request(shown), action=action, objects=objects).backdrop
    expected = run("measure", Request(corrected), **MEASURES)
    assert described(corrected.overlay) == described(all_rois(expected)) != described(shown.overlay)
    undone = run("correct", Request(corrected), action="undo").backdrop
    assert described(undone.overlay) == described(shown.overlay)


def test_saving_a_correction_leaves_no_file_of_the_earlier_objects(scene, tmp_path):
    (found, shown), told = scene, []
    Saver(tmp_path, "a").save(found)
    correction = run("correct", Request(shown), action="delete", objects="2")
    Saver(tmp_path, "a", overwrite=True, tell=told.append).save(correction, corrected=True)
    overlay = read_image(tmp_path / "overlays/a.tif").overlay
    assert len(overlay) == len(correction.backdrop.overlay) > sum(map(is_object, overlay))
    assert not (tmp_path / "cut-masks/a.tif").exists()
    assert list(tmp_path.glob("set-aside/*/cut-masks/a.tif")) and told


def test_the_last_objects_take_their_rings_with_them(scene):
    _, shown = scene
    for z in range(1, shown.slices + 1):
        ids = ",".join({o.roi.name for o in outlines_of(shown.overlay, shown) if o.z == z - 1})
        if ids:
            shown = run("correct", Request(shown), action="delete", objects=ids, slice=z).backdrop
    assert shown.overlay == []
