"""Object errors, tracking errors and label changes: `python -m benchmarks.tracking.accuracy`."""

import argparse

import numpy as np
import pandas as pd

import demarcate
from benchmarks import peers
from benchmarks.data import score
from benchmarks.tracking.scenes import SCENES
from benchmarks.tracking.scoring import challenge_errors, link_errors, linked
from training.tracking.lineages import LabelledMovie
from training.tracking.movies import simulate


def _watershed(mask: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    return peers.watershed(mask) if mask.ndim == 2 else peers.watershed_3d(mask, spacing)


def measure(truth: LabelledMovie) -> dict[str, float]:
    """Every method sees only the foreground."""
    masks, spacing = truth.labels > 0, truth.spacing
    tracks = demarcate.track(masks, spacing=spacing)
    ours = LabelledMovie(tracks.labels, tracks.parents, spacing)
    peer = linked((_watershed(mask, spacing) for mask in masks), spacing)
    alone = (demarcate.split(mask, spacing=spacing).labels for mask in masks)
    objects, links = score(truth.labels, ours.labels), link_errors(truth, ours)
    return {
        "objects": objects["objects"],
        "object errors": objects["errors"],
        "of split": score(truth.labels, alone)["errors"],
        "link errors": links.errors,
        "of Watershed": link_errors(truth, peer).errors,
        "AOGM": challenge_errors(truth, ours),
        "AOGM of Watershed": challenge_errors(truth, peer),
        "steps": links.steps,
        "label changes": links.changes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="tuning used 100 and above")
    first = parser.parse_args().seed
    movies = ((name, simulate(SCENES[name], seed)) for seed, name in enumerate(SCENES, first))
    table = pd.DataFrame({name: measure(movie) for name, movie in movies}).T
    table.loc["all"] = table.sum()
    ratios = {
        "objects / split": table["object errors"] / table["of split"],
        "links / Watershed": table["link errors"] / table["of Watershed"],
        "AOGM / Watershed": table["AOGM"] / table["AOGM of Watershed"],
        "label changes, %": 100 * table["label changes"] / table["steps"],
    }
    print(table.astype(int).to_string(), pd.DataFrame(ratios).round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
