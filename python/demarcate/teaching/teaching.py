"""Teach a model a user's own cells, and check it on cells that were held back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import read, whole_box
from demarcate.core.image import Image
from demarcate.core.progress import listening, steps
from demarcate.evaluation.matching import Comparison
from demarcate.geometry.overlaps import f1
from demarcate.inputs.request import Request
from demarcate.models.appearance import Channels, levels_of, selected
from demarcate.models.confidence import SURE
from demarcate.models.intensity import CELLS, NUCLEI, Levels, Prompts
from demarcate.models.model import FORMAT, Check, Model
from demarcate.models.sample import sample_planes
from demarcate.segmentation.command import SegmentJob
from demarcate.segmentation.options import Find, SegmentOptions
from demarcate.teaching.batches import TrainingBatch, batch, jittered
from demarcate.teaching.example import UNKNOWN, Crop, Example, typical_diameter

STEPS = 200
_RATE = 2e-3
_KEPT = 0.75
"""Of the change in the weights. Going part of the way back keeps what the model knew of other
cells, of clicks and of masks (Wortsman et al. 2022)."""
_SURER = 0.6
"""In log odds: how much surer of its cells a taught network is than it should be."""
_NEAR, _ANYWHERE = 7, 2
_HELD_BACK = 0.2
_LEAST_HELD_BACK = 10
_MOST_CHECKED, _MOST_CELLS = 8, 400
"""So many examples are segmented for a check, and so many cells of each."""
_SIDE = 160
"""Of a crop, in pixels."""
_LEFT_OUT = 0.5
"""Outlines are partial if sure cells lack one, for this share of those that have."""
_SURROUNDINGS = 0.15
"""In diameters."""
_PARTIAL = (
    "Many cells have no outline in {}, so only the outlined ones and their surroundings were "
    "learned. If the others are not wanted, set 'complete'."
)


@dataclass(frozen=True, eq=False)
class Labelled:
    """One plane or volume of an image, with the user's outlines."""

    image: Image
    field: Field
    labels: np.ndarray
    """int32 with axes z, y, x: 0 on the background, and `UNKNOWN` where they are not complete."""
    checked: bool = False
    """The user has said where they are complete, or has corrected the model's own."""

    @classmethod
    def of(
        cls, image: Image, field: Field, labels: np.ndarray, within: np.ndarray | None = None
    ) -> "Labelled":
        """The outlines are complete `within` an area, in each slice that has any.

        An outline that reaches out of the area counts whole.
        """
        volume = labels.reshape(-1, *labels.shape[-2:])
        known = np.broadcast_to(True if within is None else within, volume.shape)
        ids = np.unique(volume[known & (volume > 0)])
        given = np.isin(volume, ids)
        known = known & (volume == 0)
        # Outlines in successive slices are whole cells, so the other slices are truly empty.
        outlined = given.any(axis=(1, 2))
        if not (outlined[1:] & outlined[:-1]).any() and (within is None or within.ndim == 2):
            known = known & (outlined[:, None, None] | (len(volume) == 1))
        numbers = np.where(given, np.searchsorted(ids, volume) + 1, np.where(known, 0, UNKNOWN))
        return cls(image, field, numbers.astype(np.int32), within is not None)

    @property
    def cells(self) -> int:
        return len(np.unique(self.labels[self.labels > 0]))


