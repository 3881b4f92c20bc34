import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi
from scipy import ndimage

from demarcate.core import grid
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.geometry.distance import distance_map
from demarcate.inputs.request import Request
from demarcate.models import tiles
from demarcate.objects import joining
from demarcate.splitting.options import SplitOptions
from demarcate.views import objects
from tests.support import write_in_chunks
from training.counting import simulate

SEEDS = st.integers(0, 2**16)
CALIBRATION = Calibration(1.3, 0.65, 0.65, "µm")


def image(array, axes="YX", **keywords):
    missing = "".join(axis for axis in "TZCYX" if axis not in axes)
    pixels = np.asarray(array)[(None,) * len(missing)]
    pixels = pixels.transpose([(missing + axes).index(axis) for axis in "TZCYX"])
    return Image(pixels, "a", CALIBRATION, **keywords)


def binary(labels):
    return (labels > 0).astype(np.uint8) * 255


def glow(labels, seed=0):
    noise = np.random.default_rng(seed).normal(100, 5, labels.shape)
    return (noise + ndimage.gaussian_filter((labels > 0) * (400.0 + 60 * (labels % 5)), 1)).astype(
        np.uint16
    )


def points(rows):
    roi = ImagejRoi.frompoints(np.array(rows)[:, ::-1])
    roi.roitype = ROI_TYPE.POINT
    return roi


@settings(max_examples=8)
@given(SEEDS, st.integers(13, 40), st.booleans(), st.booleans())
def test_planes_come_out_as_in_a_whole_run(same_objects, balls, seed, side, labelled, filtered):
    labels = balls((53, 71), 16, seed)
    request = Request(image(labels if labelled else binary(labels)), {"image": image(glow(labels))})
    filters = {"min_size": 25, "exclude_border": True} if filtered else {}
    same_objects("split", request, side, cut_mask=True, ellipses=True, **filters)


@settings(max_examples=5)
@given(SEEDS, st.integers(11, 24), st.booleans())
def test_volumes_come_out_as_in_a_whole_run(same_objects, balls, seed, side, labelled):
    labels = balls((21, 30, 35), 9, seed, (3, 7))
    request = Request(image(labels if labelled else binary(labels), "ZYX"))
    assert len(same_objects("split", request, side, cut_mask=True, ellipses=True)) > 2


@settings(max_examples=6)
@given(SEEDS, st.sampled_from([((1, 19, 23), 0.4), ((7, 8, 9), 0.08)]), st.integers(4, 7))
def test_specks_that_meet_at_corners_are_one_clump(same_objects, seed, kind, side):
    mask = np.random.default_rng(seed).random(kind[0]) < kind[1]
    table = same_objects("split", Request(image(binary(mask), "ZYX")), side, count=1)
    assert len(table) == ndimage.label(mask, np.ones((3, 3, 3)))[1]


def test_a_sheet_far_larger_than_a_chunk(same_objects):
    y, x = np.mgrid[:120, :150]
    sheet = np.hypot(y % 17 - 8, (x + y // 17 * 8) % 17 - 8) < 9.1
    table = same_objects("split", Request(image(binary(sheet))), 16)
    assert table.groupby("clump").size().max() > 40


@pytest.mark.parametrize("channels", [1, 2])
def test_the_image_guides_as_in_a_whole_run(same_objects, monkeypatch, channels):
    monkeypatch.setitem(tiles._LONGEST, 2, (1, 100, 100))
    truth = simulate.sheet(6, 12, np.random.default_rng(2), pitch=1.6)
    grey = 400 * np.tanh(distance_map(truth) / 4) + np.random.default_rng(0).normal(
        50, 9, truth.shape
    )
    picture = image(np.stack([np.ones_like(grey), grey])[-channels:].astype(np.uint16), "CYX")
    request = Request(image(binary(ndimage.binary_fill_holes(truth))), {"image": picture})
    assert len(same_objects("split", request, 48)) == pytest.approx(36, abs=2)
    assert len(same_objects("split", request, 48, shape_only=True)) < 30


def test_small_batches_change_nothing(same_objects, balls, monkeypatch):
    monkeypatch.setattr(grid, "_TILE_PIXELS", 250)
    monkeypatch.setattr(joining, "MAX_CLUMP_BOX", 3000)
    table = same_objects("split", Request(image(balls((90, 130), 40, 1))), 32, cut_mask=True)
    assert len(table) > 30


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"stack": "slices", "exclude_border": True},
        {"channel": 2, "stack": "slices"},
        {"fusion": "channels", "stack": "slices"},
    ],
)
def test_frames_slices_and_channels(same_objects, balls, values):
    stack = np.array([binary(balls((3, 40, 45), 5, seed)) for seed in range(4)])
    stack[2] = 0
    request = Request(image(stack.reshape(2, 2, 3, 40, 45), "TCZYX"))
    assert len(same_objects("split", request, 24, ellipses=True, **values))


@pytest.mark.parametrize(
    "values",
    [
        {"count": 2},
        {"counts": "2:3,4:1"},
        {"diameter": 7, "splitting": 0.5, "holes": "background"},
        {"method": "pr", "seed": 3, "sampling": "rejection", "rule": "bic"},
        {"fusion": "gradient"},
        {"fusion": "hough", "shape_only": True},
    ],
)
def test_options_on_a_thresholded_image(same_objects, balls, values):
    grey = glow(np.pad(balls((60, 90), 14, 5), ((0, 0), (0, 40))))
    assert len(same_objects("split", Request(image(grey)), 32, threshold=330, **values)) > 4


