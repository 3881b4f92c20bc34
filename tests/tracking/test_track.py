import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

from demarcate import InputError, evaluate, split, track
from demarcate.core.errors import Cancelled
from demarcate.core.progress import listening
from training.tracking.lineages import LabelledMovie, links_by_truth, true_links
from training.tracking.movies import Scenario, simulate


def identities(truth, labels):
    """The label of each true cell, which must hold most of it in every frame and be its alone."""
    found = {}
    for true, frame in zip(truth, labels, strict=True):
        assert len(np.unique(frame)) == len(np.unique(true))
        for cell in np.unique(true[true > 0]).tolist():
            votes = np.bincount(frame[true == cell])
            assert votes.max() > 0.75 * votes.sum()
            assert found.setdefault(cell, votes.argmax()) == votes.argmax()
    assert len(set(found.values())) == len(found)
    return found


def test_cells_that_were_apart_stay_two_when_they_look_like_one(meeting):
    assert len(split(meeting[6] > 0)) == 1
    result = track(meeting > 0)
    identities(meeting, result.labels)
    assert result.table["k"].max() == 2


def test_cells_that_begin_as_one_are_counted_from_the_frames_after(meeting):
    result = track(meeting[6:] > 0)
    identities(meeting[6:], result.labels)
    assert result.parents == {}


@pytest.mark.parametrize("dented", [[4], [4, 5]])
def test_a_passing_dent_does_not_split_a_cell(discs, dented):
    masks = np.stack([discs({1: (35, 50 + t, 12), 2: (20, 100, 12)}) > 0 for t in range(9)])
    masks[dented] = discs({1: (35, 47, 8.5), 3: (35, 61, 8.5), 2: (20, 100, 12)}) > 0
    assert len(split(masks[4])) == 3
    assert len(track(masks)) == 2


@settings(max_examples=15)
@given(st.floats(0, np.pi), st.floats(8, 16), st.floats(0.75, 1))
def test_cells_that_meet_stay_two_at_any_angle_and_size(discs, angle, radius, ratio):
    way = radius * np.array([np.sin(angle), np.cos(angle)])
    gaps = (1.5, 1.2, 0.95, 0.7, 0.55, 0.45, 0.55, 0.7, 0.95, 1.2)
    cells = [{1: (*45 - g * way, radius), 2: (*45 + g * way, ratio * radius)} for g in gaps]
    truth = np.stack([discs(frame, (90, 90)) for frame in cells])
    identities(truth, track(truth > 0).labels)


def test_a_speck_that_vanishes_at_a_cell_does_not_cut_it(discs):
    speck = [{2: (35, 68 - 2 * t, 4)} if t < 4 else {} for t in range(8)]
    masks = np.stack([discs({1: (35, 45 + 4 * (t > 3), 14)} | speck[t]) > 0 for t in range(8)])
    assert track(masks).labels[4:].max() == 1


def test_daughters_get_new_labels_and_a_missing_cell_keeps_its_own(family):
    result = track(family > 0)
    ids = identities(family, result.labels)
    assert result.parents == {ids[3]: ids[1], ids[4]: ids[1]}
    rows = result.tracks.set_index("id").loc[:, :"fate"]
    assert rows.loc[ids[1]].tolist() == [0, 0, 3, 4, 0, "divides"]
    assert rows.loc[ids[2]].tolist() == [0, 0, 8, 8, 0, "stays"]
    assert rows.loc[ids[3]].tolist() == [ids[1], 4, 8, 5, 1, "stays"]


def test_a_gap_longer_than_allowed_starts_a_new_track(family):
    assert len(track(family > 0, max_gap=0)) == 5


def test_cells_enter_leave_and_die(discs):
    def cells(t):
        dying = {3: (35, 72, 10)} if t < 5 else {}
        return {1: (14, 5 * t - 18, 10), 2: (56, 100 + 5 * t, 10), 4: (35, 55, 10)} | dying

    truth = np.stack([discs(cells(t)) for t in range(10)])
    result = track(truth > 0)
    identities(truth, result.labels)
    assert result.parents == {}


