from itertools import count

import numpy as np
import pandas as pd
import pytest

from demarcate.catalogue import commands
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois
from demarcate.run.writer import write_results
from tests.support import write_in_chunks


@pytest.fixture(scope="session")
def run_both(tmp_path_factory):
    """Run a command whole and in chunks. Returns both folders and both summaries."""
    root, numbers = tmp_path_factory.mktemp("runs"), count()

    def run(name, request, chunk_size, **values):
        command, folder = commands()[name], root / str(next(numbers))
        options = command.options.parse(values)
        whole = write_results(command.run(request, options), folder / "whole", "a").summary
        chunked = write_in_chunks(name, request, options, folder / "chunked", chunk_size)
        assert sorted(path.name for path in folder.iterdir()) == ["chunked", "whole"]
        return folder / "whole", folder / "chunked", whole, chunked

    return run


@pytest.fixture(scope="session")
def same_objects(run_both):
    """Check that every result of a chunked run is that of a whole one. Returns the table."""

    def check(name, request, chunk_size, **values):
        whole, chunked, expected, summary = run_both(name, request, chunk_size, **values)
        for kind in {"labels", "cut-masks"} & {path.name for path in whole.iterdir()}:
            ours, theirs = chunked / kind / "a.ome.zarr", whole / kind / "a.tif"
            np.testing.assert_array_equal(read_image(ours).pixels, read_image(theirs).pixels)
        assert (chunked / "tables/a.csv").read_text() == (whole / "tables/a.csv").read_text()
        assert (chunked / "rois/a.zip").read_bytes() == (whole / "rois/a.zip").read_bytes()
        if values.get("ellipses"):
            _same_shapes(chunked / "ellipses/a.zip", whole / "ellipses/a.zip")
        assert summary.notes == expected.notes
        assert (summary.rows, summary.doubtful) == (expected.rows, expected.doubtful)
        return pd.read_csv(chunked / "tables/a.csv")

    return check


def _same_shapes(path, other):
    for ours, theirs in zip(read_rois(path), read_rois(other), strict=True):
        assert (ours.name, ours.position, ours.z_position) == (
            theirs.name,
            theirs.position,
            theirs.z_position,
        )
        np.testing.assert_allclose(ours.coordinates(), theirs.coordinates(), atol=1e-3)


@pytest.fixture(scope="session")
def balls():
    """Make a label image of `count` overlapping discs or balls, some cut by the border."""

    def make(shape, count, seed, radii=(4, 9)):
        rng = np.random.default_rng(seed)
        labels, grid = np.zeros(shape, np.uint16), np.indices(shape).T
        for label in range(1, count + 1):
            offsets = grid - rng.uniform(0, shape)
            labels[(np.linalg.norm(offsets, axis=-1) < rng.uniform(*radii)).T] = label
        return labels

    return make