def teach(
    examples: Sequence[Labelled],
    start: Model,
    channels: Sequence[int] | None = None,
    seed: int = 0,
    length: int = STEPS,
    find: Find = "auto",
    complete: bool = False,
) -> Model:
    """`start`, taught for `length` steps to find the examples' cells in these channels.

    Unless the outlines are said to be `complete`, cells that they plainly leave out are ignored.
    """
    cells = sum(example.cells for example in examples)
    if not cells:
        raise InputError("The examples hold no outlined cell. Outline some, and train again.")
    chosen = _channels(examples, start, channels)
    if find_spec("torch") is None:
        raise InputError(
            "Training needs PyTorch 2.9 or later, which is not made for Intel Macs. "
            "Elsewhere, add it with: pip install torch"
        )
    from demarcate.teaching.trainer import Trainer

    count = examples[0].image.channels
    changes: dict[str, Any] = {
        "format": FORMAT,
        "diameter": typical_diameter([plane for e in examples for plane in e.labels]),
        "channels": chosen,
        "channel_count": None if chosen is None else count,
    }
    untaught = Model(start.weights, start.description.model_copy(update=changes))
    if start.description.takes_prompts:
        changes["find"] = _reading(untaught, examples, find)
        untaught = Model(start.weights, start.description.model_copy(update=changes))
    notes = []
    if not complete and (partial := [e for e in examples if _leaves_cells_out(untaught, e)]):
        examples = [_near_outlines(e) if e in partial else e for e in examples]
        notes = [_PARTIAL.format(", ".join(dict.fromkeys(e.image.name for e in partial)))]
    enough = cells * _HELD_BACK >= _LEAST_HELD_BACK
    taught, held = _divided(examples) if enough else (examples, examples)
    lesson = f"{sum(example.cells for example in taught)} cells that a user outlined"
    changes["learned_from"] = (*start.description.learned_from, lesson)
    if not start.description.is_taught:
        fitted = start.description.confidence
        changes["confidence"] = fitted | {"intercept": fitted["intercept"] - _SURER}
    description = start.description.model_copy(update=changes)
    trainer = Trainer(start)
    batches = TeachingBatches(taught, Model(start.weights, description), seed)
    for _ in steps(trainer.fit(batches, length, _RATE), "Training", length):
        pass
    was, now = start.values(), trainer.weights()
    model = Model.of({n: was[n] + _KEPT * (now[n] - was[n]) for n in was}, description)

    checked = [_middle(e) for e in sorted(held, key=lambda e: -e.cells)[:_MOST_CHECKED]]
    channel = chosen[0] if chosen and len(chosen) == 1 else None
    before, after = (_score(m, checked, channel) for m in steps((start, model), "Checking", 2))
    cells = sum(example.cells for example in checked)
    tolerance = enough / max(cells, 1)  # what one wrong cell costs
    check = Check(cells=cells, held_back=enough, before=before, after=after, tolerance=tolerance)
    best = start if check.failed else model
    return Model(best.weights, best.description.model_copy(update={"check": check}), tuple(notes))


def _reading(model: Model, examples: Sequence[Labelled], find: Find) -> str:
    """Nuclei or cells: whichever the model already outlines more as the user did."""
    if (said := model.description.find if find == "auto" else find) is not None:
        return said
    richest = [_middle(max(examples, key=lambda example: example.cells))]
    return max(("cells", "nuclei"), key=lambda name: _score(model, richest, None, name))


def _leaves_cells_out(model: Model, example: Labelled) -> bool:
    """Whether the model is sure of many cells on what would be learned as background."""
    if not example.cells or example.checked:
        return False
    example = _middle(example)
    labels, confidence = _found(model, example, None, "auto", True)
    outside = np.bincount(labels.ravel(), example.labels.ravel() == 0) > 0.9 * np.bincount(
        labels.ravel()
    )
    return int(np.sum(outside[1:] & (confidence > SURE))) > max(_LEFT_OUT * example.cells, 4)


def _middle(example: Labelled) -> Labelled:
    """With only a square of `_MOST_CELLS` known, around the middle of its cells."""
    if example.cells <= _MOST_CELLS:
        return example
    numbers, first = np.unique(example.labels, return_index=True)
    places = np.array(np.unravel_index(first[numbers > 0], example.labels.shape)[1:])
    middle = np.median(places, axis=1)
    reach = np.sort(np.abs(places.T - middle).max(axis=1))[_MOST_CELLS]
    ys, xs = (
        np.abs(np.arange(side) - at) < reach
        for side, at in zip(example.labels.shape[1:], middle, strict=True)
    )
    square = np.outer(ys, xs)
    cells = example.labels[:, square]
    given = np.isin(example.labels, cells[cells > 0]) | square
    return replace(example, labels=np.where(given, example.labels, UNKNOWN))


def _near_outlines(example: Labelled) -> Labelled:
    """With only the background right around its cells."""
    reach = max(round(_SURROUNDINGS * (typical_diameter(example.labels) or 0)), 2)
    near = ndimage.maximum_filter(example.labels > 0, 2 * reach + 1, axes=(1, 2))
    return replace(example, labels=np.where(near, example.labels, UNKNOWN))


def _channels(
    examples: Sequence[Labelled], start: Model, channels: Sequence[int | None] | None
) -> Channels | None:
    """None for grey and RGB images, which any model takes as they are."""
    first = examples[0].image
    if channels is None and all(e.image.rgb or e.image.channels == 1 for e in examples):
        start.description.check_channels(first.channels)
        return None
    for image in (example.image for example in examples):
        if (image.channels, image.rgb) != (first.channels, first.rgb):
            raise InputError(
                f"{first.name} and {image.name} differ in their channels "
                f"({first.channels} and {image.channels}). Train on images of one kind."
            )
    start.description.check_channels(first.channels)
    if channels is None:
        same = start.description.channel_count == first.channels
        channels = start.description.channels if same else None
    chosen = tuple(dict.fromkeys(channels or range(first.channels)))
    if len(chosen) > 3 or not set(chosen) <= {None, *range(first.channels)}:
        raise InputError(
            f"The images have {first.channels} channels. Name one to three of them in 'channels'."
        )
    # The general model knows two channels as green and blue.
    return (None, *chosen) if len(chosen) == 2 and start.description.takes_prompts else chosen


