"""Train the linker's two networks: on simulated cultures, and then on those mixed with real movies.

The loss is the likelihood of the true lineage, whose gradient with respect to a score is the
believed probability less the truth. Each round's features come from the networks' own last round.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.tracking.detections import detect, numbered
from demarcate.tracking.dynamics import Dynamics
from demarcate.tracking.features import Describer, NamedFeatures
from demarcate.tracking.graph import Beliefs, Graph, Nodes, propagate
from demarcate.tracking.linking import ROUNDS, Scorer, candidates, nearest_neighbours
from training.tracking.cultures import simulate_culture
from training.tracking.lineages import LabelledMovie, Node, real_movie, true_links
from training.tracking.scorer import ScorerLearner

SEEDS = range(1000, 2680)
STRIDES = {"epidermis": (1, 1, 1, 2), "ecoli_pad": (1, 1, 1, 2, 2, 3), "mcf10dcis": (2, 4, 7)}
"""The real movies, each with the frame steps at which its first half is shown."""

_HIDDEN = (40, 20)
_FIRST_BATCHES, _LAST_BATCHES = 48, 24
_FIRST_MOVIES, _LAST_MOVIES = 70, 35
"""The simulated movies in each batch of the two stages."""
_CLIPS = 3
"""Of each real movie in a batch."""
_FIRST_RATE, _LAST_RATE, _DECAY, _PASSES = 0.006, 0.003, 0.1, 2
_GAIN = 3.0
"""From a network's output to log odds, which must reach far."""
_MAX_GAP = 2


class Clip(NamedTuple):
    nodes: Nodes
    previous: np.ndarray
    """Each node's true predecessor, or -1."""

    @classmethod
    def of(cls, movie: LabelledMovie) -> "Clip":
        labels, frames = [], []
        index: dict[Node | None, int] = {}
        for t, frame in enumerate(movie.labels):
            objects, count = numbered(frame)
            image = None if movie.images is None else movie.images[t][None]
            labels.append(objects.astype(np.uint16))
            frames.append(detect(objects, count, movie.spacing, image))
            for cell in np.unique(frame[frame > 0]).tolist():
                index[t, cell] = len(index)
        links = true_links(movie)
        previous = np.array([index.get(links.get(node), -1) for node in index if node])
        return cls(Nodes(frames, labels, movie.spacing), previous)


def simulated_examples(seeds: Iterable[int] = SEEDS) -> list[Clip]:
    return [Clip.of(movie) for movie in map(simulate_culture, seeds) if movie.labels.any()]


def real_examples(data: Path, name: str) -> list[Clip]:
    """Clips from the first half of a real movie."""
    movie = real_movie(data, name)
    half = movie.labels[: len(movie.labels) // 2]
    return [
        Clip.of(movie._replace(labels=half[offset::stride][-11:]))
        for stride in STRIDES[name]
        for offset in range(min(stride, 4))
    ]


def _truth(graph: Graph, previous: np.ndarray) -> Beliefs:
    """A mother whose daughters are no candidate pair takes a step to one of them."""
    true = previous[graph.second] == graph.first
    divisions = true[graph.sisters].all(axis=0)
    mothers = graph.first[graph.sisters[0]]
    divisions = divisions / np.maximum(np.bincount(mothers, divisions)[mothers], 1)
    steps = true & ~np.isin(graph.first, mothers[divisions > 0])
    share = np.maximum(np.bincount(graph.first, steps)[graph.first], 1)
    return Beliefs(graph, steps / share, divisions)


class Training:
    """`pretrain`, then `finish`. A copy made between them can be finished on other movies."""

    def __init__(self, simulated: Sequence[Clip]) -> None:
        self.rng = np.random.default_rng(0)
        self.learners: list[ScorerLearner] = []
        samples = [f for one in simulated[:96] for f, _ in self._rounds(one, by_truth=True)]
        self.learners = [ScorerLearner(f, _HIDDEN, self.rng) for f in zip(*samples, strict=True)]

    def pretrain(self, simulated: Sequence[Clip]) -> None:
        for batch in range(_FIRST_BATCHES):
            start = batch * _FIRST_MOVIES % len(simulated)
            rate = _FIRST_RATE * (1 - batch / _FIRST_BATCHES / 1.5) ** 1.5
            self._learn(simulated[start : start + _FIRST_MOVIES], rate, by_truth=batch == 0)

    def finish(self, simulated: Sequence[Clip], real: Sequence[Sequence[Clip]]) -> list[Scorer]:
        """The scorers of links and of divisions. `real` has the clips of each real movie."""
        for batch in range(_LAST_BATCHES):
            start = batch * _LAST_MOVIES % len(simulated)
            clips = [of[k] for of in real for k in self.rng.permutation(len(of))[:_CLIPS]]
            rate = _LAST_RATE * (1 - batch / _LAST_BATCHES) ** 1.5
            self._learn([*simulated[start : start + _LAST_MOVIES], *clips], rate, by_truth=False)
        return [learner.scorer(_GAIN) for learner in self.learners]

    def _inputs(self, features: Sequence[NamedFeatures]) -> list[np.ndarray]:
        return [n.inputs(f) for n, f in zip(self.learners, features, strict=True)]

    def _believed(self, graph: Graph, inputs: list[np.ndarray]) -> Beliefs:
        scores = (_GAIN * n.learner(x) for n, x in zip(self.learners, inputs, strict=True))
        return propagate(graph, *scores)

    def _rounds(
        self, example: Clip, by_truth: bool
    ) -> Iterator[tuple[Sequence[NamedFeatures], Beliefs]]:
        """Each round's features and truth. A round builds on the last one's truth or beliefs."""
        nodes, beliefs = example.nodes, nearest_neighbours(example.nodes)
        for done in range(ROUNDS):
            dynamics = Dynamics(nodes, beliefs)
            graph = candidates(nodes, dynamics, _MAX_GAP)
            features = Describer(nodes, dynamics, done == 0)(graph)
            beliefs = _truth(graph, example.previous)
            yield features, beliefs
            if not by_truth and done < ROUNDS - 1:
                beliefs = self._believed(graph, self._inputs(features))

    def _learn(self, movies: Sequence[Clip], rate: float, by_truth: bool) -> None:
        examples = [
            (self._inputs(features), truth)
            for movie in movies
            for features, truth in self._rounds(movie, by_truth)
        ]
        for k in self.rng.permutation(_PASSES * len(examples)) % len(examples):
            inputs, truth = examples[k]
            believed = self._believed(truth.graph, inputs)
            errors = believed.steps - truth.steps, believed.divisions - truth.divisions
            for one, error in zip(self.learners, errors, strict=True):
                error[np.abs(error) < 1e-4] = 0
                # A hard movie has many errors, and would otherwise drown the easy ones.
                one.learner.update(error / (1 + np.abs(error).sum() / 20) ** 0.5, rate, _DECAY)


def train_links(data: Path) -> list[Scorer]:
    simulated = simulated_examples()
    training = Training(simulated)
    training.pretrain(simulated)
    return training.finish(simulated, [real_examples(data, name) for name in STRIDES])
