import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demarcate import InputError, track
from demarcate.catalogue import TRACK
from demarcate.core.image import Image
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_object, roi_properties
from demarcate.io.read import read_image
from demarcate.tracking.options import TrackOptions
from tests.support import overlaid_labels, saved


@pytest.fixture(scope="module")
def cells(family):
    return track(family)


def spans(result):
    rows = result.tracks[["id", "parent", "first_frame", "last_frame"]].to_numpy().tolist()
    return {cell: tuple(rest) for cell, *rest in rows}


def test_each_edit_does_what_it_says_and_is_undone(cells):
    whole = {1: (0, 0, 3), 2: (0, 0, 8), 3: (1, 4, 8), 4: (1, 4, 8)}
    cut = cells.unlink(2, frame=6)
    assert spans(cut) == whole | {2: (0, 0, 4), 5: (0, 6, 8)}
    assert spans(cut.link(2, 5)) == spans(cut.undo()) == spans(cells) == whole
    single = cells.unlink(4)
    assert spans(single) == {1: (0, 0, 8), 2: whole[2], 4: (0, 4, 8)}
    assert spans(single.set_parent(4, 1)) == {1: whole[1], 2: whole[2], 4: whole[4], 5: whole[3]}
    deleted = cells.delete(1)
    assert not deleted.labels[cells.labels == 1].any()
    assert deleted.parents == {}


def test_two_links_mend_a_swap(cells):
    swapped = cells.link(3, 4, frame=7)
    swapped = swapped.link(4, 5)
    assert np.array_equal(swapped.labels[7:] == 3, cells.labels[7:] == 4)
    assert np.array_equal(swapped.labels[7:] == 4, cells.labels[7:] == 3)
    assert swapped.table.query("frame == 7 and id > 2")["link_confidence"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda cells: cells.link(1, 9), "no track 9"),
        (lambda cells: cells.link(3, 1), "not seen before"),
        (lambda cells: cells.unlink(2, 5), "not in frame 5"),
        (lambda cells: cells.unlink(1), "no link"),
        (lambda cells: cells.set_parent(2, 1, 4), "two daughters"),
        (lambda cells: cells.undo(), "no correction"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(cells, edit, message):
    with pytest.raises(InputError, match=message):
        edit(cells)


def test_edits_survive_saving_and_tracking_again(cells, family, tmp_path):
    edited = cells.unlink(4).unlink(2, 6).delete(2)
    edited.save(tmp_path)
    file = tmp_path / "edits" / "movie.json"
    for edits in (edited.edits, file):
        again = track(family > 0, edits=edits)
        assert np.array_equal(again.labels, edited.labels)
        assert len(again.undo()) == len(edited) + 1
    assert "2 edit(s)" in track(family * (family != 2), edits=file).notes[0]
    file.write_text(file.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(InputError, match="newer"):
        track(family, edits=file)


ACTIONS = st.tuples(
    st.sampled_from(["link", "unlink", "parent", "delete-track"]),
    st.integers(1, 6),
    st.integers(1, 6),
    st.none() | st.integers(0, 8),
)


def tracked(image):
    return saved("track", Request(image))


def drawn(image):
    stated = map(roi_properties, filter(is_object, image.overlay))
    parents = {int(cell["id"]): int(cell["parent"]) for cell in stated if cell["parent"] != "0"}
    return overlaid_labels(image).squeeze().tolist(), parents


@pytest.fixture(scope="module")
def overlays(family):
    return {
        "frame": tracked(Image(family[:, None, None])),
        "slice": tracked(Image(family[None, :, None])),
    }


@given(st.lists(ACTIONS, min_size=3, max_size=8), st.sampled_from(["frame", "slice"]))
def test_python_and_the_overlay_agree_on_any_edits(cells, overlays, actions, axis):
    image = overlays[axis]
    for action, a, b, frame in actions:
        with suppress(InputError):
            cells = {
                "link": lambda c=cells, a=a, b=b, t=frame: c.link(a, b, t),
                "parent": lambda c=cells, a=a, b=b, t=frame: c.set_parent(b, a, t),
                "unlink": lambda c=cells, b=b, t=frame: c.unlink(b, t),
                "delete-track": lambda c=cells, b=b: c.delete(b),
            }[action]()
        objects = f"{a},{b}" if action in ("link", "parent") else str(b)
        place = {axis: None if frame is None else frame + 1}
        with suppress(InputError):
            image = saved("correct", Request(image), action=action, objects=objects, **place)
    expected = cells.labels.tolist(), cells.parents
    assert drawn(image) == drawn(tracked(image)) == expected
    assert spans(pickle.loads(pickle.dumps(cells))) == spans(cells)
    rows = cells.tracks.set_index("id")
    assert all(rows["last_frame"][m] < rows["first_frame"][d] for d, m in cells.parents.items())
    assert {int(roi_properties(roi).get("track", 0)) for roi in image.overlay} <= {0, *rows.index}
    for _ in cells.edits:
        image = saved("correct", Request(image), action="undo")
    assert drawn(image) == drawn(overlays[axis])


def test_corrections_of_the_first_release_are_still_honoured(shared):
    image = read_image(shared / "data" / "stored" / "f96e2a3" / "corrected-track.tif")
    table = TRACK.run(Request(image), TrackOptions()).table()
    assert table.groupby("frame").size().tolist() == [2, 2, 2]
