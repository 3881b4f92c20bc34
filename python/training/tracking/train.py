"""Rebuild the tracker's networks."""

from pathlib import Path

from training.tracking.links import train_links
from training.tracking.scorer import save_scorer


def rebuild(data: Path, out: Path) -> None:
    """`data` holds movies/."""
    for name, scorer in zip(("links", "divisions"), train_links(data), strict=True):
        save_scorer(scorer, out / f"{name}.json")
