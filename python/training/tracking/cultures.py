"""Short simulated movies that teach the linker: nuclei, crawling cells, sheets and colonies.

Lengths are in radii of a typical cell, and rates are for one frame.
"""

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree
from skimage.segmentation import clear_border

from demarcate.geometry.ellipses import unit_ball
from training.tracking.lineages import LabelledMovie

KINDS = (
    "nuclei",
    "nuclei",
    "nuclei",
    "crawlers",
    "sheet",
    "sheet",
    "sheet",
    "rods",
    "rods",
    "buds",
)
_SUBSTEPS = 3


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


class Culture:
    """Cells on a torus that is wider than the field. Every parameter is drawn at random."""

    def __init__(self, kind: str, rng: np.random.Generator) -> None:
        self.kind, self.rng = kind, rng
        between, often = self.between, self.often
        self.colony, sheet = kind in ("rods", "buds"), kind == "sheet"
        self.d = d = 3 if not self.colony and often(0.1) else 2
        free = not (self.colony or sheet)
        count = between(2, 20) if often(0.2) and not sheet else between(40, 130)
        cover = 1.0 if sheet else 0.08 if self.colony else between(0.04, 0.55) / (d - 1)
        self.side = max((count * unit_ball(d) / cover) ** (1 / d), 9)
        self.speed = between(0.02, 0.5 if sheet else 0.2 if self.colony else 1.3)
        self.flow = often(0.6) * between(0.05, 0.2 if self.colony else 0.6 if sheet else 1.5)
        self.drift = often(0.5) * between(0.02, 0.6) * _unit(rng.normal(size=d))
        self.persistence, self.step_spread = rng.uniform(0, 0.9), rng.uniform(0, 0.7)
        self.turning = between(0.02, 0.6) * (0.1 if kind == "rods" else 1)
        self.size_spread = rng.uniform(0.05, 0.4)
        self.size_noise = between(0.04, 0.35) if sheet else between(0.01, 0.15)
        self.aspect = between(2.2, 7) if kind == "rods" else between(1.1, 2.4)
        self.cycle = between(3, 25) if self.colony else between(6, 60 if sheet else 200)
        self.softness = rng.uniform(0.55, 1.1) if free else 0.85 if sheet else 1.0
        self.parting = rng.uniform(0.55, 1.5) if free else rng.uniform(0.5, 0.8)
        self.daughter_size = 0.5 if self.colony else rng.uniform(0.25 if free else 0.45, 0.7)
        self.regrowth = 0.04 if self.colony else between(0.04, 0.5)
        """How fast a daughter makes up the size that is usual for her age."""
        self.inequality = between(0.03, 0.25)
        self.death = 0.7 / self.cycle if sheet else often(0.6) * between(0.001, 0.02)
        self.last_size, self.leaving = between(0.15, 1), rng.uniform(0.3, 1)
        """What a dying cell shrinks towards, and its chance to be gone in the next frame."""
        self.arrival = often(0.4) * between(0.001, 0.02)
        self.waves = rng.normal(0, 1 / between(3, 15), (6, d))
        self.currents, self.phases = rng.normal(size=(6, d)) / (3 * d) ** 0.5, rng.uniform(0, 7, 6)
        self.rounding = free and often(0.7) and rng.uniform(0.2, 1.4)
        """How far a cell jumps in the frames around its division."""
        self.mitosis = between(0.5, 5) if self.rounding else 0.0
        """The frames for which a mother looks condensed, or rounded up."""
        self.condensed_size, self.condensed_aspect = rng.uniform(0.3, 1), between(1, 3)
        self.anaphase = (
            between(0.5, 3) if self.rounding and kind == "nuclei" and often(0.7) else 0.0
        )
        """The frames for which daughters are thin plates of chromosomes that face each other."""
        self.plate_aspect = between(1.5, 3.5)
        if self.rounding:
            self.cycle = between(12, 100)
        if kind == "crawlers":
            self.aspect, self.size_noise = between(1.5, 4), between(0.05, 0.3)
            self.turning, self.condensed_aspect = between(0.1, 0.8), 1.1
        self.parents: dict[int, int] = {}
        self.used = 0
        self.cells = self._new(int(rng.integers(1, 5)) if self.colony else round(count))
        if self.colony:
            self.cells["place"] = rng.normal(self.side / 2, 4, self.cells["place"].shape)
        if kind == "nuclei" and often(0.4):
            self._add_micronuclei()
        self._push(20)
        for _ in range(200 if self.colony else 3):
            if self.colony and len(self.cells) * 2 ** (6 / self.cycle) > count:
                break
            self.advance()

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def often(self, chance: float) -> bool:
        return bool(self.rng.random() < chance)

    def _new(self, n: int) -> np.ndarray:
        rng, vector = self.rng, (float, self.d)
        numbers = ("size", "adult", "aspect", "age", "rate", "motility", "brightness", "fading")
        vectors = [(name, vector) for name in ("place", "axis", "velocity")]
        cells = np.zeros(n, [("id", int), *vectors, *((name, float) for name in numbers)])
        cells["id"], self.used = self.used + 1 + np.arange(n), self.used + n
        cells["place"] = rng.uniform(0, self.side, (n, self.d))
        cells["axis"] = _unit(rng.normal(size=(n, self.d)))
        cells["velocity"] = rng.normal(0, self.speed / self.d**0.5, (n, self.d))
        cells["age"], cells["rate"] = rng.random(n), rng.lognormal(0, 0.2, n) / self.cycle
        cells["adult"] = rng.lognormal(0, self.size_spread, n)
        cells["size"] = cells["adult"] * 2 ** (cells["age"] - 0.5)
        cells["aspect"] = self.aspect ** rng.uniform(0.3, 1.3, n)
        cells["motility"], cells["brightness"] = rng.lognormal(
            0, [[self.step_spread / 2], [0.3]], (2, n)
        )
        return cells

    def _add_micronuclei(self) -> None:
        """Small, dim bodies beside some nuclei, which never divide."""
        hosts = self.cells[self.rng.random(len(self.cells)) < self.between(0.04, 0.3)]
        small, n = self._new(len(hosts)), len(hosts)
        small["place"] = hosts["place"] + 1.5 * _unit(self.rng.normal(size=(n, self.d)))
        small["size"] = small["adult"] = self.rng.uniform(0.08, 0.35, n)
        small["age"], small["rate"], small["velocity"] = 0.5, 1e-3, hosts["velocity"]
        small["brightness"] *= self.rng.uniform(0.3, 1, n)
        self.cells = np.concatenate([self.cells, small])

    def radii(self) -> tuple[np.ndarray, np.ndarray]:
        """Half of each cell's length and width. A rod grows only in length."""
        size, aspect = self.cells["size"], self.cells["aspect"]
        if self.kind == "rods":
            width = np.full(len(size), self.aspect**-0.5)
            return np.maximum(size / width, width), width
        condensed = np.clip(3 * (self.mitosis - (1 - self.cells["age"]) / self.cells["rate"]), 0, 1)
        condensed *= self.mitosis > 0
        size = size * self.condensed_size**condensed
        aspect = aspect ** (1 - condensed) * self.condensed_aspect**condensed
        if self.anaphase:
            plate = np.clip(1.3 - self.cells["age"] / self.cells["rate"] / self.anaphase, 0, 1)
            size = size * self.condensed_size ** (plate / 2)
            aspect = aspect ** (1 - plate) * self.plate_aspect**plate
        width = (size / aspect) ** (1 / self.d)
        return width * aspect, width

    def _push(self, rounds: int) -> None:
        """Each cell is a row of beads, and beads of different cells repel each other."""
        cells, (long, width) = self.cells, self.radii()
        along = np.linspace(-1, 1, 6 if self.kind == "rods" else 2)
        owner = np.repeat(np.arange(len(cells)), len(along))
        lever, reach = np.outer(long - width, along).ravel(), width[owner] * self.softness
        for _ in range(rounds * (len(cells) > 1)):
            beads = (cells["place"][owner] + lever[:, None] * cells["axis"][owner]) % self.side
            tree = KDTree(beads % self.side, boxsize=self.side)
            pairs = tree.query_pairs(2.2 * reach.max(), output_type="ndarray")
            a, b = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]].T
            apart = (beads[a] - beads[b] + self.side / 2) % self.side - self.side / 2
            depth = np.maximum(1.1 * (reach[a] + reach[b]) - np.linalg.norm(apart, axis=1), 0)
            force, ends = _unit(apart) * depth[:, None], np.concatenate([a, b])
            force, shift = np.concatenate([force, -force]), np.zeros((2, *cells["place"].shape))
            np.add.at(shift[0], owner[ends], force)
            np.add.at(shift[1], owner[ends], force * (lever / long[owner] ** 2)[ends, None])
            # The more contacts, the smaller the step: a packed sheet would otherwise shake.
            contacts = np.bincount(owner[ends], np.tile(depth > 0, 2), len(cells))
            shift /= np.maximum(contacts, 3)[:, None]
            cells["place"] += shift[0]
            cells["axis"] = _unit(cells["axis"] + shift[1])

    def _divide(self) -> None:
        rng, due = self.rng, self.cells["age"] >= 1
        mothers, long = self.cells[due], self.radii()[0][due]
        n, rods = len(mothers), self.kind == "rods"
        share = np.clip(rng.normal(0, self.inequality, n), -0.6, 0.6)
        axis = _unit(mothers["axis"] + rng.normal(0, 0 if rods else 0.8, (n, self.d)))
        if self.mitosis:  # chromosomes part across their plate
            axis = rng.normal(size=(n, self.d))
            axis = _unit(axis - 0.7 * mothers["axis"] * (axis * mothers["axis"]).sum(1)[:, None])
        plate = _unit(mothers["axis"] - axis * (axis * mothers["axis"]).sum(1)[:, None])
        if self.kind == "buds":
            buds = self._new(n)
            buds["place"] = mothers["place"] + axis * long[:, None]
            buds["size"], buds["age"], self.cells["age"][due] = 0.15, 0, 0.3
            self.cells = np.concatenate([self.cells, buds])
            return
        reach = long / 2 if rods else self.parting * mothers["size"] ** (1 / self.d)
        size = mothers["size"] * self.daughter_size * rng.lognormal(0, 0.15 * (not rods), n)
        daughters = [self._new(n), self._new(n)]
        for side, cells in zip((-1, 1), daughters, strict=True):
            cells["place"] = mothers["place"] + side * axis * (reach * (1 - side * share))[:, None]
            cells["size"] = size * (1 + side * share)
            cells["age"], cells["brightness"] = 0, mothers["brightness"] * rng.lognormal(0, 0.08, n)
            if rods:
                cells["axis"] = _unit(axis + rng.normal(0, 0.08, axis.shape))
            else:
                cells["velocity"] += side * axis * self.speed
            if self.anaphase:
                cells["axis"] = _unit(plate + rng.normal(0, 0.2, axis.shape))
            self.parents |= zip(cells["id"].tolist(), mothers["id"].tolist(), strict=True)
        self.cells = np.concatenate([self.cells[~due], *daughters])

    def advance(self) -> None:
        rng, cells, n = self.rng, self.cells, len(self.cells)
        cells["fading"] += (cells["fading"] > 0) | (rng.random(n) < self.death)
        gone = (cells["fading"] > 0) & (rng.random(n) < self.leaving)
        arrivals = self._new(rng.binomial(n, self.arrival))
        arrivals["size"] *= rng.uniform(0.2, 1, len(arrivals))
        self.cells = cells = np.concatenate([cells[~gone], arrivals])
        n = len(cells)
        spread = self.speed * cells["motility"] * rng.lognormal(0, self.step_spread, n)
        fresh = rng.normal(size=(n, self.d)) * spread[:, None] / self.d**0.5
        cells["velocity"] *= self.persistence
        cells["velocity"] += (1 - self.persistence**2) ** 0.5 * fresh
        cells["axis"] = _unit(cells["axis"] + rng.normal(0, self.turning, (n, self.d)))
        cells["aspect"] = np.maximum(cells["aspect"] * rng.lognormal(0, self.turning / 4, n), 1)
        cells["aspect"] **= np.where(cells["aspect"] > 1.5 * self.aspect, 0.8, 1)
        if self.rounding:
            self._round_up()
        self.phases += rng.normal(0, 0.4, 6)
        shift = self.drift * (1 + rng.normal(0, 0.5, self.d))
        for _ in range(_SUBSTEPS):
            self._move(shift)

    def in_mitosis(self) -> np.ndarray:
        """From 0 to 1 for each cell. It is highest in the frames next to a division."""
        frames = np.minimum(self.cells["age"], 1 - self.cells["age"]) / self.cells["rate"]
        return np.clip(1.5 - frames / 3, 0, 1) * bool(self.rounding)

    def _round_up(self) -> None:
        """Cells in mitosis tumble and jump. Now and then another does too."""
        rng, cells, n = self.rng, self.cells, len(self.cells)
        loose = np.maximum(self.in_mitosis(), rng.random(n) < 0.015)
        cells["place"] += loose[:, None] * rng.normal(0, self.rounding / self.d**0.5, (n, self.d))
        cells["axis"] = _unit(cells["axis"] + loose[:, None] * rng.normal(0, 0.7, (n, self.d)))
        cells["aspect"] = (cells["aspect"] * rng.lognormal(0, 0.35 * loose)).clip(1, 3.5)
        cells["size"] *= rng.lognormal(0, 0.15 * loose)
        cells["brightness"] *= rng.lognormal(0, 0.15 * loose)

    def _move(self, shift: np.ndarray) -> None:
        cells = self.cells
        flow = self.flow * np.sin(cells["place"] @ self.waves.T + self.phases) @ self.currents
        cells["place"] += (cells["velocity"] + flow + shift) / _SUBSTEPS
        cells["age"] += cells["rate"] / _SUBSTEPS * (cells["fading"] == 0)
        goal = cells["adult"] * 2 ** (cells["age"] - 0.5)
        goal *= np.where(cells["fading"] > 0, self.last_size, 1)
        pull = np.where((cells["fading"] > 0) & (not self.colony), 0.34, self.regrowth)
        cells["size"] *= 2 ** (cells["rate"] / _SUBSTEPS) * (goal / cells["size"]) ** (pull / 2)
        self._divide()
        self._push(8 if self.colony else 2)
        inside = (cells := self.cells)["place"] // self.side == 0
        wrapped = ~inside.all(axis=1)
        cells["id"][wrapped] = self._new(wrapped.sum())["id"]
        cells["place"] %= self.side

    def draw(self, spacing: np.ndarray, margin: float) -> np.ndarray:
        """A pixel belongs to the cell in which it lies deepest. A sheet leaves none empty."""
        shape = np.maximum((self.side - 2 * margin) / spacing, 2).astype(int)
        labels, deepest = np.zeros(shape, np.int32), np.full(shape, np.inf)
        noise = self.rng.lognormal(0, self.size_noise / 2, (2, len(self.cells)))
        extent = 1.6 if self.kind == "sheet" else 1.0
        for cell, long, width in zip(self.cells, *(self.radii() * noise), strict=True):
            centre, reach = cell["place"] - margin, extent * max(long, width)
            low = np.maximum((centre - reach) / spacing, 0).astype(int)
            high = np.minimum((centre + reach) / spacing + 1, shape).astype(int)
            if (high <= low).any():
                continue
            box = tuple(map(slice, low, high))
            offsets = [g * s - c for g, s, c in zip(np.ogrid[box], spacing, centre, strict=True)]
            along = np.abs(sum(o * a for o, a in zip(offsets, cell["axis"], strict=True)))
            across = (sum(o**2 for o in offsets) - along**2) / width**2
            rod = self.kind == "rods"
            depth = (
                across + (np.maximum(along - long + width, 0) / width if rod else along / long) ** 2
            )
            won = (depth < extent**2) & (depth < deepest[box])
            labels[box][won], deepest[box][won] = cell["id"], depth[won]
        return labels


