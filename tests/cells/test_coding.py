import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demarcate import InputError, split
from demarcate.inputs.background import BackgroundValues, find_background

DISC = np.hypot(*np.mgrid[-10:10, -10:10] + 0.5) < 6
DISCS = np.tile(DISC, (3, 4))


@given(st.lists(st.integers(1, 65535), min_size=2, max_size=2, unique=True))
def test_any_two_values_give_the_objects_of_the_plain_mask(values):
    coded = np.array(values, np.uint16)[DISCS.astype(int)]
    objects = split(coded)
    assert np.array_equal(objects.labels, split(DISCS).labels)
    assert str(values[0]) in objects.notes[0]


def test_blank_frames_take_the_coding_of_the_movie():
    frames = [np.full(DISCS.shape, 2), 2 - DISCS]
    assert not find_background(frames).apply(frames[0]).any()


def test_labels_and_classes_stay_as_they_are():
    sheet = np.arange(1, 13).reshape(3, 4).repeat(20, 0).repeat(20, 1)
    for mask in (sheet, sheet * DISCS, (1 + sheet % 2) * DISCS, sheet[:20, :40]):
        assert find_background([mask]) == BackgroundValues()


def test_stripes_of_two_values_are_ambiguous():
    with pytest.raises(InputError, match="values 1 and 2, and either"):
        split(np.tile(1 + np.arange(80) // 10 % 2, (80, 1)))
