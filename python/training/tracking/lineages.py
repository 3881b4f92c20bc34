"""Movies with true lineages, and the F1 of links and of divisions on given objects."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile

from demarcate.geometry.overlaps import Overlaps

_FILES = {"epidermis": "area1", "ecoli_pad": "stage10", "mcf10dcis": "sheet_ellipses"}

Node = tuple[int, int]
"""A frame, and a true label."""


class LabelledMovie(NamedTuple):
    """Labels with time on axis 0, the mother of each label that has one, and perhaps an image."""

    labels: np.ndarray
    parents: dict[int, int]
    spacing: tuple[float, ...] = (1.0, 1.0)
    images: np.ndarray | None = None


def real_movie(data: Path, name: str, file: str | None = None) -> LabelledMovie:
    """One of the sets in `data`/movies."""
    folder, file = data / "movies" / name, file or _FILES[name]
    rows = pd.read_csv(folder / "parents.csv").query("movie == @file")
    labels = tifffile.imread(folder / "labels" / f"{file}.tif")
    return LabelledMovie(labels, dict(zip(rows["id"], rows["parent"], strict=True)))


def true_links(movie: LabelledMovie) -> dict[Node, Node]:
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


def best_overlaps(ours: np.ndarray, theirs: np.ndarray, least: float = 0) -> dict[int, int]:
    """For each label, the one it overlaps most, above an intersection over union of `least`."""
    pairs = Overlaps.of(ours, theirs)
    a, b, order = pairs.true_ids[pairs.true], pairs.found_ids[pairs.found], np.argsort(pairs.shared)
    order = order[pairs.iou[order] > least]
    return dict(zip(a[order].tolist(), b[order].tolist(), strict=True))


def links_by_truth(truth: np.ndarray, result: LabelledMovie) -> dict[Node, Node]:
    """A result's links, with each object named by the true one that it matches, if any."""
    names = [best_overlaps(a, b, 0.5) for a, b in zip(result.labels, truth, strict=True)]
    return {
        (t, names[t].get(a, -a)): (s, names[s].get(b, -b))
        for (t, a), (s, b) in true_links(result).items()
    }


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
