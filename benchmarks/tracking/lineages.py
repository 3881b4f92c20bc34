"""The real movies with true lineages, and F1 of links and of divisions on given objects."""

from collections import defaultdict

import numpy as np
import pandas as pd
import tifffile

from benchmarks.data import SHARED
from benchmarks.tracking.cultures import Clip

MOVIES = SHARED / "data" / "movies"
_FILES = {"epidermis": "area1", "ecoli_pad": "stage10", "mcf10dcis": "sheet_ellipses"}

Node = tuple[int, int]
"""A frame, and a true label."""


def real_movie(name: str, file: str | None = None) -> Clip:
    file = file or _FILES[name]
    rows = pd.read_csv(MOVIES / name / "parents.csv").query("movie == @file")
    labels = tifffile.imread(MOVIES / name / "labels" / f"{file}.tif")
    return Clip(labels, dict(zip(rows["id"], rows["parent"], strict=True)), (1.0, 1.0))


def true_links(movie: Clip) -> dict[Node, Node]:
    """For each object, the last appearance of the cell or else of its nearest ancestor."""
    links = {}
    last: dict[int, int] = {}
    for t, frame in enumerate(movie.labels):
        cells = np.unique(frame[frame > 0]).tolist()
        for cell in cells:
            earlier = cell
            while earlier and earlier not in last:
                earlier = movie.parents.get(earlier, 0)
            if earlier:
                links[t, cell] = (last[earlier], earlier)
        last |= dict.fromkeys(cells, t)
    return links


def _divisions(links: dict[Node, Node]) -> dict[frozenset[Node], Node]:
    children = defaultdict(set)
    for later, earlier in links.items():
        children[earlier].add(later)
    return {frozenset(both): mother for mother, both in children.items() if len(both) > 1}


def f1_scores(true: dict[Node, Node], found: dict[Node, Node], since: int = 0) -> tuple[float, ...]:
    """Of the links, and of the divisions, that begin in frame `since` or later."""
    scores = []
    for pair in ((true, found), (_divisions(true), _divisions(found))):
        a, b = ({item for item in side.items() if item[1][0] >= since} for side in pair)
        scores.append(2 * len(a & b) / max(len(a) + len(b), 1))
    return tuple(scores)