def _divided(examples: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """The parts to learn from and those to check on: the last cells along each longest side."""
    taught, held, seen = [], [], 0
    for example in examples:
        labels, cells = example.labels, example.cells
        # The share is of all cells so far, so that images with a few cells each give theirs too.
        wanted = round((seen + cells) * _HELD_BACK) - round(seen * _HELD_BACK)
        seen += cells
        if not wanted:
            taught.append(example)
            continue
        places = np.nonzero(labels > 0)
        axis = 1 + int(np.ptp(places[2]) > np.ptp(places[1]))
        sizes = np.bincount(labels[places])
        middles = np.bincount(labels[places], places[axis]) / np.maximum(sizes, 1)
        cut = np.sort(middles)[-wanted]
        position: np.ndarray = np.indices(labels.shape, sparse=True)[axis]
        beyond = np.where(labels > 0, middles[np.maximum(labels, 0)], position) >= cut
        taught.append(replace(example, labels=np.where(beyond, UNKNOWN, labels)))
        held.append(replace(example, labels=np.where(beyond, labels, UNKNOWN)))
    return taught, held


def _found(
    model: Model, example: Labelled, channel: int | None, find: str, at_taught_size: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The labels and confidences that `model` gives around the example's known parts."""
    values: dict[str, Any] = {"channel": None if channel is None else channel + 1, "find": find}
    if at_taught_size and model.description.diameter:
        values["diameter"] = model.description.diameter * min(example.image.calibration.spacing(2))
    known = (example.labels != UNKNOWN).any(axis=0)
    reach = 4 * round(typical_diameter(example.labels) or 0) + 1
    ys, xs = (ndimage.maximum_filter1d(known.any(axis=a), reach) for a in (1, 0))
    within = Image(np.outer(ys, xs).astype(np.uint8)[None, None, None])
    request = Request(example.image, images={"within": within}, values={"model": model})
    job = SegmentJob(request, SegmentOptions.parse(values), [example.field])
    with listening(None):
        labels, columns = job.partition(job.fields[0])[0]
    return labels.reshape(example.labels.shape), columns["confidence"]


def _score(
    model: Model, examples: Sequence[Labelled], channel: int | None, find: str | None = None
) -> float:
    """F1 over the planes' known parts. An object counts if most of it lies in them."""
    counts = Counter[str]()
    for example in examples:
        found, _ = _found(model, example, channel, find or "auto", find is not None)
        for truth, plane in zip(example.labels, found, strict=True):
            counts.update(Comparison.of(truth, plane, truth != UNKNOWN).counts)
    return round(f1(np.array([counts["tp"], counts["fp"], counts["fn"]])), 3)


class TeachingBatches:
    """Crops of the examples, turned and lit a little differently. Call it for the next batch."""

    def __init__(self, examples: Sequence[Labelled], model: Model, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        nuclei = None if model.description.find is None else model.description.find == "nuclei"
        self.levels: dict[Example, Levels] = {}
        known = [example for example in examples if (example.labels != UNKNOWN).any()]
        for labelled in known:
            image, field = labelled.image, labelled.field
            channels = model.description.channels or tuple(range(image.channels))
            box = whole_box(image, field)
            levels = levels_of(sample_planes(image, [field], box), channels, model)
            stored = selected(read(image, field, box), channels).reshape(-1, *labelled.labels.shape)
            pixels = np.ascontiguousarray(levels.scaled(stored.swapaxes(0, 1)))
            z_step = image.calibration.z / image.calibration.x
            self.levels[Example(pixels, labelled.labels, nuclei, z_step)] = levels
        shares = np.array([example.cells + 3 for example in known])
        self.shares = shares / shares.sum()

    def __call__(self) -> TrainingBatch:
        examples = list(self.levels)
        chosen = [
            examples[i] for i in self.rng.choice(len(examples), _NEAR + _ANYWHERE, p=self.shares)
        ]
        return batch(self.rng, chosen[:_NEAR], chosen[_NEAR:], self._draw)

    def _draw(
        self, rng: Generator, example: Example, scale: float, outlined: bool
    ) -> tuple[Crop, Levels, Prompts]:
        crop = example.crop(rng, scale, _SIDE)
        gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.06, (crop.planes.shape[1], 1, 1)))
        planes = (crop.planes + rng.normal(0, 0.03)) * gains.astype(np.float32)
        prompts = Prompts(NUCLEI if example.nuclei else CELLS)
        return replace(crop, planes=planes), jittered(rng, self.levels[example]), prompts
