"""Link given labels, beside two peers: `python -m benchmarks.tracking.linking`.

The labels are the true ones, numbered anew and at random in every frame.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from skimage.measure import regionprops_table

import demarcate
from benchmarks.data import DATA, score
from training.tracking.cultures import KINDS, simulate_culture
from training.tracking.lineages import (
    LabelledMovie,
    Node,
    best_overlaps,
    f1_scores,
    links_by_truth,
    real_movie,
    true_links,
)

Linker = Callable[[np.ndarray], Callable[[], dict[Node, Node]]]
"""It does its work, and returns a function that lists the links by the labels it was given."""


def ours(labels: np.ndarray, **keywords: Any) -> Callable[[], dict[Node, Node]]:
    tracks = demarcate.track(labels, **keywords)
    return lambda: links_by_truth(labels, LabelledMovie(tracks.labels, tracks.parents))


def by_laptrack(labels: np.ndarray) -> Callable[[], dict[Node, Node]]:
    """On centroids, with all three cut-offs at the typical diameter and a half."""
    from laptrack import LapTrack

    tables = [regionprops_table(f, properties=("label", "centroid", "area")) for f in labels]
    cutoff = 1.5**2 * 4 / np.pi * float(np.median(np.concatenate([t["area"] for t in tables])))
    tracker = LapTrack.model_validate(
        dict.fromkeys(("cutoff", "gap_closing_cutoff", "splitting_cutoff"), cutoff)
    )
    graph = tracker.predict([np.column_stack([t["centroid-0"], t["centroid-1"]]) for t in tables])
    named = ([(t, int(tables[t]["label"][i])) for t, i in sorted(edge)] for edge in graph.edges)
    return lambda: {later: earlier for earlier, later in named}


def by_overlap(labels: np.ndarray) -> Callable[[], dict[Node, Node]]:
    """Each object comes from the one in the frame before that it overlaps most."""
    links: dict[Node, Node] = {}
    for t in range(1, len(labels)):
        links |= {(t, a): (t - 1, b) for a, b in best_overlaps(labels[t], labels[t - 1]).items()}
    return lambda: links


def measure(movie: LabelledMovie, linker: Linker) -> dict[str, float]:
    rng = np.random.default_rng(0)
    numbers = [np.append(0, 1 + rng.permutation(movie.labels.max())) for _ in movie.labels]
    shuffled = np.stack(
        [n[f].astype(np.uint16) for n, f in zip(numbers, movie.labels, strict=True)]
    )
    start = time.process_time()
    listed = linker(shuffled)
    seconds = time.process_time() - start
    back = [np.argsort(n) for n in numbers]
    found = {(t, back[t][a]): (s, back[s][b]) for (t, a), (s, b) in listed().items()}
    true = true_links(movie)
    figures = (*f1_scores(true, found), *f1_scores(true, found, len(shuffled) // 2), seconds)
    names = ("links", "divisions", "links, 2nd half", "divisions, 2nd half", "CPU s")
    return dict(zip(names, figures, strict=True))


def movies() -> Iterator[tuple[str, LabelledMovie]]:
    yield from ((name, real_movie(DATA, name)) for name in ("epidermis", "ecoli_pad"))
    sheet = real_movie(DATA, "mcf10dcis")
    yield "mcf10dcis, every fourth", sheet._replace(labels=sheet.labels[::4])
    yield "mcf10dcis", sheet


def unseen_cultures() -> pd.DataFrame:
    """Mean link F1 on simulated movies that the networks were not trained on."""
    rows = []
    for seed, movie in ((seed, simulate_culture(seed)) for seed in range(64)):
        if not (true := true_links(movie)):
            continue
        found = (
            ours(movie.labels, spacing=movie.spacing, kind="labels")(),
            by_overlap(movie.labels)(),
        )
        rows.append((KINDS[seed % len(KINDS)], *(f1_scores(true, links)[0] for links in found)))
    return pd.DataFrame(rows, columns=["kind", "Demarcate", "Overlap"]).groupby("kind").mean()


def doubts(movie: LabelledMovie) -> dict[str, int]:
    """Of the links in the second half: how many are doubtful, how many wrong, and how many both."""
    tracks, true = demarcate.track(movie.labels), true_links(movie)
    found = links_by_truth(movie.labels, LabelledMovie(tracks.labels, tracks.parents))
    names = [best_overlaps(a, b) for a, b in zip(tracks.labels, movie.labels, strict=True)]
    late = {node for node, (t, _) in found.items() if t >= len(names) // 2}
    doubtful = {(t, names[t][cell]) for t, cell in tracks.doubtful[["frame", "id"]].to_numpy()}
    wrong = {node for node in late if found[node] != true.get(node)}
    groups = {"links": late, "doubtful": doubtful & late, "wrong": wrong, "both": wrong & doubtful}
    return {name: len(group) for name, group in groups.items()}


def raw_crop() -> float:
    """Link F1 from raw pixels. A link counts only if both of its objects are found."""
    crop = real_movie(DATA, "mcf10dcis", "crop_every5")
    tracks = demarcate.track(
        tifffile.imread(DATA / "movies" / "mcf10dcis" / "images" / "crop_every5.tif")
    )
    found = links_by_truth(crop.labels, LabelledMovie(tracks.labels, tracks.parents))
    return f1_scores(true_links(crop), found)[0]


def main() -> None:
    linkers = {"Demarcate": ours, "laptrack": by_laptrack, "Largest overlap": by_overlap}
    for linker in linkers.values():
        linker(simulate_culture(0).labels)
    rows = {(n, who): measure(m, linker) for n, m in movies() for who, linker in linkers.items()}
    print(pd.DataFrame(rows).T.round(3).to_string(), unseen_cultures().round(3), sep="\n\n")

    print(pd.DataFrame({name: doubts(movie) for name, movie in movies()}).T)
    sheet = real_movie(DATA, "epidermis").labels
    print(
        "Epidermis as a mask, object F1:", score(sheet, demarcate.track(sheet > 0).labels)["f1_50"]
    )
    print(f"Raw crop of mcf10dcis, link F1: {raw_crop():.3f}")


if __name__ == "__main__":
    main()
