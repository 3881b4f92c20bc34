"""Simulated movies with exact truth: cells that drift, crowd, divide, die and go undetected."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.linalg import expm
from scipy.spatial import KDTree

from demarcate.geometry.ellipses import unit_ball
from training.tracking.lineages import LabelledMovie
from training.tracking.outlines import Template, ellipse


@dataclass(frozen=True)
class Scenario:
    """A kind of movie. Lengths and speeds are in radii of a typical cell, rates for each frame."""

    shape: tuple[int, ...] = (256, 256)
    spacing: tuple[float, ...] = (1.0, 1.0)
    frames: int = 40
    radius: float = 11.0
    """In the units of `spacing`."""
    outlines: tuple[Template, ...] = ()
    """The cells' shapes are drawn from these. Without any, they are ellipses."""
    aspect: float = 2.2
    """The most by which an ellipse is longer than it is wide."""
    wobble: float = 0.0
    """How far outlines stray from their true course, anew in each frame."""
    cover: float = 0.2
    """The cells' summed size in the first frame, as a share of the field."""
    size_spread: float = 0.12
    micronuclei: float = 0.0
    """The share of cells that have under half the radius, as micronuclei do."""
    speed: float = 0.2
    step_spread: float = 0.0
    """The spread of the logarithm of a step's length."""
    persistence: float = 0.7
    drift: float = 0.1
    overlap: float = 0.5
    """The largest share of a cell that another may cover."""
    division: float = 0.008
    parting: float = 0.75
    """How far from their mother's centre the daughters first appear."""
    daughter_size: float = 0.55
    """As a share of the mother's."""
    death: float = 0.002
    dropout: float = 0.003
    """The chance that a cell is missing from a frame."""


@dataclass
class Cell:
    label: int
    outline: Template
    samples: np.ndarray
    """Points spread over the outline's inside, by which overlap is measured."""
    centre: np.ndarray
    rotation: np.ndarray
    radius: float
    adult_radius: float
    velocity: np.ndarray
    parent: int = 0
    age: int = 100

    def depth(self, points: np.ndarray) -> np.ndarray:
        return self.outline.depth((points - self.centre) @ self.rotation / self.radius)

    def covered_by(self, other: "Cell") -> float:
        points = self.samples @ self.rotation.T * self.radius + self.centre
        return float(np.mean(other.depth(points) > 0))


def _turn(d: int, angle: float, rng: np.random.Generator) -> np.ndarray:
    """A random rotation, whose angle about each axis has the standard deviation `angle`."""
    upper = np.triu(rng.normal(0, angle, (d, d)), 1)
    return expm(upper - upper.T)


