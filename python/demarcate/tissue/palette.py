"""Find the colours that a model knows in an image with another stain, exposure or white balance.

A palette is a mixture of a few colours for each class. It is moved onto the new pixels by
expectation maximisation, with the classes' shares left free: an image of one tissue then needs no
move at all, where matching means or histograms would spread it over all the classes.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from demarcate.core.kmeans import kmeans
from demarcate.tissue.record import Matrix, StoredPart, Vector

_COLOURS, _ROUNDS, _DEGREES = 4, 15, 6
_STIFFNESS, _RIGIDITY = 0.05, 0.5
"""How firmly a move keeps the palette's shape and size, and how firmly a shift does."""
_MOVE_COST, _DISTANCE_COST, _ABSENCE_COST = 0.3, 0.5, 0.3
"""In log-likelihood for each pixel: what a move, its length and a class not found must earn."""
_GUIDED_COST = 0.1
"""That of a move's length where strokes vouch for it."""
_FIRST_BLUR, _LAST_BLUR = 0.1, 0.003
"""Added to every colour's variance, as shares of that between the classes."""
_RARE = 0.01
"""A class with a smaller share has less say in the move. Larger ones all have the same."""


class Match(NamedTuple):
    score: float
    mapping: np.ndarray
    """From a colour of the image, with a 1 appended, to that of the model."""
    excess: float
    """The scatter that the palette leaves unexplained, over that between its classes."""
    chances: np.ndarray
    """(components, pixels)"""
    is_moved: bool
    dwindling: np.ndarray
    """The logarithm of each component's share over that in the palette, if it has fallen."""


