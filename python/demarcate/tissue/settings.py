"""What a fit can be told."""

from dataclasses import dataclass
from numbers import Integral, Real

from demarcate.core.errors import InputError

METHODS = ("auto", "ekm-l0", "ekm-nmu")
NMU_VARIANTS = ("recursive", "global")
MAX_CLASSES = 32
MAX_BASIS = 500
MAX_SMOOTHING = 20.0
DEFAULT_CLASSES = 3


@dataclass(frozen=True)
class Tuning:
    """The constants of the default method that `benchmarks.tissue.tuning` varies."""

    knee: float = 0.7
    """Where the square root of brightness sets in."""
    brightness_weights: tuple[float, ...] = (1.0, 0.6, 0.3, 0.1)
    """How much brightness counts beside hue. Each is tried."""
    agreement: float = 24.0
    """What neighbours that all agree add to a class's log-likelihood."""
    class_cost: float = 0.5
    """By how much a further class must lower the log-volume of the scatter, to be suggested."""
    context: float = 0.7
    """With scribbles: how much the wider surroundings count beside the pixel."""
    texture: float = 0.2
    """With scribbles: how much local contrast counts."""
    prior: float = 0.5
    """With scribbles: how much a class's share of the image counts."""
    scribble_agreement: float = 3.0


@dataclass(frozen=True)
class Settings:
    """The arguments of `classify` that decide the fit; see there."""

    classes: int | None = None
    method: str = "auto"
    smoothing: float = 1.5
    flat_field: bool = False
    basis: int = 50
    sigma2: float | None = None
    snr: float | None = None
    nmu: str = "recursive"
    seed: int = 0
    tuning: Tuning = Tuning()

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("nmu", NMU_VARIANTS)):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{name} cannot be {getattr(self, name)!r}. Choose {' or '.join(choices)}."
                )
        if self.classes is not None:
            _check("classes", self.classes, Integral, 1, MAX_CLASSES)
        _check("basis", self.basis, Integral, 2, MAX_BASIS)
        _check("seed", self.seed, Integral, 0, 2**63)
        _check("smoothing", self.smoothing, Real, 0, MAX_SMOOTHING)
        if self.sigma2 is not None:
            _check("sigma2", self.sigma2, Real, 1e-8, 1e4)
        if self.snr is not None:
            _check("snr", self.snr, Real, -100, 300)
        if self.sigma2 is not None and self.snr is not None:
            raise InputError("sigma2 and snr both set the kernel's width. Give only one of them.")

    @property
    def kernel_variance(self) -> float:
        """σ²: as given, or the smallest that Kopriva et al. found to bear the stated noise."""
        if self.sigma2 is not None:
            return self.sigma2
        if self.snr is None or self.snr < 18:
            return 0.1
        return 0.01 if self.snr < 29 else 0.001


def _check(name: str, value: float, kind: type, low: float, high: float) -> None:
    if not (isinstance(value, kind) and low <= value <= high):
        number = "a whole number" if kind is Integral else "a number"
        raise InputError(f"{name} cannot be {value!r}. Give {number} from {low:g} to {high:g}.")
