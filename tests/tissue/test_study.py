from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from roifile import ROI_TYPE, ImagejRoi

from demarcate import InputError, classify
from demarcate.catalogue import CLASSIFY
from demarcate.io.read import read_image
from demarcate.run.folder import run_batch
from demarcate.run.options import RunOptions
from demarcate.run.review import Verdict, review
from demarcate.tissue.model import TissueModel

COLOURS = np.array([(110, 70, 60), (170, 120, 150), (200, 205, 190)])
NAMES = ["tumour", "stroma", "glass"]


def section(widths=(20, 20, 20), colours=COLOURS, seed=1):
    truth = np.repeat(np.repeat([[1, 2, 3]], widths, axis=1), 40, axis=0)
    noise = np.random.default_rng(seed).normal(0, 4, (*truth.shape, 3))
    return np.rint(colours[truth - 1] + noise).clip(0, 255).astype(np.uint8), truth


@cache
def model_of(kind):
    image, truth = section(seed=0)
    strokes = truth * (np.arange(60) % 20 == 10)
    return classify(image, names=NAMES, scribbles=strokes if kind == "scribbles" else None).model


kinds = st.sampled_from(["scribbles", "clusters"])


@settings(max_examples=12)
@given(kinds, st.tuples(*[st.floats(0.7, 1.2)] * 3), st.tuples(*[st.integers(6, 50)] * 3))
def test_any_white_balance_and_any_shares_give_the_true_classes(kind, balance, widths):
    image, truth = section(widths, COLOURS * balance)
    assert np.mean(classify(image, model=model_of(kind)).labels == truth) > 0.98


@pytest.mark.parametrize("kind", ["scribbles", "clusters"])
@pytest.mark.parametrize("widths", [(60, 0, 0), (0, 60, 0), (0, 0, 60), (0, 30, 30), (30, 30, 0)])
def test_an_absent_class_is_not_invented(kind, widths):
    for balance in ((1, 1, 1), (1.06, 1, 0.92)):
        image, truth = section(widths, COLOURS * balance)
        result = classify(image, model=model_of(kind))
        assert np.array_equal(np.unique(result.labels), np.unique(truth))
    assert not classify(section(widths)[0], model=model_of(kind)).notes


def test_a_paler_stain_is_followed_unless_that_is_turned_off():
    image, truth = section(colours=COLOURS[2] + 0.55 * (COLOURS - COLOURS[2]))
    model = model_of("scribbles")
    result = classify(image, model=model)
    assert np.mean(result.labels == truth) > 0.99
    assert result.model.text() == model.text()
    assert np.mean(classify(image, model=model, adapt=False).labels == truth) < 0.8


@pytest.mark.parametrize("kind", ["scribbles", "clusters"])
def test_a_foreign_image_has_a_poor_quality(kind):
    assert classify(section()[0], model=model_of(kind)).quality > 0.95
    result = classify(foreign(), model=model_of(kind))
    assert result.quality < 0.8 and "fits poorly" in result.notes[-1]


def foreign():
    blocks = np.random.default_rng(0).integers(0, 255, (5, 8, 3), np.uint8)
    return blocks.repeat(8, axis=0).repeat(8, axis=1)


@settings(max_examples=15)
@given(
    arrays.arrays(np.uint8, st.tuples(st.just(2), st.integers(1, 9), st.just(6), st.just(2))),
    st.booleans(),
)
def test_any_model_adapts_to_any_image(images, scribbled):
    strokes = np.resize([1, 2], images.shape[1:3]) if scribbled else None
    fitted = classify(images[0], scribbles=strokes).model
    result = classify(images[1], model=TissueModel.model_validate_json(fitted.text()))
    assert 0 <= result.quality <= 1
    assert np.isfinite(result.scores).all()


def test_the_papers_methods_are_not_adapted():
    result = classify(section()[0], method="ekm-l0")
    assert (result.model.version, result.model.lessons, result.quality) == (2, None, None)


def stroke(x, **fields):
    roi = ImagejRoi.frompoints([(x, 5), (x, 35)])
    return replace(roi, roitype=ROI_TYPE.POLYLINE, **{"name": "", **fields})


def run(folder, **options):
    parsed = CLASSIFY.options.parse(options)
    return run_batch(CLASSIFY, [folder / "in"], folder / "out", parsed, RunOptions(workers=1))


def scribble(out, name, *strokes):
    shown = read_image(out / f"overlays/{name}.tif")
    shown = replace(shown, overlay=[*shown.overlay, *strokes])
    return review(out, Verdict(name, "accepted", shown, ""))


@pytest.mark.parametrize(
    ("kind", "marked"), [("scribbles", {"name": "tumour"}), ("clusters", {"group": 1})]
)
def test_a_stroke_in_the_review_mends_the_model_and_all_results(tmp_path, kind, marked):
    """In b and c the tumour is green."""
    (tmp_path / "in").mkdir()
    green = np.array([(130, 230, 130), *COLOURS[1:]])
    (plain, truth), out = section(), tmp_path / "out"
    images = [plain, section(colours=green)[0], section(colours=green, seed=2)[0], foreign()]
    for name, image in zip("abcd", images, strict=True):
        tifffile.imwrite(tmp_path / f"in/{name}.tif", image)
    model_of(kind).save(path := tmp_path / "model.json")
    run(tmp_path, model=str(path))

    def right():
        return [np.mean(tifffile.imread(out / f"labels/{n}.tif") == truth) > 0.98 for n in "abc"]

    summary = pd.read_csv(out / "summary.csv", index_col="file")
    assert right() == [True, False, False]
    assert summary["flags"].fillna("").tolist()[::3] == ["", "poor fit"]
    assert summary["fraction_tumour"].equals(summary["fraction_1"])
    assert "share of tumour" in (out / "methods.txt").read_text("utf-8")
    assert review(out, None).names[-1] == "a"
    with pytest.raises(InputError, match="no class 'fat'"):
        scribble(out, "b", stroke(10, name="fat"))

    assert "b" in scribble(out, "b", stroke(10, **marked)).names
    assert right() == [True] * 3
    assert pd.read_csv(out / "summary.csv")["fraction_tumour"][2] == pytest.approx(1 / 3, 0.05)
    assert path.read_text("utf-8") == model_of(kind).text()
    assert set(run(tmp_path, model=str(path)).kept) == {*"abcd"}
    assert np.mean(classify(images[2], model=out / "models/a.json").labels == truth) > 0.98


def test_a_stroke_renews_the_model_that_the_run_saved(tmp_path):
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", section()[0])
    options = {"save_model": str(path := tmp_path / "model.json"), "merge": "2+3"}
    run(tmp_path, **options)
    before = path.read_bytes()
    scribble(tmp_path / "out", "a", stroke(30, props="scribble: 2\n"))
    assert path.read_bytes() == (tmp_path / "out/models/a.json").read_bytes() != before
    assert [file.read_bytes() for file in tmp_path.glob("set-aside/**/*.json")] == [before]
    assert set(run(tmp_path, **options).kept) == {"a"}