def _add_errors(labels: np.ndarray, rate: float, culture: Culture) -> None:
    """As a segmentation does: miss a cell, cut one in two, join two, or see a speck."""
    rng, ids = culture.rng, np.unique(labels)[1:]
    for cell in ids[rng.random(len(ids)) < rate]:
        pixels, fault = np.argwhere(labels == cell), rng.integers(5)
        culture.used += 1
        if fault < 2 or not len(pixels):
            labels[tuple(pixels.T)] = 0
        elif fault == 2:
            along = pixels @ rng.normal(size=labels.ndim)
            labels[tuple(pixels[along < np.quantile(along, rng.uniform(0.1, 0.5))].T)] = (
                culture.used
            )
        elif fault == 3:
            near = labels[binary_dilation(labels == cell, iterations=2) & (labels != cell)]
            labels[tuple(pixels.T)] = near.max(initial=0) or cell
        else:
            corner = rng.integers(0, labels.shape)
            speck = labels[tuple(slice(c, c + rng.integers(2, 7)) for c in corner)]
            speck[speck == 0] = culture.used


def simulate_culture(seed: int, frames: int = 7) -> LabelledMovie:
    """A movie of a random kind, rate and quality."""
    rng = np.random.default_rng(seed)
    culture = Culture(KINDS[seed % len(KINDS)], rng)
    radius = rng.uniform(3, 4) if culture.d == 3 else rng.uniform(5, 9)
    spacing = np.array([1.5, 1, 1][-culture.d :]) / radius
    margin = culture.side / 4 if culture.colony and culture.often(0.5) else 1.5
    faults = culture.often(0.55) * culture.between(0.003, 0.06)
    cleared = culture.d == 2 and culture.side > 14 and culture.often(0.35)
    stride = 2 if culture.often(0.3) and culture.cycle > 8 else 1
    labels, brightness = [], []
    for _ in range(frames):
        labels.append(culture.draw(spacing, margin))
        labels[-1] = clear_border(labels[-1]) if cleared else labels[-1]
        _add_errors(labels[-1], faults, culture)
        labels[-1] *= not culture.often(0.01)
        levels = culture.cells["brightness"] * (1 + culture.in_mitosis())
        brightness.append(dict(zip(culture.cells["id"].tolist(), levels.tolist(), strict=True)))
        for _ in range(stride):
            culture.advance()
    images = None
    if culture.often(0.7 if culture.rounding else 0.4):
        means = np.array(
            [[g.get(cell, 1.0) for cell in range(culture.used + 1)] for g in brightness]
        )
        means *= rng.lognormal(0, culture.between(0.02, 0.5), means.shape)
        images = np.stack([values[frame] for values, frame in zip(means, labels, strict=True)])
    return LabelledMovie(np.stack(labels), culture.parents, tuple(spacing.tolist()), images)
