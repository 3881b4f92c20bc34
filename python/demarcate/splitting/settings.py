"""The options of `split` that decide how one clump is divided."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from demarcate.core.errors import InputError

CHOICES = {
    "method": ("auto", "pr"),
    "rule": ("learned", "aic", "bic", "gap"),
    "sampling": ("stride", "scaled", "rejection", "none"),
    "holes": ("auto", "background"),
}


@dataclass(frozen=True)
class Settings:
    """See `demarcate.split` for each field. Bad values raise `InputError`."""

    spacing: tuple[float, ...]
    method: str = "auto"
    rule: str = "learned"
    diameter: float | None = None
    splitting: float = 0.0
    sampling: str = "stride"
    holes: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        if self.diameter is not None and not (is_finite(self.diameter) and self.diameter > 0):
            raise InputError(f"diameter must be above 0, or None, but is {self.diameter!r}.")
        if not (is_finite(self.splitting) and -1 <= self.splitting <= 1):
            raise InputError(f"splitting must be from -1 to 1, but is {self.splitting!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, but is {self.seed!r}.")

    @property
    def radius(self) -> float | None:
        """Half the diameter in the pixel's shortest sides, rounded so that no unit shows."""
        return self.diameter and float(f"{self.diameter / 2 / min(self.spacing):.6g}")


def is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, but is {value!r}.")
