"""Link each real movie with networks that never saw it: `python -m benchmarks.tracking.held_out`.

The networks are trained as the shipped ones are, but without that movie, or without any real one.
"""

from copy import deepcopy

import numpy as np
import pandas as pd

from benchmarks.data import DATA
from demarcate.tracking.linking import Scorer, link_nodes
from training.tracking.lineages import Node, f1_scores, real_movie
from training.tracking.links import (
    STRIDES,
    Clip,
    Training,
    real_examples,
    simulated_examples,
)


def whole(name: str) -> Clip:
    movie = real_movie(DATA, name)
    return Clip.of(movie._replace(labels=movie.labels[:: 4 if name == "mcf10dcis" else 1]))


def scores(example: Clip, scorers: list[Scorer], since: int = 0) -> tuple[float, ...]:
    """The F1 of links and of divisions."""
    nodes = list(zip(example.nodes.time.tolist(), range(len(example.nodes)), strict=True))

    def named(previous: np.ndarray) -> dict[Node, Node]:
        return {nodes[n]: nodes[previous[n]] for n in np.flatnonzero(previous >= 0)}

    found = link_nodes(example.nodes, 2, scorers).previous
    return f1_scores(named(example.previous), named(found), since)


def main() -> None:
    simulated = simulated_examples()
    real = {name: real_examples(DATA, name) for name in STRIDES}
    training = Training(simulated)
    training.pretrain(simulated)
    unaided = deepcopy(training).finish(simulated, [])
    rows = {}
    for name in real:
        others = [clips for other, clips in real.items() if other != name]
        movie, scorers = whole(name), deepcopy(training).finish(simulated, others)
        rows[name, "the other two"] = scores(movie, scorers)
        rows[name, "simulation only"] = scores(movie, unaided)
    print(pd.DataFrame(rows, index=["links", "divisions"]).T.round(3))


if __name__ == "__main__":
    main()