def test_invert_and_a_mask_that_is_right_as_it_is(same_objects, balls):
    request = Request(image(255 - binary(balls((40, 50), 5, 2))))
    assert len(same_objects("split", request, 16, invert=True)) > 2
    same_objects("split", request, 16, count=1, threshold=255)


def test_colours_are_told_apart_across_chunks(same_objects):
    colours = np.zeros((3, 20, 48), np.uint8)
    colours[:, 4:14, 6:24], colours[0, 4:14, 24:32], colours[1, 4:14, 32:44] = 255, 255, 255
    assert len(same_objects("split", Request(image(colours, "CYX", rgb=True)), 16, count=1)) == 3


def test_seeds_and_drawn_clumps(same_objects, pair_mask):
    seeds = [(20, 13), (17, 31), (22, 46)]
    dots = np.zeros_like(pair_mask)
    for y, x in seeds:
        dots[y - 2 : y + 2, x - 1 : x + 3] = 9
    area = ImagejRoi.frompoints([(5, 5), (60, 8), (58, 37), (7, 30)])
    mask = image(pair_mask)
    for request in (
        Request(mask, marks={"seeds": [points(seeds)]}),
        Request(mask, {"seeds": image(dots)}),
    ):
        assert same_objects("split", request, 16)["k"].tolist() == [3, 3, 3, 1]
    grey = image(glow(pair_mask))
    assert len(same_objects("split", Request(grey, marks={"clumps": [area]}), 16, count=2)) == 2
    assert len(same_objects("split", Request(grey, {"clumps": mask}), 16)) == 3


def test_coordinates_past_16_bits(same_objects, pair_mask):
    wide = np.pad(pair_mask[5:35], ((0, 0), (70_000, 0)))
    assert same_objects("split", Request(image(wide)), 8192, ellipses=True)["x"].min() > 45_000


def split_in_chunks(tmp_path, request, side=16, **values):
    options = SplitOptions.parse(values)
    return write_in_chunks("split", request, options, tmp_path / "out", side)


def test_too_many_rois_are_left_out_with_a_note(tmp_path, pair_mask, monkeypatch):
    monkeypatch.setattr(objects, "MAX_ROIS", 2)
    summary = split_in_chunks(tmp_path, Request(image(pair_mask)), ellipses=True)
    assert "no ROIs and no ellipses" in summary.storage
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"labels", "previews", "tables"}


def test_a_wide_preview_is_thinned_out_beside_a_detail(tmp_path, pair_mask, monkeypatch):
    monkeypatch.setattr(grid, "_TILE_PIXELS", 2**14)
    split_in_chunks(tmp_path, Request(image(np.pad(pair_mask, ((0, 0), (2900, 0))))), 128)
    picture = imagecodecs.imread(tmp_path / "out" / "previews" / "a.png")
    outlined = np.ptp(picture, axis=2).any(axis=0)
    thinned, detail = np.array_split(outlined, 2)
    assert len(outlined) < 1400
    assert np.flatnonzero(thinned).min() > 0.95 * len(thinned)
    assert detail.sum() > 3 * thinned.sum()


def test_refusals(tmp_path, pair_mask):
    two_labels = np.zeros((16, 32), np.uint8)
    two_labels[4:9, 2:9], two_labels[4:9, 20:29] = 1, 2
    mask = image(pair_mask)
    for request, values, message in [
        (Request(image(glow(pair_mask))), {}, "grey or colour image"),
        (Request(image(two_labels)), {"invert": True}, "cannot be inverted"),
        (Request(image(np.where(pair_mask, np.nan, 0))), {}, "NaN"),
        (Request(mask), {"counts": "1,1,1"}, "the mask has 2 clumps"),
        (Request(mask, marks={"seeds": [points([(20, 20), (9, 9)])]}), {}, "Seed 2 lies"),
    ]:
        with pytest.raises(InputError, match=message):
            split_in_chunks(tmp_path, request, **values)
    assert not list(tmp_path.iterdir())


def test_a_clump_past_the_limit_is_refused_before_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "MAX_CLUMP_BOX", 1000)
    mask = np.ones((16, 4000))
    mask[0, 1000:] = np.nan
    with pytest.raises(InputError, match=r"One clump spans at least 112 x 16 pixels.*'invert'"):
        split_in_chunks(tmp_path, Request(image(mask)))


def test_a_clump_too_large_for_the_memory_is_refused(tmp_path, pair_mask, monkeypatch):
    monkeypatch.setattr(grid, "_TILE_PIXELS", 256)
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 40_000)
    with pytest.raises(InputError, match="One clump spans 43 x 23 pixels and needs about"):
        split_in_chunks(tmp_path, Request(image(pair_mask)))


def test_an_absurd_number_of_planes_is_refused(tmp_path):
    pixels = np.broadcast_to(np.uint8(0), (10**5, 10**5, 1, 1, 1))
    with pytest.raises(InputError, match="10,000,000,000 planes or volumes"):
        split_in_chunks(tmp_path, Request(Image(pixels)), stack="slices")


def test_a_large_object_in_another_chunk_leaves_no_trace(same_objects, balls):
    labels = np.hstack([balls((130, 120), 20, 1, (6, 9)), balls((130, 150), 3, 3, (35, 45))])
    grey = glow(labels) + np.random.default_rng(0).integers(0, 900, labels.shape, np.uint16)
    same_objects("split", Request(image(binary(labels)), {"image": image(grey)}), 64)
