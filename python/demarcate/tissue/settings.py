"""What a fit can be told."""

from dataclasses import dataclass, fields

from demarcate.tissue.options import ClassifyOptions, Nmu, TissueMethod

_DEFAULTS = ClassifyOptions()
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
    discriminant: float = 0.4
    """With scribbles: how much the likelihood of the pixel's own colour counts."""
    prior: float = 0.5
    """With scribbles: how much a class's share of the image counts."""
    scribble_agreement: float = 3.0


@dataclass(frozen=True)
class TissueSettings:
    """Those of `ClassifyOptions` that decide the fit."""

    classes: int | None = _DEFAULTS.classes
    method: TissueMethod = _DEFAULTS.method
    smoothing: float = _DEFAULTS.smoothing
    flat_field: bool = _DEFAULTS.flat_field
    basis: int = _DEFAULTS.basis
    sigma2: float | None = _DEFAULTS.sigma2
    snr: float | None = _DEFAULTS.snr
    nmu: Nmu = _DEFAULTS.nmu
    seed: int = _DEFAULTS.seed
    tuning: Tuning = Tuning()

    @classmethod
    def of(cls, options: ClassifyOptions) -> "TissueSettings":
        return cls(**options.model_dump(include={field.name for field in fields(cls)}))

    @property
    def kernel_variance(self) -> float:
        """σ²: as given, or the smallest that Kopriva et al. found to bear the stated noise."""
        if self.sigma2 is not None:
            return self.sigma2
        if self.snr is None or self.snr < 18:
            return 0.1
        return 0.01 if self.snr < 29 else 0.001
