import json
import pickle
from functools import cache

import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from demarcate import InputError, classify
from demarcate.core.fields import Field
from demarcate.core.grid import box_of
from demarcate.core.image import Image
from demarcate.io.lazy import lazy_pixels
from demarcate.tissue import planes
from demarcate.tissue.fitting import fit_model
from demarcate.tissue.model import TissueModel
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.result import label_window, score_window
from demarcate.tissue.source import Bands
from training.tissue.images import five_colours
from training.tissue.strokes import simulate_strokes

_, NOISY, TRUTH = five_colours(8, (270, 140))
KINDS = {
    "default": {"classes": 5},
    "flat field": {"classes": 5, "flat_field": True},
    "kernel map": {"classes": 5, "method": "ekm-l0"},
    "scribbles": {"scribbles": simulate_strokes(TRUTH, 0), "merge": [(1, 4)], "names": ["=µ"]},
}


@cache
def result_of(kind):
    return classify(NOISY, **KINDS[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_gives_the_same_result(kind, tmp_path):
    result_of(kind).model.save(tmp_path / "model.json")
    again = classify(NOISY, model=tmp_path / "model.json")
    assert np.array_equal(again.labels, result_of(kind).labels)
    assert again.table.equals(result_of(kind).table)


@given(st.sampled_from(list(KINDS)), st.integers(0, 260), st.integers(0, 130), st.integers(1, 70))
def test_any_window_equals_the_whole_image(kind, top, left, side):
    whole = result_of(kind)
    source = whole._result.executor.job.tissue
    box = slice(top, min(top + side, 270)), slice(left, min(left + side, 140))
    window = Field(0, 0, 0), box_of(box)
    model = pickle.loads(pickle.dumps(whole.model))
    assert np.array_equal(label_window(model, source, window), whole.labels[box])
    scores = np.moveaxis(score_window(model, source, window), 0, -1)
    assert np.array_equal(scores, whole.scores[box])


@pytest.mark.parametrize("kind", KINDS)
def test_the_number_of_threads_does_not_matter(kind, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("DEMARCATE_THREADS", threads)
        results.append(classify(NOISY, **KINDS[kind]))
    assert results[0].model.model_dump() == results[1].model.model_dump()
    assert np.array_equal(results[0].labels, results[1].labels)


def test_lazy_pixels_give_the_same_model():
    lazy = dask.array.from_array(np.moveaxis(NOISY, -1, 0), chunks=100)
    model = fit_model([Bands(Image(lazy[None, None]))], ClassifyOptions(classes=5)).model
    assert model.model_dump() == result_of("default").model.model_dump()


def test_a_fit_reads_a_bounded_part_of_a_huge_image():
    class Slide:
        shape, chunks, dtype, pixels_read = (10**6, 10**6), (2**14, 2**14), np.dtype(np.uint8), 0

        def __getitem__(self, index):
            rows, columns = index
            x = np.arange(columns.start, columns.stop)
            self.pixels_read += (rows.stop - rows.start) * len(x)
            return np.tile((1 + x // 400_000).astype(np.uint8), (rows.stop - rows.start, 1))

    image = Image(lazy_pixels(slide := Slide(), "slide", "YX"))
    assert len(fit_model([Bands(image)], ClassifyOptions(classes=3)).model.classes) == 3
    assert 0 < slide.pixels_read < 15e6


def test_a_class_keeps_its_number_where_another_is_missing(image, truth):
    result = classify(image[:, 50:], model=classify(image).model)
    assert (result.labels == 3).all()
    assert result.table["pixels"].tolist() == [0, 0, result.labels.size]


def test_a_model_for_other_images_is_refused_by_name(image, tmp_path):
    classify(image).model.save(path := tmp_path / "liver.json")
    with pytest.raises(InputError, match=r"liver\.json.*3 channels.*has 2"):
        classify(image[..., :2], model=path)
    with pytest.raises(InputError, match=r"liver\.json.*uint8.*uint16"):
        classify(image.astype(np.uint16) * 256, model=path)
    assert "exposure" in classify(image // 8, model=path).notes[0]
    assert not classify(image.astype(np.float32), model=path).notes


@given(st.floats(0.3, 1.4), st.sampled_from([0, 30]), st.sampled_from(list(KINDS)[::2]))
def test_a_model_allows_for_another_exposure(gain, first_column, kind):
    """From column 30 on, one of the three tissues is missing."""
    truth = np.repeat([[2] * 24 + [1] * 20 + [3] * 28], 48, axis=0)
    colours = np.array([(120, 100, 110), (150, 110, 150), (170, 165, 150)])
    image = colours[truth - 1] + np.random.default_rng(0).normal(0, 3, (*truth.shape, 3))
    model = classify(image, **KINDS[kind] | {"classes": 3}).model
    labels = classify(gain * image[:, first_column:], model=model).labels
    assert np.mean(labels == truth[:, first_column:]) > 0.99


def test_saving_replaces_no_file_unasked(image, tmp_path):
    model, path = classify(image).model, tmp_path / "model.json"
    path.write_text("notes")
    with pytest.raises(InputError, match="already exists"):
        model.save(path)
    assert path.read_text() == "notes"
    with pytest.warns(UserWarning, match="moved"):
        model.save(path, replace=True)
    model.save(path)
    assert [old.read_text() for old in tmp_path.glob("set-aside/*/*")] == ["notes"]
    assert TissueModel.load(path).model_dump() == model.model_dump()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.update(version=4), "version 4"),
        (lambda m: m.pop("format"), "not a tissue model"),
        (lambda m: m["rule"]["weights"].pop(), "damaged"),
        (lambda m: m["rule"].update(offset=[float("nan")] * 3), "damaged"),
        (lambda m: m["rule"]["potts"].update(start=1e9), "damaged"),
        (lambda m: m["classes"][0].update(components=[7]), "damaged"),
        (lambda m: m["scaling"].update(low={}), "damaged"),
        (lambda m: m["scaling"].update(offset=[1]), "damaged"),
        (lambda m: m["lessons"].update(examples=[[1]], components=[0]), "damaged"),
        (lambda m: m["lessons"]["palettes"][0]["shares"].pop(), "damaged"),
        (lambda m: m["lessons"]["palettes"][0]["scatters"][0].__setitem__(0, -1), "damaged"),
    ],
)
def test_a_spoilt_model_is_refused(image, tmp_path, spoil, message):
    content = classify(image).model.model_dump(mode="json")
    spoil(content)
    (path := tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        TissueModel.load(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda m: m["rule"]["views"][0]["weights"].pop(),
        lambda m: m["rule"]["views"][1]["kernel"]["basis"].pop(),
        lambda m: m["rule"]["views"][1]["projection"].pop(),
        lambda m: m["rule"]["surroundings"].update(wide=None),
        lambda m: m["rule"]["discriminant"]["whitening"].pop(),
        lambda m: m["rule"]["discriminant"].update(centres=[[1.0]] * 5),
        lambda m: m["rule"]["prior"].pop(),
        lambda m: m["lessons"].update(nuclei=5),
        lambda m: m["lessons"].update(reliefs=[[0, 1]]),
    ],
)
def test_a_spoilt_model_of_scribbles_is_refused(tmp_path, spoil):
    content = result_of("scribbles").model.model_dump(mode="json")
    spoil(content)
    (path := tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        TissueModel.load(path)


def test_other_files_are_no_models(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"format": "demarcate tissue model"}))
    with pytest.raises(InputError, match="not a tissue model"):
        TissueModel.load(tmp_path / "a.pkl")
    with pytest.raises(InputError, match="Cannot read"):
        TissueModel.load(tmp_path / "missing.json")


def test_the_compiled_operations_agree_with_scipy():
    random = np.random.default_rng(0)
    values, basis, weights = (random.normal(0, 3, s) for s in [(3, 31, 37), (7, 3), (2, 7)])
    assert np.allclose(planes.softmax(values), softmax(values, axis=0), atol=1e-6)

    squares = ((values - basis[..., None, None]) ** 2).sum(axis=1)
    mapped = np.tensordot(weights, np.exp(squares.min(axis=0) - squares), 1)
    assert np.allclose(planes.mix_mapped(weights, basis, values), mapped, atol=1e-3)

    inside = random.random((31, 37)) < 0.8
    blur = {"sigma": 2, "radius": planes.reach(2), "mode": "constant", "axes": (-2, -1)}
    means = gaussian_filter(values * inside, **blur) / gaussian_filter(1.0 * inside, **blur)
    assert np.allclose(planes.Blur(2, inside)(values), means * inside, atol=1e-5)
