import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from traccuracy.loaders import load_ctc_data

from demarcate import InputError, track
from demarcate.catalogue import TRACK
from demarcate.core.image import Calibration, Image
from demarcate.inputs.request import Request
from demarcate.io.colours import label_colour
from demarcate.io.outlines import is_object, roi_properties, stroke
from demarcate.io.read import read_image
from demarcate.io.rois import place_of, read_rois
from demarcate.run.writer import write_results
from demarcate.tracking.options import TrackOptions
from tests.support import as_saved, overlaid_labels, saved


def movie_of(labels, axis="T", **fields):
    masks = (labels > 0).astype(np.uint8) * 255
    return Image(masks[:, None, None] if axis == "T" else masks[None, :, None], **fields)


def run(image, **options):
    return TRACK.run(Request(image), TrackOptions(**options))


def labels_of(outcome):
    return np.asarray(outcome.labels.pixels).squeeze()


@pytest.fixture(scope="module")
def written(family, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    calibration = Calibration(y=0.5, x=0.5, unit="µm", interval=10, time_unit="min")
    write_results(run(movie_of(family, calibration=calibration)), folder, "m")
    return folder


def test_labels_and_tables_share_ids_and_calibration(written, family):
    expected = track(family > 0, spacing=(0.5, 0.5))
    labels = read_image(written / "labels" / "m.tif")
    assert np.array_equal(labels.pixels[:, 0, 0], expected.labels)
    assert (labels.calibration.x, labels.calibration.interval) == (0.5, 10)
    table = pd.read_csv(written / "tables" / "m.csv")
    assert table["id"].tolist() == expected.table["id"].tolist()
    assert (table["frame"].min(), table["time"].max()) == (1, 80)
    assert table["area"].tolist() == (table["pixels"] / 4).tolist()
    tracks = pd.read_csv(written / "tracks" / "m.csv")
    assert tracks[["id", "parent", "first_frame", "last_frame"]].to_numpy().tolist() == [
        [1, 0, 1, 4],
        [2, 0, 1, 9],
        [3, 1, 5, 9],
        [4, 1, 5, 9],
    ]


def test_the_overlay_has_each_cell_in_one_colour_and_trails_that_end_on_it(written):
    overlay = read_image(written / "overlays" / "m.tif")
    labels = read_image(written / "labels" / "m.tif").pixels[:, 0, 0]
    for roi in filter(is_object, overlay.overlay):
        assert roi.stroke_color == stroke(label_colour(int(roi.name)))
    assert np.array_equal(overlaid_labels(overlay)[:, 0], labels)
    trails = read_rois(written / "trails" / "m.zip")
    assert len(trails) == sum(len(np.unique(frame)) - 1 for frame in labels[1:])
    for trail in trails:
        x, y = trail.coordinates()[-1].astype(int)
        assert trail.name == f"{labels[place_of(trail, overlay).t, y, x]} track"


def test_the_challenge_layout_loads_with_a_new_label_after_a_gap(written):
    folder = written / "ctc" / "m" / "01_RES"
    rows = (folder / "res_track.txt").read_text().splitlines()
    assert rows == ["1 0 3 0", "2 0 4 0", "3 4 8 1", "4 4 8 1", "5 6 8 2"]
    loaded = load_ctc_data(str(folder), run_checks=True)
    assert (len(loaded.nodes), len(loaded.edges), len(loaded.get_divisions())) == (22, 20, 1)


def test_the_lineage_picture_has_every_cells_colour(family):
    picture = run(movie_of(family)).pictures["lineages"]()
    assert all((picture == label_colour(cell)).all(axis=-1).any() for cell in (1, 2, 3, 4))


@pytest.mark.parametrize("frames", [1, 3])
def test_empty_movies_write_all_results(tmp_path, frames):
    assert write_results(run(movie_of(np.zeros((frames, 9, 9)))), tmp_path, "m").summary.rows == 0
    assert len(list((tmp_path / "ctc" / "m" / "01_RES").iterdir())) == frames + 1


def test_slices_without_a_spacing_are_time(family, tmp_path):
    outcome = run(movie_of(family, "Z"))
    write_results(outcome, tmp_path, "m")
    assert read_image(tmp_path / "labels/m.tif").pixels.shape[:2] == (1, 9)
    assert np.array_equal(labels_of(outcome), track(family > 0).labels)
    assert "'slices'" in outcome.notes[0]


def test_slices_with_a_spacing_need_the_option(family):
    stack = movie_of(family, "Z", calibration=Calibration(z=2, unit="µm"))
    with pytest.raises(InputError, match="option 'slices'"):
        run(stack)
    assert run(stack, slices="time").table()["frame"].max() == 9
    volume = run(stack, slices="depth")
    assert "volume" in volume.table()
    assert "one frame" in volume.notes[0]


def test_a_hyperstack_of_volumes(discs):
    truth = np.stack([discs({1: (8, 12, 10 + 2 * t, 6)}, (16, 24, 30)) for t in range(3)])
    outcome = run(Image(truth[:, :, None].astype(np.uint8)))
    assert np.array_equal(labels_of(outcome), truth)
    frames = {(roi.t_position, int(roi_properties(roi)["frame"])) for roi in outcome.rois()}
    assert frames == {(1, 1), (2, 2), (3, 3)}


def test_several_channels_are_all_measured(family):
    image = Image(np.stack([family * 10, family > 0], axis=1)[:, None].astype(np.uint8))
    with pytest.raises(InputError, match="'channel'"):
        run(image)
    assert set(run(image, channel=2).table()["mean_c1"]) == {10, 20, 30, 40}


def test_raw_images_are_told_from_masks_after_a_blank_frame(family):
    raw = np.random.default_rng(0).normal(20 + 100 * (family > 0), 3).astype(np.uint8)
    raw[0] = 0
    image = Image(raw[:, None, None])
    for outcome in (run(image), run(image, threshold=70)):
        assert labels_of(outcome).max() == 4
        assert outcome.table()["mean_c1"].min() > 90


@pytest.mark.parametrize("rgb", [True, False])
def test_python_and_the_command_agree_on_three_channels(family, rgb):
    colours = np.where(family[..., None] > 0, (90, 50, 140), (235, 200, 220))
    raw = np.random.default_rng(0).normal(colours, 3).astype(np.uint8)[3:6]
    planar, channel = np.moveaxis(raw, -1, 1), {} if rgb else {"channel": 1}
    expected = labels_of(run(Image(planar[:, None], rgb=rgb), **({} if rgb else {"channel": 2})))
    assert expected.any()
    assert np.array_equal(track(raw, **channel).labels, expected)
    assert rgb or np.array_equal(track(planar, channel_axis=1, **channel).labels, expected)


def test_a_grey_frame_among_masks_is_named(family):
    image = movie_of(family)
    image.pixels[2, 0, 0] = np.random.default_rng(0).integers(1, 255, family.shape[1:])
    with pytest.raises(InputError, match="frame 3"):
        run(image)


@pytest.mark.parametrize("axis", ["T", "Z"])
def test_a_correction_survives_two_further_runs(discs, axis):
    truth = np.stack([discs({1: (35, 30 + t, 10), 2: (35, 35 + t, 10)}) for t in range(5)])
    image = movie_of(truth, axis)
    image = saved("track", Request(image))
    place = {"frame" if axis == "T" else "slice": 3}
    image = saved("correct", Request(image), objects="1", **place)
    drawn = overlaid_labels(image).squeeze()[2]
    for _ in range(2):
        outcome = run(image)
        labels = labels_of(outcome)
        assert outcome.table().groupby("id").size().tolist() == [5, 5]
        assert len(set(zip(labels[2].flat, drawn.flat, strict=True))) == 3
        image = as_saved(outcome.result)


def shell(*arguments):
    command = [sys.executable, "-m", "demarcate", "track", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_shell_takes_a_folder_in_natural_order_and_names_a_frame_of_another_size(
    meeting, tmp_path
):
    folder = tmp_path / "well"
    folder.mkdir()
    for t, frame in enumerate(meeting):
        tifffile.imwrite(folder / f"t{t}.tif", (frame > 0).astype(np.uint8))
    done = shell(folder, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    labels = tifffile.imread(tmp_path / "out" / "labels" / "well.tif")
    assert np.array_equal(labels, track(meeting > 0).labels)
    assert (tmp_path / "out" / "ctc" / "well" / "01_RES" / "mask012.tif").exists()

    tifffile.imwrite(folder / "t13.tif", np.zeros((5, 5), np.uint8))
    refused = shell(folder, "--out", tmp_path / "other")
    assert refused.returncode != 0
    assert "t13.tif" in refused.stdout + refused.stderr
