"""Rebuild the network that settles disputed cells: `python -m benchmarks.tracking.train_cells`.

It learns from the disputes that arise in simulated movies. In the first round a fallible oracle
settles them; later the network does, so that it also learns to recover from its own mistakes.
"""

import numpy as np
from sklearn.neural_network import MLPClassifier

import demarcate
from benchmarks.tracking.movies import Scene, simulate
from demarcate.core.perceptron import Network
from demarcate.learn.counting.simulate import one_of
from demarcate.tracking.comparing import label_sizes
from demarcate.tracking.following import by_network, follow
from demarcate.tracking.hypotheses import Hypotheses
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.scorer import Features, Scorer, as_matrix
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


def disputes(seed: int, network: Scorer | None) -> list[tuple[Features, np.ndarray]]:
    """The features of one movie's disputed cells, and whether each is true."""
    rng = np.random.default_rng(seed)
    truth = simulate(random_scene(rng), seed)
    splitting = one_of(rng, 0, rng.uniform(-0.3, 1))
    store, frames, examples = FrameStore(), [], []
    for t, labels in enumerate(truth.labels):
        objects = demarcate.split(labels > 0, spacing=truth.spacing, splitting=splitting)
        store[t] = objects.labels
        frames.append(Pieces.of(objects))

    def classify(hypotheses: Hypotheses) -> np.ndarray:
        true = truth.labels[hypotheses.frame.t][hypotheses.frame.field.grid]
        overlap = hypotheses.partners_in(true, label_sizes(true, true.max() + 1)).overlap
        # A random bar makes the learned probability rise with the overlap.
        merit = ((overlap[hypotheses.disputed] - 0.4) / 0.4).clip(0, 1)
        examples.append((hypotheses.features(), merit > rng.random(len(merit))))
        return (
            by_network(hypotheses, network) if network else merit + rng.normal(0, 0.3, len(merit))
        )

    follow(store, frames, truth.spacing, estimate_motion([f.found for f in frames]), classify)
    return examples


def learn(examples: list[tuple[Features, np.ndarray]]) -> Scorer:
    """Fit on standardised features, and fold the standardisation into the first layer."""
    names, true = list(examples[0][0]), np.concatenate([truth for _, truth in examples])
    features = np.concatenate([as_matrix(described, names) for described, _ in examples])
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
    layers = (np.vstack(pair).astype(np.float32) for pair in zip(weights, biases, strict=True))
    return Scorer(names, low.astype(np.float32), high.astype(np.float32), Network(tuple(layers)))


def main() -> None:
    examples: list[tuple[Features, np.ndarray]] = []
    network, first = None, FIRST_SEED
    for movies in MOVIES_IN_ROUND:
        for seed in range(first, first + movies):
            examples += disputes(seed, network)
        first += movies
        network = learn(examples)
        network.save("cells")
        print(f"{first - FIRST_SEED} movies")


if __name__ == "__main__":
    main()
