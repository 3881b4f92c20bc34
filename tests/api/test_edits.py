"""Python's edits give new objects, which are saved and read back."""

import numpy as np
import pytest

import demarcate
from demarcate import InputError


@pytest.fixture
def cells(pair_mask):
    return demarcate.split(
        pair_mask, image=np.random.default_rng(0).normal(pair_mask), shape=True, use_image=False
    )


def test_each_edit_changes_only_its_objects_and_leaves_the_earlier_result(cells):
    before = cells.labels.copy()
    drawn = np.zeros(before.shape, bool)
    drawn[50:60, 5:25] = True
    assert np.array_equal(cells.add(drawn).labels, before + 4 * drawn)
    assert np.array_equal(cells.delete((44, 74)).labels, before * (before != 3))
    assert np.array_equal(cells.merge(1, 2).labels, np.where(before == 2, 1, before))
    halves = cells.split(3, seeds=[(38, 74), (50, 74)])
    assert {halves.labels[38, 74], halves.labels[50, 74]} == {3, 4}
    assert np.array_equal(halves.labels > 0, before > 0)
    assert halves.table["edited"].tolist() == [0, 0, 1, 1]
    assert np.array_equal(halves.undo().labels, before) and np.array_equal(cells.labels, before)


def test_edits_are_saved_and_read_back(cells, tmp_path):
    edited = cells.merge(1, 2).split(3, count=3)
    edited.save(tmp_path)
    again = demarcate.measure(tmp_path / "overlays/image.tif")
    assert np.array_equal(again.labels, edited.labels)
    assert again.table["mean_c1"].tolist() == pytest.approx(edited.table["mean_c1"])
    assert np.array_equal(again.undo().undo().labels, cells.labels)


def test_a_cell_is_added_to_an_empty_volume(tmp_path):
    drawn = np.zeros((4, 9, 9), bool)
    drawn[1:3, 2:6, 2:6] = True
    demarcate.split(0 * drawn).save(tmp_path)
    added = demarcate.measure(tmp_path / "overlays/image.tif").add(drawn)
    assert added.table[["id", "volume"]].to_numpy().tolist() == [[1, 32]]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda cells: cells.delete(9), "no object 9"),
        (lambda cells: cells.delete((0, 0)), "no object there"),
        (lambda cells: cells.delete((99, 0)), "outside"),
        (lambda cells: cells.merge(1), "needs two"),
        (lambda cells: cells.split(1, count=0), "count"),
        (lambda cells: cells.split(3, seeds=[(44, 74), (0, 0)]), "outside the object"),
        (lambda cells: cells.add(cells.labels == 1, to=2), "no free pixels"),
        (lambda cells: cells.add(np.ones((3, 3))), "shape"),
        (lambda cells: cells.undo(), "no correction"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(cells, edit, message):
    with pytest.raises(InputError, match=message):
        edit(cells)
