"""Pictures by no particular optics, so that the model looks for cells rather than for one look."""

import numpy as np

from training.cells.simulate.scene import Scene


def anything(s: Scene) -> np.ndarray:
    """Cells that differ from their ground in level, rim, relief or grain, each of either sign."""
    edge = s.blur(s.rim(0.01, 0.03), 0.02, 0.08)
    slope = s.slopes(0.02, 0.08)[s.rng.integers(2)]
    outlines = [
        s.each(s.uniform(0, 0.4)) * s.dome ** s.wide(0.05, 2),
        s.rim(0.015, 0.1) * s.texture(0.05, 0.4, 0.7),
        edge / (edge.max() or 1) * s.texture(0.1, 0.4, 0.7),
        slope / (np.abs(slope).max() or 1) * 1.5,
        s.noise(0.007, 0.07) * s.each(0.25) * s.dome ** s.uniform(0.3, 1) * 0.6,
    ]
    distractions = [
        s.nucleus * s.texture(0.03, 0.1, 0.4),
        s.inside * s.spots(0.015, 0.08, s.uniform(0.5, 2)),
        s.inside * s.fibres() / 3,
        s.noise(0.08, 0.25) * s.inside / 3,
        s.noise(0.01, 0.1) * (1 - s.inside) / 4,
        s.spots(0.015, 0.07, s.uniform(2, 3.2)),
        s.noise(0.4, 3) / 2,
    ]
    strengths = s.rng.normal(0, 0.6, len(outlines)) * (s.rng.random(len(outlines)) < 0.5)
    strengths[s.rng.integers(len(outlines))] = s.rng.choice((-1, 1))
    faint = s.rng.normal(0, 0.35, len(distractions)) * (s.rng.random(len(distractions)) < 0.5)
    colours = s.rng.normal(1, 0.5, (s.rng.choice((1, 1, 1, 3)), len(strengths) + len(faint)))
    mix = (colours if len(colours) > 1 else np.ones_like(colours)) * np.r_[strengths, faint]
    layers = np.stack(outlines + distractions, dtype=np.float32)
    return s.recorded(np.tensordot(mix.astype(np.float32), layers, 1), 0.02, 0.4)
