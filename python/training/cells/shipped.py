"""Train the two general models on the public sets and on simulation."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from demarcate.models.model import FORMAT, Description, Model
from demarcate.models.network import INPUTS, Kind, is_pretrained, weight_shapes
from demarcate.teaching.batches import TrainingBatch
from demarcate.teaching.trainer import schedule
from training.cells.curriculum import Curriculum
from training.cells.datasets import DATASETS
from training.cells.trainer import GeneralTrainer, distilled

_AVERAGING = 0.006
"""What is saved is a running mean of the weights, to which each step gives this share."""
_REPORT = 50


def untrained(kind: Kind, convnext: Path | None = None) -> Model:
    """He's start, with the ends of residual branches and the outputs near 0.

    `convnext` is timm's `convnext_tiny.fb_in22k`, from which the large one takes its encoder.
    """
    rng, weights = np.random.default_rng(0), {}
    pretrained = {
        _our_name(name): w for name, w in (load_file(convnext) if convnext else {}).items()
    }
    for name, shape in weight_shapes(kind, len(INPUTS)).items():
        quiet = name.endswith(("b.weight", "pixels.weight", "blocks.weight"))
        spread = np.sqrt((0.05 if quiet else 1.0) / np.prod(shape[1:])) * (len(shape) > 1)
        weights[name] = rng.normal(len(shape) == 1 and name.endswith(".weight"), spread, shape)
        if is_pretrained(kind, name) and name in pretrained:
            missing = np.subtract(shape, pretrained[name].shape)  # the inputs beyond RGB
            weights[name] = np.pad(pretrained[name], [(0, n) for n in missing])
    return Model.of(
        weights,
        Description(format=FORMAT, network=kind, inputs=INPUTS, refinement=0.4, doubtful_size=0.7),
    )


def _our_name(timm: str) -> str:
    first, *rest = timm.replace("mlp.", "").split(".")
    if first == "stem":
        return ".".join(["down.0", *rest])
    if first == "stages":
        return ".".join(["down" if rest[1] == "downsample" else "stages", rest[0], *rest[2:]])
    return timm


class _Batches(IterableDataset):
    def __init__(self, source: Callable[[int], Callable[[], TrainingBatch]]) -> None:
        self.source = source

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        worker = get_worker_info()
        draw = self.source(worker.id if worker else 0)
        while True:
            yield list(draw())


def trained(
    large: Model, small: Model, data: Path, steps: int, rate: float, workers: int = 0
) -> tuple[Model, Model]:
    """Both see the same crops, and the small one also learns from the large one's answers."""
    trainers = GeneralTrainer(large), GeneralTrainer(small)
    means = [{name: w.detach().clone() for name, w in t.parameters.items()} for t in trainers]
    batches = DataLoader(_Batches(partial(Curriculum, data, steps)), None, num_workers=workers)
    began = time.monotonic()
    for step, batch in zip(range(steps), batches, strict=False):
        teacher, losses = None, []
        for trainer, mean in zip(trainers, means, strict=True):
            lesson = batch if teacher is None else distilled(batch, teacher)
            loss, teacher = trainer.step(lesson, rate * schedule(step, steps))
            _average(mean, trainer.parameters, max(_AVERAGING, 1 / (step + 1)))
            losses.append(f"{loss:.3f}")
        if (step + 1) % _REPORT == 0:
            print(
                f"step {step + 1}, {(time.monotonic() - began) / 60:.0f} min:", *losses, flush=True
            )
    learned, models = f"{steps} steps on simulation and {', '.join(DATASETS)}", []
    for start, trainer, mean in zip((large, small), trainers, means, strict=True):
        trainer.parameters = mean
        lessons = {"learned_from": (*start.description.learned_from, learned)}
        models.append(Model.of(trainer.weights(), start.description.model_copy(update=lessons)))
    return models[0], models[1]


@torch.no_grad()
def _average(
    mean: Mapping[str, torch.Tensor], now: Mapping[str, torch.Tensor], share: float
) -> None:
    for name, values in mean.items():
        values.lerp_(now[name], share)
