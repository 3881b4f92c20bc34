"""The options of `split` that decide how one clump is divided."""

from dataclasses import dataclass

from demarcate.splitting.options import (
    CountRule,
    Holes,
    Method,
    ObjectOptions,
    Sampling,
    SplitOptions,
)

_DEFAULTS = SplitOptions()


@dataclass(frozen=True)
class Settings:
    """A pixel's size, and these of `SplitOptions`."""

    spacing: tuple[float, ...]
    method: Method = _DEFAULTS.method
    rule: CountRule = _DEFAULTS.rule
    diameter: float | None = _DEFAULTS.diameter
    splitting: float = _DEFAULTS.splitting
    sampling: Sampling = _DEFAULTS.sampling
    holes: Holes = _DEFAULTS.holes
    seed: int = _DEFAULTS.seed

    @classmethod
    def of(cls, options: ObjectOptions, spacing: tuple[float, ...]) -> "Settings":
        return cls(spacing, **{n: v for n, v in vars(options).items() if n in cls.__annotations__})

    @property
    def radius(self) -> float | None:
        """Half the diameter in the pixel's shortest sides, rounded so that no unit shows."""
        return self.diameter and float(f"{self.diameter / 2 / min(self.spacing):.6g}")
