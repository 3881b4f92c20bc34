"""Train a general model on the public sets and on simulation: one stage of the shipped one."""

import argparse
import time
from functools import partial
from pathlib import Path

import torch

from demarcate.models.model import Description, Model
from demarcate.teaching.trainer import Trainer, random_weights
from training.cells.curriculum import Curriculum
from training.cells.datasets import DATASETS
from training.cells.feeding import fed

_REPORT = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=Path, help="a model to go on from")
    parser.add_argument("--without", nargs="*", default=[], choices=DATASETS)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=1.2e-3)
    parser.add_argument("--workers", type=int, default=0, help="processes that draw batches")
    parser.add_argument("--showings", type=int, default=1, help="how often each batch is shown")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    start = Model.load(given.start) if given.start else Model(random_weights(0), Description())
    sets = ", ".join(name for name in DATASETS if name not in given.without)
    lines = (*start.description.learned_from, f"{given.steps} steps on simulation and {sets}")
    description = start.description.model_copy(update={"learned_from": lines})
    trainer, losses, began = Trainer(start.weights), [], time.monotonic()
    torch.backends.cudnn.benchmark = True
    source = partial(Curriculum, given.data, given.without, given.seed)
    batches = fed(source, given.workers, given.showings, trainer.device)
    for step, loss in enumerate(trainer.fit(partial(next, batches), given.steps, given.rate), 1):
        losses.append(loss)
        if step % _REPORT == 0 or step == given.steps:
            minutes = (time.monotonic() - began) / 60
            print(
                f"step {step}, {minutes:.1f} min: loss {torch.stack(losses).mean():.4f}", flush=True
            )
            losses.clear()
            Model.of(trainer.weights(), description).save(given.out)


if __name__ == "__main__":
    main()
