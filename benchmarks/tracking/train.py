"""Rebuild the network that settles disputed cells: `python -m benchmarks.tracking.train`.

It learns from the disputes that arise in simulated movies. In the first round a fallible oracle
settles them; later the network does, so that it also learns to recover from its own mistakes.
"""

import json

import numpy as np
from sklearn.neural_network import MLPClassifier

import demarcate
from benchmarks.counting.simulate import one_of
from benchmarks.tracking.movies import Scene, simulate
from demarcate.tracking.comparing import label_sizes
from demarcate.tracking.following import follow
from demarcate.tracking.hypotheses import Contest
from demarcate.tracking.judge import FORMAT_VERSION, MODEL, Network
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.store import FrameStore

FIRST_SEED = 1000
MOVIES_IN_ROUND = (20, 40, 80)
LAYERS = (48, 24)
EPOCHS = 14


def random_scene(rng: np.random.Generator) -> Scene:
    """Any size, pace and density; real outlines come from images that no benchmark uses."""
    volume = rng.random() < 0.15
    radius = rng.uniform(6, 9) if volume else np.exp(rng.uniform(np.log(5), np.log(16)))
    side = int(radius * (11 if volume else 22))
    sets = [None, "bbbc050"] if volume else [None, None, "bbbc039", "bbbc039", "fluorescence"]
    return Scene(
        shape=(int(3.5 * radius), side, side) if volume else (side, side),
        spacing=(2.0, 1.0, 1.0) if volume else (1.0, 1.0),
        frames=int(rng.integers(12, 32)),
        radius=radius,
        outlines=sets[rng.integers(len(sets))],
        lenders=int(rng.integers(1, 4)),
        aspect=rng.uniform(1.3, 3),
        wobble=one_of(rng, 0, rng.uniform(0, 0.12)),
        cover=rng.uniform(0.1, 0.35) * (0.5 if volume else 1),
        size_spread=rng.uniform(0.05, 0.28),
        speed=np.exp(rng.uniform(np.log(0.06), np.log(0.5))),
        restlessness=one_of(rng, 0, rng.uniform(0.3, 0.9)),
        dwarfs=one_of(rng, 0, 0, 0.08),
        persistence=rng.uniform(0, 0.9),
        drift=rng.uniform(0, 0.2),
        overlap=one_of(rng, 0.1, 0.3, 0.5, 0.5),
        division=rng.uniform(0, 0.025),
        parting=rng.uniform(0.4, 1.3),
        daughter_size=rng.uniform(0.45, 0.75),
        death=rng.uniform(0, 0.006),
        blink=rng.uniform(0, 0.01),
    )


def disputes(seed: int, network: Network | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The features of one movie's disputed cells, and whether each is true."""
    rng = np.random.default_rng(seed)
    truth = simulate(random_scene(rng), seed)
    splitting = one_of(rng, 0, rng.uniform(-0.3, 1))
    store, frames, examples = FrameStore(), [], []
    for t, labels in enumerate(truth.labels):
        objects = demarcate.split(labels > 0, spacing=truth.spacing, splitting=splitting)
        store[t] = objects.labels
        frames.append(Pieces.of(objects))

    def judge(contest: Contest) -> np.ndarray:
        true = truth.labels[contest.frame.t][contest.frame.field.grid]
        overlap = contest.partners_in(true, label_sizes(true, true.max() + 1)).overlap
        # A random bar makes the learned probability rise with the overlap.
        merit = ((overlap[contest.disputed] - 0.4) / 0.4).clip(0, 1)
        examples.append((contest.features(), merit > rng.random(len(merit))))
        return network.judge(contest) if network else merit + rng.normal(0, 0.3, len(merit))

    follow(store, frames, truth.spacing, estimate_motion([f.found for f in frames]), judge)
    return examples


def learn(features: np.ndarray, true: np.ndarray) -> Network:
    """Fit on standardised features, and fold the standardisation into the first layer."""
    low, high = np.quantile(features, [0.001, 0.999], axis=0)
    features = features.clip(low, high)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.01
    standard = ((features - mean) / spread).astype(np.float32)
    model = MLPClassifier(LAYERS, alpha=0.05, batch_size=256, random_state=0)
    recent = []
    for _ in range(EPOCHS):
        model.partial_fit(standard, true, classes=[False, True])
        recent.append([array.astype(float) for array in model.coefs_ + model.intercepts_])
    averaged = [np.mean(arrays, axis=0) for arrays in zip(*recent[-4:], strict=True)]
    weights, biases = averaged[: len(LAYERS) + 1], averaged[len(LAYERS) + 1 :]
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    return Network(low, high, weights, biases)


def save(network: Network) -> None:
    stored = {
        "version": FORMAT_VERSION,
        "low": network.low.round(4).tolist(),
        "high": network.high.round(4).tolist(),
        "weights": [layer.round(4).tolist() for layer in network.weights],
        "biases": [layer.round(4).tolist() for layer in network.biases],
    }
    MODEL.write_text(json.dumps(stored, separators=(",", ":")) + "\n", encoding="utf-8")


def main() -> None:
    examples: list[tuple[np.ndarray, np.ndarray]] = []
    network, first = None, FIRST_SEED
    for movies in MOVIES_IN_ROUND:
        for seed in range(first, first + movies):
            examples += disputes(seed, network)
        first += movies
        features, true = map(np.concatenate, zip(*examples, strict=True))
        network = learn(features, true)
        save(network)
        print(f"{first - FIRST_SEED} movies, {len(true)} disputed cells, {true.mean():.0%} true")


if __name__ == "__main__":
    main()