def test_a_jump_of_the_stage_changes_no_label(discs):
    centres = [(20, 20), (25, 55), (60, 30), (55, 75), (90, 50), (85, 95)]
    shifts = [0, 1, 2, 27, 28, 29]
    truth = [
        discs({i: (y, x + shift, 8) for i, (y, x) in enumerate(centres, 1)}, (110, 140))
        for shift in shifts
    ]
    identities(truth, track([frame > 0 for frame in truth]).labels)


def test_anisotropic_volumes(discs):
    gaps, spacing = (14, 11, 8, 5, 4, 5, 8, 11), (3.0, 1.0, 1.0)
    cells = [{1: (27 - g, 16, 18, 9), 2: (27 + g, 16, 18, 9)} for g in gaps]
    truth = np.stack([discs(frame, (19, 32, 36), spacing) for frame in cells])
    result = track(truth > 0, spacing=spacing)
    identities(truth, result.labels)
    assert result.table["volume"][0] == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.05)


def test_label_movies_keep_their_outlines_whatever_their_numbers(meeting):
    shuffled = [np.array([0, 7 + t, 40 - 3 * t])[frame] for t, frame in enumerate(meeting)]
    assert np.array_equal(track(shuffled).labels, meeting)


def test_raw_images_are_recognised_and_measured(family):
    noise = np.random.default_rng(0).normal(20, 3, family.shape)
    raw = ndimage.gaussian_filter(100.0 * (family > 0), (0, 1, 1)) + noise
    result = track(raw)
    assert len(result) == 4
    assert result.table["mean_c1"].between(95, 125).all()


def test_images_are_measured_in_every_channel(family):
    images = np.stack([family, 10 * family], axis=-1)
    table = track(family > 0, images=images, channel_axis=-1).table
    assert set(table["mean_c2"]) == {10, 20, 30, 40}


def test_one_frame_is_split(meeting):
    result = track(meeting[3:4] > 0)
    assert np.array_equal(result.labels[0], split(meeting[3] > 0).labels)


@pytest.mark.parametrize("blank", [[0], [5], [12], [2, 3]])
def test_blank_frames_break_no_track(meeting, blank):
    truth = meeting.copy()
    truth[blank] = 0
    identities(truth, track(truth > 0).labels)


def test_a_long_blank_stretch_names_the_option_that_bridges_it(meeting):
    masks = meeting[[0] * 6] > 0
    masks[1:4] = False
    assert "'max_gap' to 3" in track(masks).notes[0]
    bridged = track(masks, max_gap=3)
    assert (len(bridged), bridged.notes) == (2, ())


def test_an_empty_movie_gives_empty_results():
    result = track(np.zeros((3, 20, 20), np.uint8))
    assert not result.labels.any()
    assert len(result) == len(result.table) == len(result.tracks) == 0


@pytest.mark.parametrize(
    ("masks", "keywords", "message"),
    [
        (np.zeros((9, 9)), {}, "time on axis 0"),
        ([], {}, "time on axis 0"),
        ("movie.tif", {}, "movie.tif"),
        (np.zeros((2, 9, 9)), {"min_frames": 0}, "min_frames"),
        (np.zeros((2, 9, 9)), {"interval": 0}, "interval"),
        (np.zeros((2, 9, 9)), {"channel": 1}, "channel"),
        (np.zeros((2, 9, 9)), {"threshold": "high"}, "threshold"),
        ([np.zeros((9, 9)), np.zeros((9, 8))], {}, r"index 1 has shape \(9, 8\)"),
        (np.zeros((2, 9, 9)), {"images": np.zeros((3, 9, 9))}, "2 frames.*3 frames"),
        (np.zeros((2, 9, 9)), {"images": np.zeros((2, 8, 9))}, "9 x 9.*9 x 8"),
        (np.zeros((2, 9, 9)), {"max_gap": -1}, "max_gap"),
        (np.zeros((2, 9, 9)), {"kind": "grey"}, "kind"),
        (np.zeros((2, 9, 9)), {"spacing": (1, 1, 1)}, "spacing"),
        (np.zeros((2, 3, 9, 9)), {"channel_axis": 0}, "channel_axis"),
        (np.zeros((2, 9, 9)), {"corrections": {2: (np.zeros((9, 9)),) * 2}}, "0 to 1"),
        (np.zeros((2, 9, 9)), {"corrections": {1: (np.zeros((8, 9)),) * 2}}, "shape"),
    ],
)
def test_bad_input_names_its_cause(masks, keywords, message):
    with pytest.raises(InputError, match=message):
        track(masks, **keywords)


