"""How likely each object is one whole cell, and what F1 an image's result can expect."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from demarcate.core.parallel import kernel
from demarcate.models.intensity import Levels, Prompts, network_inputs
from demarcate.models.model import Model
from demarcate.models.network import DIAMETER

LEAST_CONFIDENCE = 0.35
"""Keeping an object raises the expected F1 only if its confidence is above half that F1."""

SURE = 0.9
"""The confidence of a cell that needs no second look."""

POOR_QUALITY = 0.65

_MEANS = ("contrast", "strength")
_SUMS = ("area", "y", "x", "cell", "flow", "inward", "rim", "contact", *_MEANS)
_AREA, _Y, _X, _CELL, _FLOW, _INWARD, _RIM, _CONTACT, _FIRST_MEAN = range(9)

Features = dict[str, np.ndarray]


def logistic(weights: Mapping[str, float], features: Mapping[str, np.ndarray]) -> np.ndarray:
    """A logistic regression, whose weights are known by their features' names."""
    terms = [weights.get(name, 0.0) * values for name, values in features.items()]
    return np.asarray(expit(weights.get("intercept", 0.0) + np.sum(terms, axis=0)))


def least_confidence(confidences: np.ndarray) -> float:
    """What an object needs to be kept, among others with these confidences.

    Blur and noise make the network unsure of every cell, and then of right ones too. So an object
    that is nearly as likely as the likely ones stays. Two sure cells are assumed, for blank fields.
    """
    typical = np.append(confidences[confidences >= LEAST_CONFIDENCE], (1, 1)).mean()
    return min(LEAST_CONFIDENCE, float(typical) - 0.5)


def predict(model: Model, planes: np.ndarray, levels: Levels, prompts: Prompts) -> np.ndarray:
    """The network's `OUTPUTS` for the first of `planes`, which are as for `network_inputs`.

    After them come the local contrast and the distance from the image's median.
    """
    inputs = network_inputs(planes, levels, prompts)
    strength = np.abs(planes[0]).max(axis=0, keepdims=True)
    return np.concatenate([model.runtime.pixels(inputs[None])[0], inputs[3:4], strength])


def describe(labels: np.ndarray, outputs: np.ndarray) -> Features:
    """For each label from 0: its area, and the means of the `predict` within it."""
    sums = _summed(labels, outputs, int(labels.max())).T
    means = dict(zip(_SUMS, sums / np.maximum(sums[_AREA], 1), strict=True))
    return means | {"area": sums[_AREA], "contact": sums[_CONTACT] / np.maximum(sums[_RIM], 1)}


def object_features(described: Features) -> Features:
    """What an object's confidence is computed from."""
    size = np.log2(2 * np.sqrt(np.maximum(described["area"], 1) / np.pi) / DIAMETER)
    strength = described["strength"] + 1e-9
    strong = np.quantile(strength, 0.7, weights=described["area"] + 1e-9, method="inverted_cdf")
    return {
        "faint": np.clip(np.log10(strong / strength) - 0.4, 0, 0.5),
        "cell": logit(np.clip(described["cell"], 0.5, 0.995)),
        "flow": described["flow"],
        "inward": described["inward"],
        "contact": described["contact"],
        "small": np.maximum(-size, 0),
        "large": np.maximum(size, 0),
    }


def image_features(kept: np.ndarray, missed: float) -> Features:
    """From the kept objects' confidences, and the cells that the rest of the image may hold."""
    expected = 2 * kept.sum() / (len(kept) + kept.sum() + missed)
    return {
        "expected": logit(np.clip(expected, 0.01, 0.99)),
        "missed": np.array(missed / (missed + len(kept))),
    }


@kernel
def _summed(labels: np.ndarray, outputs: np.ndarray, count: int) -> np.ndarray:
    height, width = labels.shape
    sums = np.zeros((count + 1, len(_SUMS)))
    for y in range(height):
        for x in range(width):
            if labels[y, x]:
                totals = sums[labels[y, x]]
                totals[_AREA] += 1
                totals[_Y] += y
                totals[_X] += x
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            if not label:
                continue
            totals, flow_y, flow_x = sums[label], outputs[1, y, x], outputs[2, y, x]
            dy, dx = totals[_Y] / totals[_AREA] - y, totals[_X] / totals[_AREA] - x
            totals[_CELL] += 1 / (1 + np.exp(-outputs[0, y, x]))
            totals[_FLOW] += np.sqrt(flow_y * flow_y + flow_x * flow_x)
            totals[_INWARD] += (flow_y * dy + flow_x * dx) / np.sqrt(dy * dy + dx * dx + 0.25)
            for k in range(len(_MEANS)):
                totals[_FIRST_MEAN + k] += outputs[4 + k, y, x]
            for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if 0 <= v < height and 0 <= u < width and labels[v, u] != label:
                    totals[_RIM] += 1
                    totals[_CONTACT] += labels[v, u] > 0
    return sums