class Palette(StoredPart):
    """The colours of the classes in an image that taught the model."""

    colours: Matrix
    scatters: Matrix
    """For each colour, the covariance of its pixels as a row."""
    shares: Vector
    components: tuple[Annotated[int, Field(ge=0)], ...]
    mapping: Matrix
    """As in `Match`."""

    @classmethod
    def fit(
        cls, colours: np.ndarray, members: np.ndarray, mapping: np.ndarray | None = None
    ) -> Self:
        """From (features, pixels) and the component of each."""
        rows, size = [], len(colours)
        mapping = np.eye(size, size + 1) if mapping is None else mapping
        for component in np.unique(members).tolist():
            centres, nearest = kmeans(own := colours[:, members == component], _COLOURS, seed=0)
            scatter = np.cov(own - centres[nearest].T, bias=True).ravel()
            sizes = np.bincount(nearest) / len(members)
            rows += [(c, scatter, n, component) for c, n in zip(centres, sizes, strict=True)]
        columns = zip(cls.model_fields, zip(*rows, strict=True), strict=False)
        return cls.model_validate(dict(columns) | {"mapping": mapping})

    def suits(self, features: int, components: int) -> bool:
        count = len(self.components)
        shapes = self.colours.shape, self.scatters.shape, self.shares.shape, self.mapping.shape
        if shapes != ((count, features), (count, features**2), (count,), (features, features + 1)):
            return False
        scatters = self.scatters.reshape(count, features, features)
        return (
            max(self.components) < components
            and self.shares.min() > 0
            and np.allclose(scatters, scatters.swapaxes(1, 2), atol=1e-13)
            and np.linalg.eigvalsh(scatters).min() > -1e-13
        )

    def matches(
        self, colours: np.ndarray, allowed: np.ndarray, exposure: float, free: bool
    ) -> Iterator[Match]:
        """The palette as it is, at another `exposure` and, if `free`, moved from four starts.

        `colours` is (pixels, features), and `allowed` tells the components that each may have.
        """
        ones, known, mean = np.ones(colours.shape[1]), self.shares @ self.colours, colours.mean(0)
        for gain in dict.fromkeys([1.0, exposure]):
            yield self._match(colours, allowed, gain * ones, 0 * ones, None)
        balance = np.divide(mean, known, ones.copy(), where=mean * known > 0).clip(1 / 8, 8)
        for shift in (0 * ones, mean - known) * free:
            yield self._match(colours, allowed, ones, shift, _RIGIDITY)
        for gains in (ones, balance) * free:
            yield self._match(colours, allowed, gains, 0 * ones, _STIFFNESS)

    def _match(
        self,
        pixels: np.ndarray,
        allowed: np.ndarray,
        gains: np.ndarray,
        shift: np.ndarray,
        stiffness: float | None,
    ) -> Match:
        """From the colours times `gains` plus `shift`, where they stay without a `stiffness`."""
        (count, size), known, free = pixels.shape, self.colours, stiffness is not None
        owners = np.eye(allowed.shape[1])[list(self.components)]
        kin, scatters = owners @ owners.T, self.scatters.reshape(-1, size, size)
        usual, possible = kin @ self.shares, allowed @ owners.T + 1e-9
        means = (kin * self.shares / usual @ known)[np.unique(self.components, True)[1]]
        contrast = max(means.var(axis=0).sum() or np.trace(scatters[0]), 1e-9)
        stiff = (stiffness or 0) * contrast
        least = _LAST_BLUR * contrast * (free or gains[0] ** 2)
        linear = start = np.diag(gains)
        placed, shares, scale, excess = known * gains + shift, usual, 1.0, _FIRST_BLUR * contrast
        for _ in range(_ROUNDS):
            spreads = linear @ scatters @ linear.T
            logs, pull = _student(pixels, placed, spreads + (excess + least) * np.eye(size))
            top = logs.max(axis=1, keepdims=True)
            chances = np.exp(logs - top) * possible * (self.shares * shares / usual)
            chances /= (total := chances.sum(axis=1, keepdims=True))
            shares, held = kin @ chances.mean(axis=0) + 0.02 * usual, chances * pull
            sizes = held.sum(axis=0) + 1e-9
            found, say = held.T @ pixels / sizes[:, None], sizes / (shares + _RARE)
            say /= say.sum()
            old, new = known - say @ known, found - say @ found
            if free:
                along, length = (say @ (old * gains * v).sum(axis=1) for v in (new, old * gains))
                scale = max((along + stiff) / (length + stiff), 0.05)
                linear = _regression(old, new, say, stiff, scale * start)
                placed = old @ linear.T + say @ found
            explained = (placed * (2 * found - placed)).sum(axis=1) + np.trace(spreads, 0, 1, 2)
            excess = max((held.T @ pixels**2).sum() - sizes @ explained, 0) / count / size
        back, offset, gain = np.diag(1 / gains), np.zeros(size), scale * gains.mean()
        seen = chances.mean(axis=0) @ owners
        # One tissue alone can be moved onto any class, so it should go to the nearest.
        is_alone = seen.max() > 1 - _RARE / 2
        distance = np.log1p(10 * say @ ((placed - known) ** 2).sum(axis=1) / contrast)
        cost = ((_DISTANCE_COST if allowed.all() else _GUIDED_COST) + is_alone) * distance
        cost += _ABSENCE_COST * (_RARE / (seen + _RARE)).sum()
        if free:
            back = _regression(new, old, say, stiff * gain**2, back / scale)
            offset = say @ known - back @ (say @ found)
            distortion = size * ((linear - scale * start) ** 2).sum() / (linear**2).sum()
            cost += _MOVE_COST + np.log1p(3 * distortion) + np.log(gain) ** 2
        mapping = self.mapping @ np.block([[back, offset[:, None]], [np.zeros(size), 1]])
        score = float(np.mean(np.log(total) + top) - cost)
        dwindling = np.log((seen + _RARE / 10) / (self.shares @ owners + _RARE / 10)).clip(max=0)
        excess /= contrast * gain**2
        return Match(score, mapping, excess, (chances @ owners).T, free, dwindling)


def _student(
    pixels: np.ndarray, centres: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(pixels, centres): the log-density under heavy tails, and the weight that those leave."""
    size, whitening = pixels.shape[1], np.linalg.inv(np.linalg.cholesky(spreads))
    squares = ((whitening @ (pixels.T - centres[..., None])) ** 2).sum(axis=1).T
    pull = (_DEGREES + size) / (_DEGREES + squares)
    return (_DEGREES + size) / 2 * np.log(pull) + np.linalg.slogdet(whitening)[1], pull


def _regression(
    old: np.ndarray, new: np.ndarray, weights: np.ndarray, stiffness: float, prior: np.ndarray
) -> np.ndarray:
    """The matrix that takes the rows of `old` to those of `new`, drawn towards `prior`."""
    gram = (old.T * weights) @ old + stiffness * np.eye(len(prior))
    return np.linalg.solve(gram, (old.T * weights) @ new + stiffness * prior.T).T
