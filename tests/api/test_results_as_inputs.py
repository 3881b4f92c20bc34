"""What one function returns, or a column of its table, goes into the next."""

import numpy as np
import pytest
from roifile import ImagejRoi

import demarcate
from demarcate.demo import demo_scene

SCENE = demo_scene()
MASK, GREY = SCENE.mask.pixels[0, 0, 0], SCENE.image.pixels[0, 0, 0]


def test_measuring_a_result_keeps_its_edits_and_takes_a_new_spacing():
    cells = demarcate.split(MASK, count=2).delete(1)
    again = demarcate.measure(cells, GREY, spacing=(2, 2))
    assert again.table["area"].tolist() == (4 * cells.table["area"]).tolist()
    assert again.ellipses.centres == pytest.approx(2 * cells.ellipses.centres, abs=10)
    assert again.undo().ids.tolist() == [1, *cells.ids]


def test_a_class_map_gives_regions():
    tissue = demarcate.classify(np.stack([GREY, GREY // 2, 255 - GREY], axis=-1), classes=2)
    regions = demarcate.measure(SCENE.truth, GREY, by_region=tissue).regions
    assert regions["count"].tolist() == [0, SCENE.truth.max()]
    assert regions["area"].tolist() == tissue.table["area"].tolist()


@pytest.mark.parametrize("depth", [(), (3,)])
def test_a_result_is_scored_within_a_roi(tmp_path, depth):
    ImagejRoi.frompoints([[0, 0], [300, 0], [300, 150], [0, 150]]).tofile(tmp_path / "area.roi")
    truth = np.broadcast_to(SCENE.truth, (*depth, *MASK.shape))
    scores = demarcate.evaluate(demarcate.measure(truth), truth, tmp_path / "area.roi").table
    assert scores[["true_count", "tp"]].iloc[0].tolist() == [SCENE.truth[:150, :300].max()] * 2


@pytest.mark.parametrize("kind", [list, np.array, lambda column: column])
def test_objects_and_tracks_are_deleted_by_a_column_of_ids(kind):
    cells, tracks = demarcate.split(MASK), demarcate.track([MASK, MASK])
    assert cells.delete(kind(cells.table["id"][2:])).ids.tolist() == [1, 2]
    assert tracks.delete(kind(tracks.tracks["id"][2:])).ids.tolist() == [1, 2, 1, 2]
    assert tracks.delete(kind(tracks.tracks["id"][1:]), frame=1).frame(1).max() == 1
    for result in (cells, tracks):
        assert result.delete(kind(result.table["id"][:0])).ids.tolist() == result.ids.tolist()
