"""What the networks see of a link and of a division. Nothing depends on units or orientation."""

from collections.abc import Mapping

import numpy as np

from demarcate.tracking.dynamics import Dynamics, length
from demarcate.tracking.graph import Graph, Nodes

NamedFeatures = Mapping[str, np.ndarray | float]
"""A value for each row, or one for all, under each feature's name."""

_OF_SISTERS = (
    "error",
    "corrected error",
    "moved overlap, later",
    "still overlap, later",
    "size ratio",
    "width ratio",
    "later length",
    "later cut",
    "later lasts",
    "later departs",
    "later grows",
)
"""The features of a link that a division has for both of its links."""


def _depth(vectors: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    """How far each vector reaches through its ellipse, compressed."""
    return np.log1p(2 * np.sqrt(np.einsum("ni,nij,nj->n", vectors, inverses, vectors)))


class Describer:
    """The features of one round."""

    def __init__(self, nodes: Nodes, dynamics: Dynamics, first_round: bool) -> None:
        self.nodes, self.dynamics = nodes, dynamics
        self.movie = {
            "first round": float(first_round),
            "dimensions": nodes.d,
            "movie speed": np.log(dynamics.speed),
            "movie step": np.log(dynamics.step),
            "movie size change": np.log(dynamics.size.change),
            "movie form change": np.log(dynamics.form.change),
            "movie growth": np.arcsinh(20 * dynamics.growth),
            **{f"movie {name}": rate for name, rate in dynamics.rates.items()},
            **{f"size of {name}": size for name, size in dynamics.event_sizes.items()},
        }
        both = {
            "size": nodes.log_sizes,
            "length": nodes.log_length - nodes.log_width,
            "cut": nodes.cut,
            "margin": np.log1p(np.minimum(nodes.margin / (1 + 2 * dynamics.speed), 3)),
            "exposure": nodes.exposure,
            "room": np.log(np.clip(nodes.neighbour_distances[:, 1], 0.5, 10)),
        }
        earlier = {
            "arrives": np.where(nodes.time == 0, 0.8, dynamics.arrives),
            "born": dynamics.born,
            "young": dynamics.young,
            "grew": np.arcsinh(5 * dynamics.grew),
            "last error": dynamics.last_error,
            "local error": dynamics.local_error,
        }
        last = nodes.time[-1] - nodes.time
        later = {
            "departs": np.where(last == 0, 0.8, dynamics.departs),
            "lasts": np.where(last == 0, 0.8, dynamics.lasts),
            "divides": dynamics.divides,
            "grows": np.arcsinh(5 * dynamics.grows),
            "next error": dynamics.next_error,
        }
        self.earlier = {f"earlier {k}": v.astype(np.float32) for k, v in (both | earlier).items()}
        self.later = {f"later {k}": v.astype(np.float32) for k, v in (both | later).items()}

    def __call__(self, graph: Graph) -> tuple[NamedFeatures, NamedFeatures]:
        """The features of the links, and of the divisions."""
        i, j, sisters = graph
        gap = self.nodes.time[j] - self.nodes.time[i]
        expected = np.sqrt(gap)[:, None] * self.dynamics.expected[i]
        errors = self.nodes.centres[j] - self.nodes.centres[i] - expected
        links = self._motion(i, j, gap, expected, errors) | self._likeness(i, j, gap)
        links |= {name: values[j] for name, values in self.later.items()}
        links = {name: values.astype(np.float32) for name, values in links.items()}
        divisions = self._family(i[sisters[0]], j[sisters], errors[sisters])
        divisions["gap"] = links["gap"][sisters[0]]
        for name in _OF_SISTERS:
            a, b = links[name][sisters]
            divisions |= {f"least {name}": np.minimum(a, b), f"most {name}": np.maximum(a, b)}
        for features, rows in ((links, i), (divisions, i[sisters[0]])):
            features |= {name: values[rows] for name, values in self.earlier.items()}
        return {**links, **self.movie}, {**divisions, **self.movie}

    def _motion(
        self,
        i: np.ndarray,
        j: np.ndarray,
        gap: np.ndarray,
        expected: np.ndarray,
        errors: np.ndarray,
    ) -> dict[str, np.ndarray]:
        nodes, dynamics = self.nodes, self.dynamics
        drift = nodes.offsets[nodes.time[j]] - nodes.offsets[nodes.time[i]]
        still, moved = nodes.covered(i, j, np.stack([0 * drift, drift + expected]))
        ratio, step = nodes.sizes[i] / nodes.sizes[j], dynamics.step * np.sqrt(gap)
        return {
            "gap": np.log(gap),
            "distance": np.log1p(length(errors + expected)),
            "error": np.log1p(length(errors)),
            "error in steps": np.log1p(length(errors) / step),
            "corrected error": np.log1p(length(errors - dynamics.correction[j]) / step),
            "error in earlier shape": _depth(errors, nodes.inverses[i]),
            "error in later shape": _depth(errors, nodes.inverses[j]),
            "still overlap, earlier": still,
            "still overlap, later": np.minimum(still * ratio, 1),
            "moved overlap, earlier": moved,
            "moved overlap, later": np.minimum(moved * ratio, 1),
        }

    def _likeness(self, i: np.ndarray, j: np.ndarray, gap: np.ndarray) -> dict[str, np.ndarray]:
        nodes, dynamics = self.nodes, self.dynamics
        growth = nodes.log_sizes[j] - nodes.log_sizes[i] - dynamics.growth * gap
        form = length(nodes.forms[j] - nodes.forms[i])
        return {
            "size ratio": np.arcsinh(4 * growth),
            "size change": np.log1p(np.abs(growth) / dynamics.size.change),
            "size odds": dynamics.size.log_odds(growth),
            "width ratio": np.arcsinh(4 * (nodes.log_width[j] - nodes.log_width[i])),
            "length ratio": np.arcsinh(4 * (nodes.log_length[j] - nodes.log_length[i])),
            "form change": np.log1p(form / dynamics.form.change),
            "form odds": dynamics.form.log_odds(form),
            "brightness odds": dynamics.brightness.log_odds(
                nodes.brightness[j] - nodes.brightness[i]
            ),
        }

    def _family(
        self, mother: np.ndarray, daughters: np.ndarray, errors: np.ndarray
    ) -> dict[str, np.ndarray]:
        nodes, dynamics = self.nodes, self.dynamics
        (a, b), sizes = daughters, nodes.sizes[daughters]
        together = sizes.sum(axis=0)
        middle = np.einsum("kn,knd->nd", sizes / together, errors)
        half = (errors[0] - errors[1]) / 2
        growth = np.log(together / nodes.sizes[mother]) - dynamics.growth
        parting = _depth(half, nodes.inverses[a]) + _depth(half, nodes.inverses[b])
        onward = np.einsum("nd,nd->n", dynamics.onward[a] - dynamics.onward[b], half)
        return {
            "middle error": np.log1p(length(middle)),
            "middle error in steps": np.log1p(length(middle) / dynamics.step),
            "middle error in shape": _depth(middle, nodes.inverses[mother]),
            "parting": np.log1p(length(half)),
            "parting in mother": _depth(half, nodes.inverses[mother]),
            "parting in daughters": parting,
            "parting onward": np.arcsinh(onward / (length(half) + 0.1) / dynamics.step),
            "joint size ratio": np.arcsinh(4 * growth),
            "joint size change": np.log1p(np.abs(growth) / dynamics.size.change),
            "sisters' sizes": np.log1p(5 * np.abs(nodes.log_sizes[a] - nodes.log_sizes[b])),
            "sisters' forms": np.log1p(3 * length(nodes.forms[a] - nodes.forms[b])),
            "sisters' brightness": dynamics.brightness.log_odds(
                nodes.brightness[a] - nodes.brightness[b]
            ),
        }
