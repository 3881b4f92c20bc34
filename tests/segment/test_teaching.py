from importlib.util import find_spec

import numpy as np
import pytest

from demarcate import InputError, Model, segment, train
from demarcate.core.fields import Field
from demarcate.inputs.arrays import as_image
from demarcate.models.model import as_model
from demarcate.teaching import teaching
from demarcate.teaching.example import UNKNOWN
from demarcate.teaching.teaching import Labelled, teach

PLANE = Field(0, 0, 0)


@pytest.fixture
def pytorch(unavailable):
    if find_spec("torch") is None:
        unavailable("needs PyTorch")


@pytest.fixture(scope="module")
def marked(ovals, photo):
    """Two channels, and labels of only those cells that show in the second."""

    def make(seed):
        cells = np.block(
            [[np.where(ovals(), ovals() + 27 * i + 9 * j, 0) for j in range(3)] for i in range(4)]
        )
        truth = cells * (np.random.default_rng(seed).random(109) < 0.6)[cells]
        return np.stack([photo(cells), photo(truth, noise=20)]), truth

    return make


def test_it_learns_which_cells_count_from_two_channels(pytorch, marked, errors, tmp_path):
    image, truth = marked(0)
    example = Labelled.of(as_image(image, 0), PLANE, truth)
    teach([example], as_model("fast"), length=50, complete=True).save(tmp_path / "mine")
    model = Model.load(tmp_path / "mine")
    assert model.description.check.held_back
    assert model.description.check.cells == round(example.cells / 5)
    assert "held back" in model.report
    assert "image" not in model.description.learned_from[-1], "the images' names stay with the user"

    other, wanted = marked(1)
    wanted = np.unique(wanted, return_inverse=True)[1]
    assert errors(wanted, segment(other, channel_axis=0, channel=0).labels) > 30
    assert errors(wanted, segment(other, channel_axis=0, model=model).labels) <= 3
    with pytest.raises(InputError, match="2 channels"):
        segment(other[0], model=model)


def test_the_same_seed_gives_the_same_model(pytorch, ovals, photo):
    examples = [Labelled.of(as_image(photo(ovals())), PLANE, ovals())]
    first, again, other = (
        teach(examples, Model.load(), find="nuclei", seed=s, length=2) for s in (0, 0, 1)
    )
    assert first.digest == again.digest != other.digest
    assert "too few to tell" in first.report


def test_a_model_that_got_worse_is_not_handed_back(pytorch, ovals, photo, monkeypatch):
    monkeypatch.setattr(teaching, "_RATE", 0.3)
    model = teach(
        [Labelled.of(as_image(photo(ovals())), PLANE, ovals())], as_model("fast"), length=3
    )
    assert model.weights is as_model("fast").weights
    assert "starting model is kept" in model.report


def test_outside_the_area_nothing_is_known_but_the_cells_that_reach_into_it(ovals):
    truth, area = ovals(), np.zeros(ovals().shape, bool)
    area[:28] = True
    labels = Labelled.of(as_image(truth), PLANE, truth, area).labels[0]
    assert np.array_equal(labels > 0, np.isin(truth, (1, 2, 3)))
    assert np.array_equal(labels == 0, area & (truth == 0))


@pytest.mark.parametrize(("outlined", "known"), [([1, 4], [1, 4]), ([1, 2], range(6))])
def test_slices_without_outlines_are_unknown_unless_the_cells_are_whole(ovals, outlined, known):
    truth = np.zeros((6, *ovals().shape), np.int32)
    truth[outlined] = ovals()
    labels = Labelled.of(as_image(truth), Field(0, None, 0), truth).labels
    assert np.flatnonzero((labels != UNKNOWN).any(axis=(1, 2))).tolist() == list(known)


ONE = np.eye(8, dtype=int)


