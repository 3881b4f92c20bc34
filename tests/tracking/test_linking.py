from itertools import product

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from demarcate import track
from demarcate.tracking.graph import Graph, propagate
from training.tracking.lineages import real_movie


def links_of(labels, parents):
    """{object: the one before it}, and the divisions. An object is its frame and first pixel."""
    links, last, daughters = {}, {}, {}
    for t, frame in enumerate(labels):
        ids, pixels = np.unique(frame, return_index=True)
        here = {cell: (t, pixel) for cell, pixel in zip(ids[1:], pixels[1:], strict=True)}
        for cell, name in here.items():
            if earlier := last.get(cell) or last.get(parents.get(cell)):
                links[name] = earlier
                daughters.setdefault(earlier, []).append(name)
        last |= here
    divisions = {(mother, *sorted(both)) for mother, both in daughters.items() if len(both) > 1}
    return set(links.items()), divisions


@pytest.mark.parametrize(
    ("name", "file", "stride", "least"),
    [
        ("epidermis", "area1", 1, (0.97, 0.82)),
        ("ecoli_pad", "stage10", 1, (0.98, 0.88)),
        ("mcf10dcis", "sheet_ellipses", 4, (0.995, 0.85)),
    ],
)
def test_real_lineages_from_shuffled_labels(shared, name, file, stride, least):
    labels, parents, *_ = real_movie(shared / "data", name, file)
    labels, rng = labels[::stride], np.random.default_rng(0)
    result = track([np.append(0, 1 + rng.permutation(labels.max()))[frame] for frame in labels])
    assert len(result.table) == sum(len(np.unique(frame)) - 1 for frame in labels)
    true, found = links_of(labels, parents), links_of(result.labels, result.parents)
    for a, b, bar in zip(true, found, least, strict=True):
        assert 2 * len(a & b) / (len(a) + len(b)) >= bar


def test_a_mother_in_a_parted_mask_is_not_cut_before_she_divides(shared):
    labels = real_movie(shared / "data", "epidermis").labels[:5]
    true = sum(len(np.unique(frame)) - 1 for frame in labels)
    assert len(track(labels > 0).table) == pytest.approx(true, rel=0.005)


def test_labels_are_kept_unless_they_are_to_be_split(discs):
    pair = discs({1: (35, 30, 10), 2: (35, 47, 10)}) > 0
    scattered = discs({1: (20, 100, 10), 2: (50, 100, 10)}) > 0
    movie = [2_000_000_000 * pair + 7 * scattered] * 3
    assert np.array_equal(track(movie).labels[1], 2 * pair + scattered)
    assert len(track(movie, split_labels=True)) == 4
    assert len(track([pair] * 3, kind="labels")) == 1


def test_a_mask_of_two_classes_is_no_label_image(discs):
    cells = discs({i + 1: (18 + 34 * (i % 2), 20 + 40 * (i // 2), 9) for i in range(6)})
    assert len(track([np.where(cells > 0, cells % 2 + 1, 0)] * 3)) == 6


def test_brightness_tells_like_cells_apart(discs):
    rng = np.random.default_rng(1)
    homes = 16 + 22 * np.argwhere(np.ones((6, 6)))
    places = homes + rng.uniform(-1, 1, (10, *homes.shape)).cumsum(axis=0) * 8
    labels = np.stack(
        [discs({i: (*p, 4) for i, p in enumerate(frame, 1)}, (142, 142)) for frame in places]
    )
    image, true = np.append(0, rng.uniform(50, 250, 36))[labels], links_of(labels, {})[0]
    blind, seeing = (
        links_of(r.labels, r.parents)[0] for r in (track(labels), track(labels, images=image))
    )
    assert len(true - seeing) < 0.6 * len(true - blind)


def test_anaphase_beside_a_micronucleus_is_a_division(shared):
    result = track(tifffile.imread(shared / "data/movies/mitocheck.tif")[:18])
    daughters = result.labels[8, [94, 107], [118, 117]]
    assert [result.parents.get(cell) for cell in daughters] == [result.labels[7, 106, 117]] * 2


def test_a_toss_up_has_a_low_confidence_and_a_plain_link_a_high_one(discs):
    before = {1: (25, 40, 6), 2: (45, 40, 6), 3: (35, 100, 6)}
    after = {1: (35, 30, 6), 2: (35, 50, 6), 3: (35, 100, 6)}
    result = track([discs(before), discs(after)])
    confidence = result.table.query("frame == 1").set_index("x")["link_confidence"]
    assert confidence[100.5] > 0.9
    assert not (confidence.drop(100.5) > 0.6).any()
    assert result.table.query("frame == 0")["link_confidence"].isna().all()


@given(st.lists(st.floats(-6, 6), min_size=5, max_size=5))
def test_beliefs_are_exact_where_the_graph_has_no_loop(scores):
    graph = Graph(np.array([0, 0, 1, 1]), np.array([2, 3, 3, 4]), np.array([[0], [1]]))
    uses = [{0, 2}, {0, 3}, {1, 3}, {1, 4}, {0, 2, 3}]
    worlds = np.array(
        [
            world
            for world in product((0, 1), repeat=5)
            if len(used := [n for k in np.flatnonzero(world) for n in uses[k]]) == len(set(used))
        ]
    )
    beliefs = propagate(graph, np.array(scores[:4]), np.array(scores[4:]))
    exact = np.average(worlds, axis=0, weights=np.exp(worlds @ scores))
    assert np.append(beliefs.steps, beliefs.divisions) == pytest.approx(exact, abs=1e-6)