class _Simulation:
    """Cells on a torus that is wider than the field, so that they enter and leave."""

    def __init__(self, scene: Scenario, rng: np.random.Generator) -> None:
        self.scene, self.rng, self.d = scene, rng, len(scene.shape)
        self.labels = count(1)
        self.margin = 2.5 * scene.radius
        self.extent = np.multiply(scene.shape, scene.spacing) + 2 * self.margin
        heading = rng.normal(size=self.d)
        self.drift = heading / np.linalg.norm(heading) * scene.drift * scene.radius
        number = round(
            scene.cover * self.extent.prod() / (unit_ball(self.d) * scene.radius**self.d)
        )
        self.cells = [self._cell(rng.uniform(0, self.extent) - self.margin) for _ in range(number)]
        self._push_apart()

    def _step(self) -> np.ndarray:
        scene = self.scene
        length = scene.speed * scene.radius * self.rng.lognormal(0, scene.step_spread)
        return self.rng.normal(0, length / self.d**0.5, self.d)

    def _cell(self, centre: np.ndarray) -> Cell:
        scene, rng = self.scene, self.rng
        if scene.outlines:
            outline = scene.outlines[rng.integers(len(scene.outlines))]
        else:
            outline = ellipse(self.d, scene.aspect, rng)
        points = rng.uniform(-outline.reach, outline.reach, (500 * (self.d - 1) ** 2, self.d))
        radius = scene.radius * np.exp(rng.normal(0, scene.size_spread))
        radius *= 0.45 if rng.random() < scene.micronuclei else 1
        samples, rotation = points[outline.depth(points) > 0], _turn(self.d, 9, rng)
        return Cell(
            next(self.labels), outline, samples, centre, rotation, radius, radius, self._step()
        )

    def _daughters(self, mother: Cell) -> list[Cell]:
        axis = _turn(self.d, 9, self.rng)[0] * self.scene.parting * mother.radius
        radius = mother.radius * self.scene.daughter_size ** (1 / self.d)
        return [
            replace(
                self._cell(mother.centre + side * axis),
                radius=radius,
                velocity=side * axis * self.scene.speed,
                parent=mother.label,
                age=0,
            )
            for side in (-1, 1)
        ]

    def _push_apart(self) -> None:
        """Move cells away from each other until none is covered by more than the limit."""
        centres = np.array([cell.centre for cell in self.cells]).reshape(-1, self.d)
        pairs = sorted(KDTree(centres).query_pairs(3.5 * self.scene.radius))
        moved = set(range(len(self.cells)))
        for _ in range(200):
            check, moved = moved, set()
            for i, j in pairs:
                a, b = self.cells[i], self.cells[j]
                if (i in check or j in check) and self._too_close(a, b):
                    push = (a.centre - b.centre) / np.linalg.norm(a.centre - b.centre)
                    a.centre = a.centre + 0.04 * self.scene.radius * push
                    b.centre = b.centre - 0.04 * self.scene.radius * push
                    moved |= {i, j}
            if not moved:
                return

    def _too_close(self, a: Cell, b: Cell) -> bool:
        reach = a.radius * a.outline.reach + b.radius * b.outline.reach
        if np.linalg.norm(a.centre - b.centre) > reach:
            return False
        return max(a.covered_by(b), b.covered_by(a)) > self.scene.overlap

    def advance(self) -> None:
        scene, rng = self.scene, self.rng
        shift = self.drift + rng.normal(0, 0.3 * scene.drift * scene.radius, self.d)
        cells = []
        for cell in self.cells:
            fresh = (1 - scene.persistence**2) ** 0.5 * self._step()
            cell.velocity = scene.persistence * cell.velocity + fresh
            cell.centre = cell.centre + cell.velocity + shift
            cell.rotation = _turn(self.d, 0.4 * scene.speed, rng) @ cell.rotation
            cell.radius += 0.06 * (cell.adult_radius - cell.radius)
            cell.radius *= np.exp(rng.normal(0, 0.01 + scene.wobble / 3))
            cell.age += 1
            wrapped = (cell.centre + self.margin) % self.extent - self.margin
            if not np.allclose(wrapped, cell.centre):
                cells.append(replace(self._cell(wrapped), velocity=cell.velocity))
            elif cell.age > 15 and rng.random() < scene.division:
                cells += self._daughters(cell)
            elif rng.random() >= scene.death:
                cells.append(cell)
        self.cells = cells
        self._push_apart()

    def draw(self) -> np.ndarray:
        """Where cells overlap, a pixel belongs to the one in which it lies deepest."""
        scene = self.scene
        labels, deepest = np.zeros(scene.shape, np.int32), np.zeros(scene.shape)
        for cell in self.cells:
            reach = cell.radius * (cell.outline.reach + 3 * scene.wobble)
            low = np.maximum(np.floor((cell.centre - reach) / scene.spacing), 0).astype(int)
            high = np.minimum((cell.centre + reach) / scene.spacing + 1, scene.shape).astype(int)
            if self.rng.random() < scene.dropout or (high <= low).any():
                continue
            box = tuple(map(slice, low, high))
            points = np.mgrid[box].reshape(self.d, -1).T * scene.spacing
            if scene.wobble:
                waves = self.rng.normal(0, 2 / cell.radius, (self.d, 6))
                ripple = np.sin(points @ waves + self.rng.uniform(0, 2 * np.pi, 6))
                points = (
                    points
                    + ripple @ self.rng.normal(0, scene.wobble * cell.radius, (6, self.d)) / 3**0.5
                )
            depth = cell.depth(points).reshape(high - low)
            labels[box][depth > deepest[box]] = cell.label
            deepest[box] = np.maximum(deepest[box], depth)
        return labels


def frames(scene: Scenario, seed: int) -> Iterator[tuple[np.ndarray, dict[int, int]]]:
    """Each frame's true labels, and the mothers of the cells that have one."""
    simulation = _Simulation(scene, np.random.default_rng(seed))
    for _ in range(scene.frames):
        yield (
            simulation.draw(),
            {cell.label: cell.parent for cell in simulation.cells if cell.parent},
        )
        simulation.advance()


def simulate(scene: Scenario, seed: int) -> LabelledMovie:
    """A whole movie in memory."""
    labels, families = zip(*frames(scene, seed), strict=True)
    parents = {child: mother for family in families for child, mother in family.items()}
    return LabelledMovie(np.stack(labels), parents, scene.spacing)
