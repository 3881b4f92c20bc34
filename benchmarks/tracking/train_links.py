"""Rebuild the linker's two networks: `python -m benchmarks.tracking.train_links`.

They learn from simulated cultures and from the first half of each real movie, at several frame
rates. The loss is the likelihood of the true lineage, whose gradient with respect to a score is
the believed probability less the truth.
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchmarks.tracking.cultures import Clip, clip
from benchmarks.tracking.lineages import Node, real_movie, true_links
from demarcate.core.perceptron import Network
from demarcate.tracking.comparing import numbered
from demarcate.tracking.detections import detect
from demarcate.tracking.linking.beliefs import Beliefs, Graph, propagate
from demarcate.tracking.linking.candidates import candidates, nearest_neighbours
from demarcate.tracking.linking.features import Describer
from demarcate.tracking.linking.habits import Habits
from demarcate.tracking.linking.link import ROUNDS
from demarcate.tracking.linking.nodes import Nodes
from demarcate.tracking.scorer import Features, Scorer, as_matrix

SEEDS = range(1000, 1700)
STRIDES = {"epidermis": (1, 1, 1, 2), "ecoli_pad": (1, 1, 1, 2, 2, 3), "mcf10dcis": (2, 4, 7)}
HIDDEN = (40, 20)
BATCHES, MOVIES_IN_BATCH, REAL_IN_BATCH, PASSES = 30, 70, 8, 2
MAX_GAP = 2


class Lesson(NamedTuple):
    nodes: Nodes
    previous: np.ndarray
    """Each node's true predecessor, or -1."""


def lesson(movie: Clip) -> Lesson:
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
    return Lesson(Nodes(frames, labels, movie.spacing), previous)


def real_clips() -> Iterator[Clip]:
    for name, strides in STRIDES.items():
        movie = real_movie(name)
        half = movie.labels[: len(movie.labels) // 2]
        for stride in strides:
            for offset in range(min(stride, 4)):
                yield movie._replace(labels=half[offset::stride][-11:])


def truth_in(graph: Graph, previous: np.ndarray) -> Beliefs:
    """A mother whose daughters are no candidate pair takes a step to one of them."""
    true = previous[graph.second] == graph.first
    divisions = true[graph.sisters].all(axis=0)
    mothers = graph.first[graph.sisters[0]]
    divisions = divisions / np.maximum(np.bincount(mothers, divisions)[mothers], 1)
    steps = true & ~np.isin(graph.first, mothers[divisions > 0])
    share = np.maximum(np.bincount(graph.first, steps)[graph.first], 1)
    return Beliefs(graph, steps / share, divisions)


class Learner:
    """A perceptron on standardised features, trained by Adam with weight decay."""

    def __init__(self, samples: list[Features], bias: float, rng: np.random.Generator) -> None:
        self.names = list(samples[0])
        rows = np.concatenate([as_matrix(sample, self.names)[::3] for sample in samples])
        self.low, self.high = np.quantile(rows, [0.0002, 0.9998], axis=0).astype(np.float32)
        self.mean, self.spread = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.05)
        self.layers = [
            rng.normal(0, a**-0.5, (a + 1, b)).astype(np.float32)
            for a, b in pairwise((len(self.names), *HIDDEN, 1))
        ]
        self.layers[-1][-1] = bias
        self.moments = [np.zeros((2, *layer.shape), np.float32) for layer in self.layers]
        self.updates = 0

    def inputs(self, features: Features) -> np.ndarray:
        return (as_matrix(features, self.names).clip(self.low, self.high) - self.mean) / self.spread

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self.values = [inputs]
        for layer in self.layers[:-1]:
            self.values.append(np.maximum(self.values[-1] @ layer[:-1] + layer[-1], 0))
        return 3 * (self.values[-1] @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0]

    def update(self, slopes: np.ndarray, rate: float) -> None:
        """One step against the loss's `slopes` at the outputs of the last `forward`."""
        self.updates += 1
        rows = np.flatnonzero(np.abs(slopes) > 1e-4)
        delta = slopes[rows, None].astype(np.float32)
        delta /= (1 + np.abs(delta).sum() / 20) ** 0.5
        stages = zip(self.layers, self.values, self.moments, strict=True)
        for layer, values, (mean, square) in reversed(list(stages)):
            gradient = np.vstack([values[rows].T @ delta, delta.sum(axis=0)])
            delta = delta @ layer[:-1].T * (values[rows] > 0)
            mean += 0.05 * (gradient - mean)
            square += max(0.005, 1 / self.updates) * (gradient**2 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-6)
            layer[:-1] *= 1 - 0.1 * rate

    def scorer(self) -> Scorer:
        """With the standardisation folded into the first layer."""
        first, *middle, last = self.layers
        weights = first[:-1] / self.spread[:, None]
        first = np.vstack([weights, first[-1] - self.mean @ weights])
        return Scorer(self.names, self.low, self.high, Network((first, *middle, 3 * last)))


def rounds(
    lesson: Lesson, learners: list[Learner]
) -> Iterator[tuple[tuple[Features, Features], Beliefs]]:
    """Each round's features and truth, as the learners get there, or else as an oracle does."""
    nodes, beliefs = lesson.nodes, nearest_neighbours(lesson.nodes)
    for done in range(ROUNDS):
        habits = Habits(nodes, beliefs)
        graph = candidates(nodes, habits, MAX_GAP)
        features = Describer(nodes, habits, done == 0)(graph)
        beliefs = truth_in(graph, lesson.previous)
        yield features, beliefs
        if learners and done < ROUNDS - 1:
            scores = (n.forward(n.inputs(f)) for n, f in zip(learners, features, strict=True))
            beliefs = propagate(graph, *scores)


def train(simulated: list[Lesson], real: list[Lesson]) -> list[Scorer]:
    rng = np.random.default_rng(0)
    samples = [f for one in simulated[:96] + real[::4] for f, _ in rounds(one, [])]
    learners = [Learner([f[k] for f in samples], -k, rng) for k in range(2)]
    del samples
    for batch in range(BATCHES):
        start = batch * MOVIES_IN_BATCH % len(simulated)
        chosen = [real[k] for k in rng.permutation(len(real))[:REAL_IN_BATCH]]
        examples = [
            ([n.inputs(f) for n, f in zip(learners, features, strict=True)], truth)
            for one in simulated[start : start + MOVIES_IN_BATCH] + chosen
            for features, truth in rounds(one, learners if batch else [])
        ]
        rate, wrong = 0.006 * (1 - batch / BATCHES) ** 1.5, 0.0
        for k in rng.permutation(PASSES * len(examples)) % len(examples):
            inputs, truth = examples[k]
            scores = (n.forward(x) for n, x in zip(learners, inputs, strict=True))
            believed = propagate(truth.graph, *scores)
            learners[0].update(believed.steps - truth.steps, rate)
            learners[1].update(believed.divisions - truth.divisions, rate)
            wrong += np.abs(believed.links - truth.links).sum() / max(truth.links.sum(), 1)
        print(f"batch {batch}: {wrong / PASSES / len(examples):.3f} errors for each link")
    return [learner.scorer() for learner in learners]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", action="store_true", help="leave the real movies out")
    real = [] if parser.parse_args().simulated else list(map(lesson, real_clips()))
    clips = (movie for movie in map(clip, SEEDS) if movie.labels.any())
    links, divisions = train(list(map(lesson, clips)), real)
    links.save("links")
    divisions.save("divisions")


if __name__ == "__main__":
    main()
