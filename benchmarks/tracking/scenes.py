"""The ten simulated movies on which tracking of masks is scored."""

from dataclasses import replace

from benchmarks.data import DATA
from training.tracking.movies import Scenario
from training.tracking.outlines import nuclei

_PLANE = Scenario(shape=(448, 448), frames=30)
_NUCLEI = replace(_PLANE, outlines=nuclei(DATA, "bbbc039", 0))
_VOLUME = Scenario(shape=(40, 112, 112), spacing=(2.0, 1.0, 1.0), radius=8.0, cover=0.1, frames=24)
SCENES = {
    "ellipses": _PLANE,
    "ellipses, crowded": replace(_PLANE, cover=0.35, speed=0.15),
    "ellipses, fast": replace(_PLANE, cover=0.15, speed=0.45, drift=0.3),
    "ellipses, small": replace(_PLANE, shape=(256, 256), radius=6, size_spread=0.2, persistence=0),
    "ellipses, 3-D": _VOLUME,
    "nuclei": replace(_NUCLEI, shape=(512, 512), radius=14.0),
    "nuclei, crowded": replace(_NUCLEI, cover=0.35, speed=0.12, overlap=0.3),
    "nuclei, ragged": replace(_NUCLEI, wobble=0.05, step_spread=0.5, size_spread=0.2),
    "nuclei, dividing": replace(
        _PLANE, outlines=nuclei(DATA, "fluorescence", 0), cover=0.12, division=0.03, parting=1.1
    ),
    "nuclei, 3-D": replace(_VOLUME, outlines=nuclei(DATA, "bbbc050", 0)),
}
