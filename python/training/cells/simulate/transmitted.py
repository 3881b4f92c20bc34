"""Pictures of unstained cells, from the phase that they add to the light."""

import numpy as np
from scipy import fft

from training.cells import randomness
from training.cells.simulate.scene import Scene


def adherent(s: Scene) -> np.ndarray:
    """The phase of animal cells, around 1: a thin edge, a thick middle, and organelles."""
    if s.real is not None:
        return 1.5 * s.real * s.texture(0.015, 0.04, 0.12)
    body = s.uniform(0.1, 0.6) * s.inside + s.dome ** s.uniform(0.8, 3) * s.uniform(0.2, 0.8)
    body += s.uniform(0, 0.6) * s.inside * np.exp(-0.35 * s.from_nucleus**2)
    granules = s.wide(0.03, 0.2) * s.noise(0.012, 0.035) + s.wide(0.02, 0.12) * s.noise(0.04, 0.1)
    body *= 1 + granules * (1 - s.uniform(0.3, 0.9) * s.nucleus)
    body *= s.texture(0.08, 0.25, 0.3)
    body += s.nucleus * (s.uniform(-0.2, 0.1) + s.uniform(0, 0.6) * s.spots(0.03, 0.06, 1.1))
    body -= s.uniform(0, 0.3) * s.rim(0.02, 0.06) * body
    body += s.uniform(0, 0.4) * s.inside * s.spots(0.012, 0.03, s.uniform(1.2, 2.5))
    return body * s.each(0.25) + s.some(s.uniform(0, 0.12)) * s.dome * s.uniform(1, 3)


def walled(s: Scene) -> np.ndarray:
    """The phase of bacteria, yeast and blood cells, around 1."""
    body = s.dome ** s.uniform(0.4, 1.2) * s.texture(0.03, 0.15, s.wide(0.03, 0.25))
    if s.maybe(0.3):  # vacuoles, or the dimple of a red cell
        body -= s.uniform(0.1, 0.5) * s.some(s.uniform(0.3, 1)) * s.blur(s.nucleus, 0.02, 0.1)
    if s.maybe(0.3):
        body += s.uniform(0.1, 0.4) * s.inside * s.spots(0.02, 0.05, 1.8)
    return body * s.each(s.uniform(0.03, 0.2))


def _dirt(s: Scene) -> np.ndarray:
    dirt = s.wide(0.002, 0.03) * s.noise(0.03, 0.3)
    if s.maybe(0.5):
        dirt += s.wide(0.1, 0.8) * s.spots(0.015, 0.06, s.uniform(2.6, 3.6))
    if s.maybe(0.12):  # scratches, and the walls of channels
        dirt += s.wide(0.1, 0.8) * (np.abs(s.noise(3, 6, streaks=True)) < s.wide(0.02, 0.3))
    return dirt


def phase_contrast(s: Scene, phase: np.ndarray) -> np.ndarray:
    """The phase ring dims and delays the light that only broad features have bent."""
    phase = s.blur(phase + _dirt(s), 0.012, 0.06) * s.wide(0.15, 1.1)
    wave = np.stack([np.cos(phase), np.sin(phase)])
    broad, passed = s.blur(wave, 0.08, 0.7), s.uniform(0.3, 0.7)
    real, imaginary = wave - broad + passed * np.stack([broad[1], -broad[0]])
    return s.recorded(real**2 + imaginary**2, 0.02, 0.35)[None]


def bright_field(s: Scene, phase: np.ndarray) -> np.ndarray:
    """The light a little above or below focus, by Fresnel's propagation."""
    phase = s.blur(phase + _dirt(s), 0.01, 0.03)
    wave = np.exp(phase * np.complex64(complex(-s.wide(0.003, 0.15), s.wide(0.4, 3))))
    fringe = max(s.diameter * s.wide(0.03, 0.13), 0.8)
    squares = fft.fftfreq(len(phase))[:, None] ** 2 + fft.fftfreq(phase.shape[1]) ** 2
    lens = np.exp(squares * fringe**2 * complex(-s.uniform(2, 9), s.rng.choice((-12, 12))))
    image = np.abs(fft.ifft2(fft.fft2(wave) * lens.astype(np.complex64))) ** 2
    if s.maybe(0.4):  # light that steep edges bend out of the lens
        image *= 1 - s.uniform(0.5, 2.5) * float(image.std()) * s.rim(0.02, 0.07)
    return s.recorded(image, 0.03, 0.6)[None]


def interference_contrast(s: Scene, phase: np.ndarray) -> np.ndarray:
    """DIC and oblique light show the slope in one direction."""
    phase, angle = randomness.blur(phase + _dirt(s), 0.7), s.uniform(0, 2 * np.pi)
    along_y, along_x = np.gradient(phase)
    slope = along_y * np.cos(angle) + along_x * np.sin(angle)
    slope /= slope.std() or 1
    image = 4 + slope + s.uniform(-0.15, 0.15) * np.abs(slope) + s.uniform(-0.8, 0.3) * phase
    return s.recorded(image, 0.04, 0.5)[None]


OPTICS = (phase_contrast, phase_contrast, bright_field, bright_field, interference_contrast)


def haloed(s: Scene) -> np.ndarray:
    """Spread cells in phase contrast: a sheet as grey as the glass, a dark middle, broken halos."""
    middle = s.inside * np.exp(-s.wide(0.15, 0.6) * s.from_nucleus**2) * s.each(0.3)
    dark = s.wide(0.04, 0.6) * s.each(0.4) * s.texture(0.08, 0.3, 0.6) + s.wide(0.2, 1) * middle
    dark *= 1 - s.uniform(0, 0.8) * s.nucleus
    dark += s.wide(0.3, 1.2) * s.nucleus * s.spots(0.02, 0.05, 1.2)
    grain = s.wide(0.1, 0.45) * s.noise(0.01, 0.035) * (1 - 0.7 * s.nucleus)
    dark += grain * (middle + s.uniform(0.1, 0.5) * s.inside)
    dark += s.wide(0.1, 0.8) * s.rim(0.015, 0.05) * np.maximum(s.noise(0.06, 0.2), 0)
    edge = s.blur(s.rim(0.01, 0.03), 0.02, 0.07)
    outside = np.maximum(1 - s.inside, s.uniform(0, 1) * s.rim(0.015, 0.05))
    halo = s.wide(0.3, 2) * edge / (edge.max() or 1) * outside * s.texture(0.12, 0.4, 0.9)
    rounded = s.some(s.uniform(0, 0.08)) * (1 + s.rim(0.05, 0.12)) * s.uniform(0.5, 1.5)
    image = halo + rounded - dark + s.uniform(0.2, 0.9) * s.blur(dark, 0.1, 0.4) - _dirt(s)
    return s.recorded(image, 0.03, 0.3)[None]
