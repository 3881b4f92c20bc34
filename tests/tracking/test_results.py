import pickle
from itertools import pairwise

import geff
import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure
from skimage.draw import polygon2mask

from demarcate import InputError, track
from demarcate.core.image import Calibration, Image


@pytest.fixture(scope="module")
def cells(family):
    return track(family, spacing=(0.5, 0.5), interval=10)


def test_steps_speeds_and_paths_are_calibrated(discs):
    corners = [(20, 20), (20, 23), (20, 26), None, (28, 26)]
    movie = [discs({1: (*at, 9)} if at else {}) for at in corners]
    result = track(movie, spacing=(0.5, 0.5), interval=10)
    assert result.table["step"].tolist() == pytest.approx([np.nan, 1.5, 1.5, 4], nan_ok=True)
    assert result.table["speed"].tolist() == pytest.approx([np.nan, 0.15, 0.15, 0.2], nan_ok=True)
    names = ["duration", "path_length", "displacement", "mean_speed", "straightness"]
    assert result.tracks.loc[0, names].tolist() == pytest.approx([40, 7, 5, 7 / 40, 5 / 7])


def test_only_a_cell_that_is_born_and_divides_has_a_cycle_time(cells):
    assert cells.tracks["cycle_time"].isna().all()
    times = cells.unlink(3, 7).set_parent(5, 3).tracks.set_index("id")["cycle_time"]
    assert times.dropna().to_dict() == {3: 30}


def test_short_tracks_are_dropped_from_every_result(family, tmp_path):
    result = track(family, min_frames=5)
    assert result.tracks["id"].tolist() == np.unique(result.labels)[1:].tolist() == [2, 3, 4]
    assert (len(result), result.parents) == (3, {})
    result.save(tmp_path)
    assert len(geff.read(tmp_path / "geff" / "movie.geff")[0]) == len(result.table) == 18


def test_tracks_are_pickled_and_keep_what_they_measured(family):
    image = family * 10.0
    result = track(family, images=image)
    image[:] = 0
    copy = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copy.labels, result.labels)
    assert set(copy.table["mean_c1"]) == {10, 20, 30, 40}


def test_plots_have_a_line_for_each_link(cells):
    paths = cells.plot(ax=Figure().subplots())
    assert len(paths.collections[0].get_segments()) == 20
    assert paths.yaxis_inverted()
    course = cells.plot("area", Figure().subplots())
    median = cells.table.groupby("frame")["area"].median()
    assert course.lines[0].get_xydata().tolist() == [[10 * t, a] for t, a in median.items()]
    assert cells._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Choose from"):
        cells.plot("colour")


def expected_links():
    steps = {1: range(4), 2: (0, 1, 2, 3, 4, 6, 7, 8), 3: range(4, 9), 4: range(4, 9)}
    links = {((c, a), (c, b)) for c, t in steps.items() for a, b in pairwise(t)}
    return links | {((1, 3), (3, 4)), ((1, 3), (4, 4))}


def test_trackmate_xml_is_read_by_pycellin_with_its_links_and_outlines(cells, tmp_path):
    import pycellin

    cells.save(tmp_path, "a & b")
    model = pycellin.load_TrackMate_XML(tmp_path / "trackmate" / "a & b.xml")
    links = set()
    for lineage in model.get_cell_lineages():
        names = {n: (spot["DEMARCATE_ID"], spot["FRAME"]) for n, spot in lineage.nodes(data=True)}
        links |= {(names[a], names[b]) for a, b in lineage.edges}
        for _, spot in lineage.nodes(data=True):
            corners = np.add(spot["ROI_coords"], (spot["cell_x"], spot["cell_y"])) / 0.5
            own = cells.labels[spot["FRAME"]] == spot["DEMARCATE_ID"]
            assert np.array_equal(polygon2mask(own.shape, corners[:, ::-1]), own)
            assert spot["POSITION_T"] == 10 * spot["FRAME"]
    assert links == expected_links()


def test_geff_is_read_by_its_reference_reader(family, tmp_path):
    calibration = Calibration(1, 0.5, 0.5, "µm", 10, "min")
    cells = track(Image(family[:, None, None], calibration=calibration))
    cells.save(tmp_path)
    graph, metadata = geff.read(tmp_path / "geff" / "movie.geff", structure_validation=True)
    nodes = pd.DataFrame.from_dict(dict(graph.nodes(data=True)), orient="index")
    names = nodes[["track_id", "t"]].apply(tuple, axis=1)
    assert {(names[a], names[b]) for a, b in graph.edges} == expected_links()
    assert nodes.loc[0, ["y", "x"]].tolist() == [15, 20]
    assert nodes["area"].tolist() == cells.table["area"].tolist()
    assert [axis.unit for axis in metadata.axes] == ["frame", "micrometer", "micrometer"]
    assert min(sure for *_, sure in graph.edges(data="confidence")) > 0.5


def test_times_and_speeds_follow_the_time_stamps_across_a_pause(tmp_path):
    times = np.array([0, 10, 20, 50, 60.0])
    y, x = np.mgrid[:40, :80]
    movie = np.uint8([np.hypot(y - 20, x - 20 - time / 5) < 9 for time in times])
    stamps = {"axes": "TYX", "Plane": {"DeltaT": times.tolist()}}
    tifffile.imwrite(tmp_path / "a.ome.tif", movie, metadata=stamps)
    track(tmp_path / "a.ome.tif").save(tmp_path)
    for path in ("a.ome.tif", "overlays/movie.tif"):
        cells = track(tmp_path / path)
        assert cells.table["time"].tolist() == pytest.approx(times)
        assert cells.table["speed"][1:].tolist() == pytest.approx([0.2] * 4)
        assert cells.tracks.loc[0, ["duration", "mean_speed"]].tolist() == pytest.approx([60, 0.2])
    assert track(tmp_path / "a.ome.tif", interval=2).tracks["duration"].tolist() == [8]
