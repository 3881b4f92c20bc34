"""The colours of labels and of confidence."""

import colorsys

import numpy as np

Colour = tuple[int, int, int]

_GOLDEN = 0.618033988749895


def _label_lut() -> np.ndarray:
    shades = ((0.85, 1.0), (0.55, 1.0), (0.9, 0.8))
    colours = [colorsys.hsv_to_rgb(i * _GOLDEN % 1, *shades[i % 3]) for i in range(255)]
    return np.rint(255 * np.array([(0, 0, 0), *colours]).T).astype(np.uint8, order="C")


LABEL_LUT = _label_lut()
"""(3, 256): black, then bright colours that differ most between consecutive labels."""

INVERTING_LUT = np.tile(np.arange(255, -1, -1, dtype=np.uint8), (3, 1))


def paint_labels(labels: np.ndarray, lut: np.ndarray = LABEL_LUT) -> np.ndarray:
    """Labels as RGB, on a new last axis. The colours repeat after 255."""
    labels = labels.astype(np.int64)
    return lut.T[np.where(labels > 0, (labels - 1) % 255 + 1, 0)]


def label_colour(label: int) -> Colour:
    """The colour that `paint_labels` gives to `label`."""
    red, green, blue = LABEL_LUT[:, (label - 1) % 255 + 1].tolist()
    return red, green, blue


def object_colour(label: int, confidence: float, ndim: int) -> Colour:
    """In a volume, an object's sections must be seen to belong together, so it goes by its ID."""
    return label_colour(label) if ndim == 3 else confidence_colour(confidence)


def confidence_colour(confidence: float) -> Colour:
    """Cyan from 0.9, yellow from 0.6, and magenta below: distinct to colour-blind eyes too."""
    if confidence >= 0.9:
        return 0, 220, 255
    return (255, 210, 0) if confidence >= 0.6 else (255, 0, 160)


TYPE_COLOURS: list[Colour] = [(60, 130, 255), (255, 110, 0), (0, 220, 120), (255, 60, 220)]
"""Blue for a negative cell. Each marker sets one of the index's four bits, in turn: orange for the
first, green for the second, and magenta for both."""
TYPE_COLOURS += [label_colour(label) for label in (3, 9, 4, 2, 8, 1, 6, 11, 5, 12, 14, 17)]
