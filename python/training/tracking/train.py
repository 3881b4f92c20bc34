"""Rebuild the tracker's networks: `python -m training.tracking.train DATA OUT`."""

import argparse
from pathlib import Path

from training.tracking.cells import train_cells
from training.tracking.links import train_links

_NETWORKS = ("cells", "links")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cells/ and movies/")
    parser.add_argument("out", type=Path, help="the folder for the networks")
    parser.add_argument("--only", nargs="+", default=_NETWORKS, choices=_NETWORKS)
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    if "cells" in given.only:
        train_cells(given.data).save(given.out / "cells.json")
    if "links" in given.only:
        for name, scorer in zip(("links", "divisions"), train_links(given.data), strict=True):
            scorer.save(given.out / f"{name}.json")


if __name__ == "__main__":
    main()