def test_units_and_laziness_change_nothing():
    masks = simulate(Scenario(shape=(96, 96), frames=8), 1).labels > 0
    expected = track(masks).labels
    assert np.array_equal(track(da.from_array(masks, (1, -1, -1))).labels, expected)
    assert np.array_equal(track(masks, spacing=(2**-12, 2**-12)).labels, expected)


def test_it_can_be_cancelled(meeting):
    def cancel(task, done, total):
        if done == 2:
            raise Cancelled

    with listening(cancel), pytest.raises(Cancelled):
        track(meeting > 0)


def test_memory_holds_frames_and_not_the_movie(discs):
    frame = discs({1: (100, 100, 20), 2: (100, 132, 20)}, (400, 400)) > 0

    def peak(length):
        tracemalloc.start()
        track(np.broadcast_to(frame, (length, *frame.shape))).table  # noqa: B018
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(30) - peak(3) < 27 * frame.size / 4


@settings(max_examples=15)
@given(
    st.integers(0, 10_000), st.sampled_from([(40, 50), (1, 30, 30), (6, 20, 20)]), st.integers(0, 3)
)
def test_every_pixel_is_in_one_connected_cell_and_mothers_come_first(seed, shape, blur):
    noise = np.random.default_rng(seed).normal(size=(4, *shape))
    smooth = ndimage.gaussian_filter(noise, (0.7, *[blur] * len(shape)))
    masks = smooth > np.quantile(smooth, 0.85)
    result = track(masks)
    assert np.array_equal(result.labels > 0, masks)
    for t, frame in enumerate(result.labels):
        ids = result.table.query(f"frame == {t}")["id"].tolist()
        assert np.unique(frame[frame > 0]).tolist() == ids
        assert label(frame).max() == len(ids)
    rows = result.tracks.set_index("id")
    for daughter, mother in result.parents.items():
        assert rows["last_frame"][mother] < rows["first_frame"][daughter]
        assert list(result.parents.values()).count(mother) == 2


def test_crowded_movies_have_fewer_errors_than_their_frames_alone():
    """Pooled: a wrong cut lasts for many frames, so one movie's ratio is mostly luck."""

    def errors(frames, truth):
        scores = evaluate(np.concatenate(apart(frames)), np.concatenate(apart(truth))).table
        return scores["fp"].iloc[0] + scores["fn"].iloc[0]

    def apart(frames):
        return [frame + 1000 * t * (frame > 0) for t, frame in enumerate(frames)]

    tracked = alone = 0
    for truth in (simulate(Scenario(frames=25), seed) for seed in (50, 51, 52)):
        result = track(masks := truth.labels > 0)
        tracked += errors(result.labels, truth.labels)
        alone += errors((split(mask).labels for mask in masks), truth.labels)
        true = true_links(truth)
        found = links_by_truth(truth.labels, LabelledMovie(result.labels, result.parents))
        changes = sum(min(a[1], b[1]) > 0 and true.get(a) != b for a, b in found.items())
        assert changes < 0.02 * len(true)
    assert tracked < 0.6 * alone
