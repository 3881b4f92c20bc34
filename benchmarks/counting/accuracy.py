"""Errors of `split` beside its peers: `python -m benchmarks.counting.accuracy [PART ...]`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

import demarcate
from benchmarks import peers
from benchmarks.data import CELL_SETS, OUTPUT, SHARED, score
from demarcate.geometry.overlaps import Overlaps
from training.counting import simulate
from training.counting.scenes import labelled
from training.counting.simulate import LabelledMask

Row = dict[str, Any]


def _validation(name: str) -> list[LabelledMask]:
    return labelled(SHARED / "data" / "cells", name, "validation")


def _split(scene: LabelledMask, **options: Any) -> Any:
    return demarcate.split(scene.mask, spacing=scene.spacing, **options)


def _watershed(scene: LabelledMask) -> np.ndarray:
    if scene.mask.ndim == 2:
        return peers.watershed(scene.mask)
    return peers.watershed_3d(scene.mask, scene.spacing)


def _errors(truth: np.ndarray, labels: np.ndarray) -> int:
    return int(Overlaps.of(truth, labels).counts(least=20)[1:].sum())


def _compare(name: str, scenes: Sequence[LabelledMask], **variants: Row) -> Row:
    """The errors of the peers, then those of `split` with each variant's options."""

    def errors(method: Callable[..., np.ndarray], *arguments: Row) -> int:
        return sum(_errors(scene.truth * scene.mask, method(scene, *arguments)) for scene in scenes)

    row = {"set": name, "not split": errors(lambda scene: peers.components(scene.mask))}
    row["watershed"] = errors(_watershed)
    for title, options in variants.items():
        row[title] = errors(lambda scene, own: _split(scene, **own).labels, options)
    return row


def rules() -> Iterator[Row]:
    """Errors with boundaries by pixel replication, and K by each rule."""
    variants = {rule: {"rule": rule, "method": "pr"} for rule in ("learned", "aic", "bic", "gap")}
    for name in CELL_SETS:
        yield _compare(name, _validation(name), **variants)


def _errors_by_object(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """An object's errors: itself if it is spurious, and each missed one that lies mostly in it."""
    both = truth > 0
    shared = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(shared, (truth[both], labels[both]), 1)
    true_sizes, sizes = shared.sum(axis=1), shared.sum(axis=0)
    match = 3 * shared > true_sizes[:, None] + sizes
    missed = ~match.any(axis=1) & (true_sizes >= 20)
    spurious = ~match.any(axis=0) & (sizes >= 20)
    return (spurious + np.bincount(shared[missed].argmax(axis=1), minlength=len(sizes)))[1:]


def details() -> Iterator[Row]:
    """By shape: outlines, lone objects that are cut, and errors in the least confident tenth."""
    for name in CELL_SETS:
        truths, found = zip(*((s.truth, _split(s)) for s in _validation(name)), strict=True)
        labels = [objects.labels for objects in found]
        errors = np.concatenate(list(map(_errors_by_object, truths, labels)))
        order = np.argsort(np.concatenate([objects.confidence for objects in found]))
        share = errors[order[: len(order) // 10]].sum() / errors.sum()
        yield {"set": name, **score(truths, labels), "least confident tenth": round(share, 2)}


def scales() -> Iterator[Row]:
    """The change in the count, in per cent, when masks are resized (stacks: within the plane)."""
    for name in CELL_SETS:
        scenes, row = _validation(name), {}
        count = sum(len(_split(scene)) for scene in scenes)
        for factor in (0.5, 3):
            resized = sum(len(_split(_resized(scene, factor))) for scene in scenes)
            row[f"{factor}x"] = round(100 * (resized / count - 1), 1)
        yield {"set": name, "count": count, **row}


def _resized(scene: LabelledMask, factor: float) -> LabelledMask:
    factors = [1, factor, factor][-scene.mask.ndim :]
    mask = ndimage.zoom(scene.mask, factors, order=0, grid_mode=True, mode="nearest")
    return scene._replace(mask=mask, spacing=tuple(np.divide(scene.spacing, factors)))


def simulated() -> Iterator[Row]:
    """Errors on kinds of mask that no set has. No seed here is used in training."""
    rng = np.random.default_rng(2024)
    cases: dict[str, Row] = {
        "mixed droplets": {"kind": "droplets", "spread": 0.6},
        "none alone": {"kind": "ellipses", "touching": 1.0, "count": 5},
    }
    for name, case in cases.items():
        radii = (7, 12, 20) * (30 if name == "none alone" else 6)
        truths = [simulate.clumps(radius=r, rng=rng, overlap=0.15, **case) for r in radii]
        yield _compare(name, [LabelledMask(t, t > 0, (1.0, 1.0)) for t in truths], shape={})
    real = _validation("bbbc039")
    holed = [s._replace(mask=simulate.punch_holes(s.truth, s.spacing, rng)) for s in real]
    yield _compare("bbbc039 with holes", holed, shape={})


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    part.__name__: part for part in (rules, details, scales, simulated)
}


def main() -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or PARTS:
        if name not in PARTS:
            sys.exit(f"The parts are: {', '.join(PARTS)}.")
        table = pd.DataFrame(PARTS[name]())
        table.to_csv(OUTPUT / f"counting-{name}.csv", index=False)
        print(f"{PARTS[name].__doc__}\n{table.to_string(index=False)}\n", flush=True)


if __name__ == "__main__":
    main()
