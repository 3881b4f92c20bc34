"""Train the network that chooses between two hypotheses of a frame's cells.

It learns from the ambiguities that arise in simulated movies. In the first round a noisy oracle
resolves them; later the network does, so that it also learns to recover from its own mistakes.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.objects.frames import FrameStore
from demarcate.splitting.command import SplitJob
from demarcate.splitting.options import SplitOptions
from demarcate.tracking.comparing import label_sizes
from demarcate.tracking.following import by_network, follow
from demarcate.tracking.hypotheses import Hypotheses
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.scorer import Features, Scorer
from training.counting.simulate import one_of
from training.tracking.movies import Scenario, simulate
from training.tracking.outlines import nuclei
from training.tracking.scorer import ScorerLearner

ROUNDS = (range(1000, 1020), range(1020, 1060), range(1060, 1140))
"""The seeds of each round's movies."""

_HIDDEN = (48, 24)
_STEPS, _BATCH, _RATE, _DECAY = 20_000, 256, 3e-3, 0.1


class Ambiguities(NamedTuple):
    """A frame's ambiguous cells."""

    features: Features
    targets: np.ndarray
    """From 0 to 1, rising with the overlap with a true cell."""


def random_scene(data: Path, rng: np.random.Generator) -> Scenario:
    """Any size, pace and density; real outlines come from images that no benchmark uses."""
    volume = rng.random() < 0.15
    radius = rng.uniform(6, 9) if volume else np.exp(rng.uniform(np.log(5), np.log(16)))
    side = int(radius * (11 if volume else 22))
    sets = [None, "bbbc050"] if volume else [None, None, "bbbc039", "bbbc039", "fluorescence"]
    name, quarter = sets[rng.integers(len(sets))], int(rng.integers(1, 4))
    return Scenario(
        shape=(int(3.5 * radius), side, side) if volume else (side, side),
        spacing=(2.0, 1.0, 1.0) if volume else (1.0, 1.0),
        frames=int(rng.integers(12, 32)),
        radius=radius,
        outlines=nuclei(data, name, quarter) if name else (),
        aspect=rng.uniform(1.3, 3),
        wobble=one_of(rng, 0, rng.uniform(0, 0.12)),
        cover=rng.uniform(0.1, 0.35) * (0.5 if volume else 1),
        size_spread=rng.uniform(0.05, 0.28),
        speed=np.exp(rng.uniform(np.log(0.06), np.log(0.5))),
        step_spread=one_of(rng, 0, rng.uniform(0.3, 0.9)),
        micronuclei=one_of(rng, 0, 0, 0.08),
        persistence=rng.uniform(0, 0.9),
        drift=rng.uniform(0, 0.2),
        overlap=one_of(rng, 0.1, 0.3, 0.5, 0.5),
        division=rng.uniform(0, 0.025),
        parting=rng.uniform(0.4, 1.3),
        daughter_size=rng.uniform(0.45, 0.75),
        death=rng.uniform(0, 0.006),
        dropout=rng.uniform(0, 0.01),
    )


def ambiguities(data: Path, seed: int, network: Scorer | None) -> list[Ambiguities]:
    """Those of one movie, as `network` follows its cells."""
    rng = np.random.default_rng(seed)
    truth = simulate(random_scene(data, rng), seed)
    splitting = one_of(rng, 0, rng.uniform(-0.3, 1))
    store, frames, examples = FrameStore(), [], []
    for t, labels in enumerate(truth.labels):
        mask = as_image(labels > 0, spacing=truth.spacing, colours=False)
        job = SplitJob(Request(mask), SplitOptions(splitting=splitting))
        objects = job.partition(job.fields[0])[0]
        store[t] = objects.labels
        frames.append(Pieces.of(objects, truth.spacing))

    def classify(hypotheses: Hypotheses) -> np.ndarray:
        true = truth.labels[hypotheses.frame.t][hypotheses.frame.field.grid]
        overlap = hypotheses.partners_in(true, label_sizes(true, true.max() + 1)).overlap
        merit = ((overlap[hypotheses.ambiguous] - 0.4) / 0.4).clip(0, 1)
        examples.append(Ambiguities(hypotheses.features(), merit))
        return (
            by_network(hypotheses, network) if network else merit + rng.normal(0, 0.3, len(merit))
        )

    follow(store, frames, truth.spacing, estimate_motion([f.found for f in frames]), classify)
    return examples


def fit_cells(examples: list[Ambiguities]) -> Scorer:
    rng = np.random.default_rng(0)
    training = ScorerLearner([features for features, _ in examples], _HIDDEN, rng)
    inputs = np.concatenate([training.inputs(features) for features, _ in examples])
    targets = np.concatenate([targets for _, targets in examples])
    for step in range(1, _STEPS + 1):
        rows = rng.integers(len(inputs), size=_BATCH)
        errors = expit(training.learner(inputs[rows])) - targets[rows]
        rate = _RATE * min(step / 100, 1 - step / _STEPS + 0.01)
        training.learner.update(errors / _BATCH, rate, _DECAY)
    return training.scorer()


def train_cells(data: Path) -> Scorer:
    examples = [one for seed in ROUNDS[0] for one in ambiguities(data, seed, None)]
    for seeds in ROUNDS[1:]:
        network = fit_cells(examples)
        examples += [one for seed in seeds for one in ambiguities(data, seed, network)]
    return fit_cells(examples)
