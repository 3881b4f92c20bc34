"""Light that falls off in the same way in every field of a run."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile

import demarcate
from demarcate.io import read as reader
from demarcate.measuring.shading import FieldCells, as_text, estimated, flat_fielded
from demarcate.segmentation import command

SHAPE = (200, 240)
LABELS = np.kron(np.arange(1, 121).reshape(10, 12), np.pad(np.ones((8, 8), int), 6))


def light(y, x, corners):
    return corners ** (((2 * y / SHAPE[0] - 1.2) ** 2 + (2 * x / SHAPE[1] - 1) ** 2) / 2)


def field(rng, corners, positive=0.5):
    """Positive cells are 2.5 times as bright, which the light can more than undo."""
    truth = rng.random(121) < positive
    levels = np.where(truth, 500, 200) * rng.lognormal(0, 0.08, 121)
    signal = (levels[LABELS] * (LABELS > 0) + 40) * light(*np.indices(SHAPE), corners)
    return (rng.poisson(signal) + 100).astype(np.uint16), truth[1:], levels[1:]


@pytest.mark.parametrize("positive", ["mean_c1", "c1"])
def test_a_run_finds_its_flat_field_and_calls_the_corners_right(shell, tmp_path, positive):
    rng, truths = np.random.default_rng(0), []
    (images := tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "labels.tif", LABELS.astype(np.uint16))
    for number in range(8):
        image, truth, _ = field(rng, 0.3, rng.uniform(0.2, 0.8))
        tifffile.imwrite(images / f"{number}.tif", image)
        truths.append(truth)

    def wrong(out, *more, marker=positive):
        given = "--objects", tmp_path / "labels.tif", "--positive", marker, "--out", out
        assert shell("measure", images, *given, *more)[0] == 0
        calls = [pd.read_csv(out / f"tables/{n}.csv")["positive"] for n in range(8)]
        return np.mean(np.not_equal(calls, truths))

    assert wrong(tmp_path / "evened") == 0
    assert wrong(tmp_path / "plain", "--shading", "none") > 0.05
    decided = json.loads((tmp_path / "evened/settings.json").read_text())["decided"]["options"]
    assert wrong(tmp_path / "again", "--shading", decided["shading"]) == 0
    marker = "even_mean_c1" if positive == "mean_c1" else positive
    assert wrong(tmp_path / "given", "--cutoff", decided["cutoff"], marker=marker) == 0


@pytest.mark.parametrize("seed", range(12))
def test_an_estimate_is_near_the_light_and_patches_of_bright_cells_give_none(seed):
    rng, corners, fields = np.random.default_rng(seed), [1, 0.5, 0.3][seed % 3], []
    for _ in range(16):
        y, x = rng.uniform(0, SHAPE, (150, 2)).T
        clone = np.hypot(y - rng.uniform(0, 200), x - rng.uniform(0, 240)) < 40
        signal = rng.lognormal(5, 1) * rng.lognormal(0, 0.3, 150) * (1 + clone)
        fields.append(FieldCells(y, x, signal * light(y, x, corners)))
    if corners == 1:
        assert estimated(fields, SHAPE) == []
    else:
        text, left = as_text(SHAPE, [estimated(fields, SHAPE)]), light(y, x, corners)
        left += flat_fielded(text, 0, FieldCells(y, x, left), SHAPE)
        assert np.quantile(np.abs(left / np.median(left) - 1), 0.9) < 0.1


def test_a_file_evens_the_means_and_leaves_the_plain_ones(tmp_path):
    image, _, levels = field(np.random.default_rng(1), 0.3)
    flat = 1000 * light(*np.indices(SHAPE), 0.3).astype(np.float32)
    tifffile.imwrite(path := tmp_path / "flat.tif", flat)
    table = demarcate.measure(LABELS, image, flat_field=path).table
    assert table["mean_c1"].equals(demarcate.measure(LABELS, image).table["mean_c1"])
    gains = (table["even_mean_c1"] - np.median(image[LABELS == 0])) / levels
    assert np.allclose(gains, gains.median(), rtol=0.1)
    for pixels, why in ((flat[1:], "same size"), (flat - 500, "not above 0")):
        tifffile.imwrite(path, pixels)
        with pytest.raises(demarcate.InputError, match=why):
            demarcate.measure(LABELS, image, flat_field=path)
    with pytest.raises(demarcate.InputError, match=r"settings\.json"):
        demarcate.measure(LABELS, image, shading="1,2,3")


def test_a_file_is_read_once_for_all_images(tmp_path, monkeypatch):
    tifffile.imwrite(path := tmp_path / "flat.tif", light(*np.indices(SHAPE), 0.3))
    paths, read = [], reader.read
    monkeypatch.setattr(reader, "read", lambda path: paths.append(path) or read(path))
    for seed in range(2):
        demarcate.measure(LABELS, field(np.random.default_rng(seed), 0.3)[0], flat_field=path)
    assert paths == [path]


def test_the_sample_for_a_cutoff_is_segmented_once(shell, tmp_path, culture, monkeypatch):
    (images := tmp_path / "images").mkdir()
    for seed in range(2):
        tifffile.imwrite(images / f"{seed}.tif", culture(seed=seed)[1], imagej=True)
    calls, run = [], command.run
    monkeypatch.setattr(command, "run", lambda *given: calls.append(1) or run(*given))
    options = "segment", images, "--channel", 1, "--neighbours", 60, "--positive", "c2"
    assert shell(*options, "--out", tmp_path / "once")[0] == 0
    assert len(calls) == 2
    assert shell("replay", tmp_path / "once/settings.json", "--out", tmp_path / "anew")[0] == 0
    assert len(calls) == 4
    for name in ("tables/0.csv", "tables/1.csv", "summary.csv", "overlays/0.tif"):
        assert (tmp_path / "once" / name).read_bytes() == (tmp_path / "anew" / name).read_bytes()
