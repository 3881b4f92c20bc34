"""Rebuild the shipped networks: `python -m training DATA OUT`."""

import argparse
from pathlib import Path

from demarcate.models.model import FAST, SHIPPED, Model
from training import foci
from training.cells import calibration, shipped
from training.counting.train import rebuild as counting_networks
from training.tracking.train import rebuild as tracking_networks

_PARTS = ("cells", "calibration", "counting", "tracking", "foci")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cells/, unseen/ and movies/")
    parser.add_argument("out", type=Path, help="gets the folders and files of python/demarcate")
    parser.add_argument("--only", nargs="+", default=_PARTS, choices=_PARTS)
    parser.add_argument(
        "--convnext", type=Path, help="start the cell models anew, and not from the shipped ones"
    )
    parser.add_argument("--steps", type=int, default=3600, help="of the cell models")
    parser.add_argument("--rate", type=float, default=1.5e-4)
    parser.add_argument("--workers", type=int, default=0, help="processes that draw crops")
    given = parser.parse_args()

    def folder(name: str) -> Path:
        (path := Path(given.out, name)).mkdir(parents=True, exist_ok=True)
        return path

    models = Model.load(SHIPPED), Model.load(FAST)
    if given.convnext:
        models = shipped.untrained("large", given.convnext), shipped.untrained("small")
    if "cells" in given.only:
        cells = given.data / "cells"
        models = shipped.trained(*models, cells, given.steps, given.rate, given.workers)
    if {"cells", "calibration"} & {*given.only}:
        for model, path in zip(models, (SHIPPED, FAST), strict=True):
            fitted = (
                calibration.calibrated(model, given.data) if "calibration" in given.only else model
            )
            fitted.save(folder("models") / path.name)
    if "counting" in given.only:
        counting_networks(given.data / "cells", folder("splitting/counting/models"))
    if "tracking" in given.only:
        tracking_networks(given.data, folder("tracking/models"))
    if "foci" in given.only:
        foci.rebuild(given.data / "cells", folder("measuring"))


if __name__ == "__main__":
    main()
