"""Rebuild the tracker's networks."""

from pathlib import Path

from training.tracking.cells import train_cells
from training.tracking.links import train_links


def rebuild(data: Path, out: Path) -> None:
    """`data` holds cells/ and movies/."""
    train_cells(data).save(out / "cells.json")
    for name, scorer in zip(("links", "divisions"), train_links(data), strict=True):
        scorer.save(out / f"{name}.json")
