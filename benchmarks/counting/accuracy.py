"""Errors of `split` beside its peers: `python -m benchmarks.counting.accuracy [PART ...]`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import ndimage

import demarcate
from benchmarks import peers
from benchmarks.counting import simulate, train
from benchmarks.counting.scenes import labelled, with_mask
from benchmarks.counting.simulate import Scene
from benchmarks.data import CELL_SETS, OUTPUT, score

Row = dict[str, Any]


def _split(scene: Scene, use_image: bool = False, **options: Any) -> Any:
    image = scene.image if use_image else None
    return demarcate.split(scene.mask, spacing=scene.spacing, image=image, **options)


def _peer(scene: Scene) -> np.ndarray:
    if scene.mask.ndim == 2:
        return peers.watershed(scene.mask)
    return peers.watershed_3d(scene.mask, scene.spacing)


def _compare(name: str, scenes: Sequence[Scene], **variants: Row) -> Iterator[Row]:
    """The peer's figures, then those of `split` with each variant's options."""
    truths = [scene.truth * scene.mask for scene in scenes]
    peer = score(truths, map(_peer, scenes))
    yield {"set": name, "method": "peer", "ratio": 1.0, **peer}
    for method, options in variants.items():
        own = score(truths, (_split(scene, **options).labels for scene in scenes))
        ratio = round(own["errors"] / max(peer["errors"], 1), 2)
        yield {"set": name, "method": method, "ratio": ratio, **own}


def masks() -> Iterator[Row]:
    """True masks of the validation folders."""
    for name in CELL_SETS:
        scenes = labelled(name, "validation")
        yield from _compare(name, scenes, shape={}, image={"use_image": True}, pr={"method": "pr"})


def thresholds() -> Iterator[Row]:
    """Otsu masks. The truth is stretched to fit them, so that only the splitting is judged."""
    for name in ("bbbc039", "fluorescence"):
        real = labelled(name, "validation")
        scenes = [with_mask(s, peers.otsu(s.image)) for s in real if s.image is not None]
        yield from _compare(name, scenes, shape={}, image={"use_image": True})


def rules() -> Iterator[Row]:
    """The classical rules for K, with boundaries by pixel replication."""
    variants = {rule: {"rule": rule, "method": "pr"} for rule in ("aic", "bic", "gap")}
    for name in CELL_SETS:
        yield from _compare(name, labelled(name, "validation"), **variants)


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


def confidence() -> Iterator[Row]:
    """The share of all errors that a review of the least confident tenth would meet."""
    for name in CELL_SETS:
        results = [(scene.truth, _split(scene)) for scene in labelled(name, "validation")]
        errors = np.concatenate([_errors_by_object(t, found.labels) for t, found in results])
        order = np.argsort(np.concatenate([found.confidence for _, found in results]))
        share = errors[order[: len(order) // 10]].sum() / errors.sum()
        yield {"set": name, "errors": errors.sum(), "in the least confident tenth": round(share, 2)}


def scales() -> Iterator[Row]:
    """The change in the count, in per cent, when masks are resized (stacks: within the plane)."""
    for name in CELL_SETS:
        scenes, row = labelled(name, "validation"), {}
        count = sum(len(_split(scene)) for scene in scenes)
        for factor in (0.5, 3):
            for order, kind in enumerate(("nearest", "linear")):
                resized = sum(len(_split(_resized(scene, factor, order))) for scene in scenes)
                row[f"{factor}x {kind}"] = round(100 * (resized / count - 1), 1)
        yield {"set": name, "count": count, **row}


def _resized(scene: Scene, factor: float, order: int) -> Scene:
    factors = [1, factor, factor][-scene.mask.ndim :]
    mask = ndimage.zoom(
        scene.mask.astype("f4"), factors, order=order, grid_mode=True, mode="nearest"
    )
    return scene._replace(mask=mask > 0.499, spacing=tuple(np.divide(scene.spacing, factors)))


def simulated() -> Iterator[Row]:
    """Other objects than nuclei, and nuclei with holes. No seed here is used in training."""
    rng = np.random.default_rng(2024)
    cases: dict[str, Row] = {kind: {"kind": kind} for kind in simulate.KINDS}
    cases["mixed droplets"] = {"kind": "droplets", "spread": 0.6}
    cases["none alone"] = {"kind": "ellipses", "touching": 1.0, "count": 5}
    cases["3-D ellipsoids"] = {"kind": "ellipses", "spacing": (2.0, 1.0, 1.0), "count": 15}
    for name, case in cases.items():
        options: Row = {"spacing": (1.0, 1.0), "overlap": 0.15, **case}
        radii = (7, 12, 20) * (30 if name == "none alone" else 6)
        radii = (6, 9) * 6 if name.startswith("3-D") else radii
        truths = [simulate.clumps(radius=radius, rng=rng, **options) for radius in radii]
        yield from _compare(name, [Scene(t, t > 0, options["spacing"]) for t in truths], shape={})
    real = labelled("bbbc039", "validation")
    holed = [s._replace(mask=simulate.punch_holes(s.truth, s.spacing, rng)) for s in real]
    yield from _compare("bbbc039 with holes", holed, shape={}, background={"holes": "background"})


def unseen() -> Iterator[Row]:
    """Train the network that scores objects without one set, briefly, and score on that set."""
    real = {name: labelled(name, "train") for name in CELL_SETS}
    for ndim, steps in ((2, 4000), (3, 1000)):
        families = train.families(real, ndim, train.HOLED)
        examples = {family.name: train.gather([family], train.objects_of) for family in families}
        for name in (name for name in real if real[name][0].truth.ndim == ndim):
            others = [part for key in examples if name not in key for part in examples[key]]
            network = train.fit_objects(others, ndim, steps)
            with patch("demarcate.cells.counting.automatic.load_network", return_value=network):
                yield from _compare(name, labelled(name, "validation"), unseen={})


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    part.__name__: part
    for part in (masks, thresholds, rules, confidence, scales, simulated, unseen)
}


def main() -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or [name for name in PARTS if name != "unseen"]:
        if name not in PARTS:
            sys.exit(f"The parts are: {', '.join(PARTS)}.")
        table = pd.DataFrame(PARTS[name]())
        table.to_csv(OUTPUT / f"counting-{name}.csv", index=False)
        print(f"{PARTS[name].__doc__}\n{table.to_string(index=False)}\n", flush=True)


if __name__ == "__main__":
    main()