@pytest.mark.parametrize(
    ("images", "labels", "keywords", "cause"),
    [
        ([], [], {}, "no examples"),
        (ONE, ONE, {}, "lists"),
        ([ONE], [], {}, "as many labels"),
        ([ONE], [0 * ONE], {}, "no outlined cell"),
        ([ONE], [ONE[1:]], {}, "'labels' is 8 x 7"),
        ([ONE], [ONE], {"within": [ONE[1:]]}, "'within' is 8 x 7"),
        (
            [np.stack([ONE] * 2), np.stack([ONE] * 4)],
            [ONE, ONE],
            {"channel_axis": 0},
            "differ in their channels",
        ),
        ([np.stack([ONE] * 5)], [ONE], {"channel_axis": 0}, "one to three"),
    ],
)
def test_bad_examples_get_one_line(images, labels, keywords, cause):
    with pytest.raises(InputError, match=cause):
        train(images, labels, **keywords)


def test_without_pytorch_it_says_how_to_add_it(monkeypatch):
    monkeypatch.setattr(teaching, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install torch"):
        train([ONE], [ONE])


@pytest.mark.parametrize("shape", [(16, 72), (72, 16), (24, 24)])
def test_muon_takes_the_steps_of_pytorchs_own(pytorch, shape):
    import torch

    from demarcate.teaching.muon import Muon

    start, *gradients = torch.tensor(np.random.default_rng(0).normal(size=(4, *shape))).float()
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    muon, peer = Muon([ours]), torch.optim.Muon([theirs], 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        muon.step(0.01)
        peer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_cells_that_were_left_out_are_not_learned_as_background(pytorch, marked, errors):
    (image, _), truth = marked(0)
    few = truth * (truth < 30)
    model = train([image], [few], model="fast", steps=30)
    assert "Many cells have no outline" in model.notes[-1]
    assert len(segment(image, model=model)) > 100


def test_teaching_leaves_the_pretrained_encoder_and_keeps_the_reading(
    pytorch, ovals, photo, monkeypatch
):
    monkeypatch.setattr(teaching, "_score", lambda *arguments: 1.0)
    start, model = Model.load(), train([photo(ovals())], [ovals()], find="cells", steps=2)
    changed = {
        name
        for name in start.weights
        if not np.array_equal(start.weights[name], model.weights[name])
    }
    assert {name.split(".")[0] for name in changed if not name.endswith(".scale")} == {"decoder"}
    assert segment(photo(ovals()), model=model).find == "cells"


def test_a_model_is_made_less_sure_only_by_its_first_teaching(pytorch, ovals, photo):
    models = [as_model("fast")]
    for _ in range(2):
        models.append(train([photo(ovals())], [ovals()], model=models[-1], steps=2))
    general, once, twice = (model.description.confidence["intercept"] for model in models)
    assert general > once == twice


def test_a_model_of_version_1_can_be_taught_further(pytorch, shared):
    stored = shared / "data/stored/d8e0daa"
    image, labels = stored / "in/plate/B01.tif", stored / "in/labels/B01.tif"
    model = train([image], [labels], model=stored / "cells.safetensors", steps=2)
    assert len(segment(image, model=model)) == 6


def test_the_check_of_a_large_image_looks_at_a_part(pytorch, ovals, photo, monkeypatch):
    monkeypatch.setattr(teaching, "_MOST_CELLS", 6)
    truth = np.block(
        [[ovals() + (ovals() > 0) * (36 * i + 9 * j) for j in range(4)] for i in range(4)]
    )
    model = train([photo(truth)], [truth], model="fast", steps=1)
    assert 6 <= model.description.check.cells <= 12 < 144 / 5
    assert model.description.check.before == 1


def test_grey_and_colour_pictures_are_learned_together(pytorch, ovals, photo):
    grey = photo(ovals()).clip(0, 255).astype(np.uint8)
    examples = [Labelled.of(as_image(i), PLANE, ovals()) for i in (grey, np.dstack([grey] * 3))]
    model = teach(examples, as_model("fast"), length=2)
    assert model.description.channels is None and model.description.check.cells == 18


@pytest.mark.parametrize(("after", "kept"), [(0.88, False), (0.8, True)])
def test_one_cell_of_those_held_back_does_not_undo_the_teaching(
    pytorch, marked, monkeypatch, after, kept
):
    scores, start = iter([0.9, after]), as_model("fast")
    monkeypatch.setattr(teaching, "_score", lambda *arguments: next(scores))
    image, truth = marked(0)
    model = teach([Labelled.of(as_image(image[1]), PLANE, truth)], start, length=2, find="cells")
    assert (model.weights is start.weights) == kept == ("starting model" in model.report)
