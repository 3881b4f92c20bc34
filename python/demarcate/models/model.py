"""A cell model: the network's weights and the constants fitted with them, in one file of data."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    model_validator,
)
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from demarcate.core.errors import InputError
from demarcate.core.limits import MAX_SIDE
from demarcate.io.guard import Guard
from demarcate.models.network import INPUTS, PICTURE, Kind, weight_shapes

if TYPE_CHECKING:
    from demarcate.models.runtime import Runtime

SHIPPED = Path(__file__).with_name("cells.safetensors")
FAST = Path(__file__).with_name("fast.safetensors")
FORMAT = 2
_KEY = "demarcate cell model"
_MAX_BYTES = 2**25


class Check(BaseModel):
    """How the last teaching did."""

    cells: int
    held_back: bool
    """False if there were too few, so that they are the cells that it learned from."""
    before: float
    after: float
    tolerance: float = 0.0
    """A loss of F1 up to this is chance."""

    @property
    def failed(self) -> bool:
        return self.after < self.before - self.tolerance


class Description(BaseModel):
    """All that a model holds besides its weights. What version 1 lacks defaults to what it did."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = 1
    network: Kind = "small"
    inputs: tuple[str, ...] = PICTURE
    learned_from: tuple[str, ...] = ()
    """One line for each training, the earliest first."""
    confidence: dict[str, float] = {}
    """The logistic regression for an object's confidence: a weight for each feature."""
    quality: dict[str, float] = {}
    """The same for an image's quality."""
    merge_weights: dict[str, float] = Field(
        default={}, validation_alias="apart", serialization_alias="apart"
    )
    """The same for whether two touching pieces are two cells."""
    stack_odds: float = 0.3
    """Added to the log odds of a cell in a stack, for its faint top and bottom."""
    thinnest: float = 0.45
    """In a cell's depths: a thinner object is doubted in proportion, as the cap of another cell."""
    refinement: Annotated[float, Field(ge=0, le=1)] = 1.0
    """How far the size goes from the network's guess towards that of the cells it outlines."""
    doubtful_size: float = 0.0
    """With less confidence than this in a size's cells, larger sizes are tried."""
    find: Literal["nuclei", "cells"] | None = None
    """What a user taught it to find."""
    diameter: Annotated[float, Field(ge=1, le=MAX_SIDE)] | None = None
    """The typical width in pixels of the cells that a user taught it."""
    channels: (
        Annotated[tuple[NonNegativeInt | None, ...], Field(min_length=1, max_length=3)] | None
    ) = None
    """The channel for each of its colours, or None for a dark one, unless it takes grey or RGB."""
    channel_count: int | None = None
    """How many channels those examples had."""
    check: Check | None = None

    @property
    def is_taught(self) -> bool:
        return self.diameter is not None

    @property
    def colours(self) -> bool:
        """Whether it takes one channel or RGB, rather than several channels together."""
        return len(self.channels or ()) < 2

    @property
    def takes_prompts(self) -> bool:
        return self.inputs == INPUTS

    @model_validator(mode="after")
    def _has_its_channels(self) -> Self:
        if self.channels and max(c or 0 for c in self.channels) >= (self.channel_count or 0):
            raise ValueError("a channel is missing")
        return self

    def check_channels(self, count: int) -> None:
        """Refuse an image of `count` channels if the model needs others."""
        if not self.colours and count != self.channel_count:
            raise InputError(
                f"The model was taught on images of {self.channel_count} channels, but this has "
                f"{count}. Use images like its examples, or train on one channel."
            )


@dataclass(frozen=True, eq=False)
class Model:
    """What `segment` finds cells with. `demarcate.train` makes one, and `load` opens one."""

    weights: Mapping[str, np.ndarray]
    """As in the file: float16, but int8 for a linear layer, with a ".scale" for each row."""
    description: Description
    notes: tuple[str, ...] = ()
    """How its last teaching understood the examples. They are not saved."""
    device: str = "cpu"
    """Where it runs: "cpu", or PyTorch's name for a GPU."""

    @classmethod
    def of(cls, weights: Mapping[str, np.ndarray], description: Description) -> "Model":
        """From the `values` of weights."""
        stored = {}
        for name, values in weights.items():
            if values.ndim == 2:
                largest = np.abs(values).max(axis=1, keepdims=True) + 1e-30
                stored[f"{name}.scale"] = scale = (largest / 127).astype(np.float32)
                stored[name] = np.rint(values / scale).astype(np.int8, order="C")
            else:
                stored[name] = values.astype(np.float16, order="C")
        return cls(stored, description)

    def values(self) -> dict[str, np.ndarray]:
        """The weights as float32."""
        return {
            name: (values * self.weights.get(f"{name}.scale", 1)).astype(np.float32)
            for name, values in self.weights.items()
            if not name.endswith(".scale")
        }

    @classmethod
    def load(cls, path: "str | PathLike[str]" = SHIPPED) -> "Model":
        """Open a model's file. Nothing in it is run. Raises `InputError` if it is no cell model."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise InputError(f"There is no model at {path}.")
        status = path.stat()
        return _load(path.resolve(), status.st_size, status.st_mtime_ns)

    def save(self, path: "str | PathLike[str]") -> None:
        """Write the model as one safetensors file. Another of that name is moved to `set-aside`."""
        path = Path(path).expanduser().absolute()
        Guard(path.parent, []).write(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        text = self.description.model_dump_json(by_alias=True, exclude_unset=True)
        return save(dict(self.weights), {_KEY: text})

    @property
    def report(self) -> str:
        """How its last teaching did, in words."""
        check = self.description.check
        if check is None:
            return "This model has not been taught your cells."
        figures = f"F1 went from {check.before:.2f} to {check.after:.2f} on {check.cells} cells"
        if check.held_back:
            figures += " that were held back."
        else:
            figures += " that it learned from. They are too few to tell how it does on others."
        return figures + " The starting model is kept." * check.failed

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of its file."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    @property
    def name(self) -> str:
        """What results say of it: the start of its digest."""
        return f"sha256:{self.digest[:16]}"

    @cached_property
    def runtime(self) -> "Runtime":
        kind, inputs = self.description.network, len(self.description.inputs)
        if self.device == "cpu":
            from demarcate.models.runtime import Runtime

            return Runtime(self.weights, kind, inputs)
        if find_spec("torch") is None:
            raise InputError("A GPU needs PyTorch. Add it with: pip install torch")
        from demarcate.models.tensors import TorchRuntime

        return TorchRuntime(self.values(), kind, inputs, self.device)

    def __reduce__(self) -> tuple[type, tuple]:
        return Model, (self.weights, self.description, (), self.device)

    def __repr__(self) -> str:
        return f"<Model {self.digest[:12]}: {'; '.join(self.description.learned_from)}>"


def as_model(model: "Model | str | PathLike[str] | None") -> Model:
    """The model itself, the one in a file, or a shipped one: "fast", or None for the default."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | PathLike | None):
        raise InputError(f"model must be a cell model or its path, not {type(model).__name__}.")
    return Model.load(SHIPPED if model is None else FAST if model == "fast" else model)


@lru_cache(maxsize=4)
def on_device(model: Model, device: str) -> Model:
    """A copy that runs there. It is kept, so that the weights go to a GPU only once."""
    return replace(model, device=device)


def is_fast(name: object) -> bool:
    """Whether a result's `Model.name` is that of the fast model."""
    return bool(name) and name == as_model("fast").name


@lru_cache(maxsize=4)
def _load(path: Path, size: int, modified: int) -> Model:
    """A file is read again only when it has changed."""
    if size > _MAX_BYTES:
        raise InputError(f"{path} is too large to be a cell model.")
    damaged = InputError(f"{path} is not a cell model, or is damaged. Train or copy it again.")
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads((file.metadata() or {})[_KEY])
            if stored["format"] > FORMAT:
                raise InputError(f"{path} is from a newer Demarcate. Update this one.")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        description = Description.model_validate(stored)
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError, ValidationError):
        if path.read_bytes().startswith(b"{") and path.suffix.lower() == ".json":
            raise InputError(
                f"{path} is not a cell model. If it is a tissue model, give it to classify."
            ) from None
        raise damaged from None
    shapes = weight_shapes(description.network, len(description.inputs))
    shapes |= {f"{name}.scale": (shape[0], 1) for name, shape in shapes.items() if len(shape) == 2}
    if {name: w.shape for name, w in weights.items()} != shapes:
        raise damaged
    finite = all(np.isfinite(w).all() for w in weights.values())
    typed = all((w.dtype == np.int8) == (f"{n}.scale" in shapes) for n, w in weights.items())
    if description.inputs not in (PICTURE, INPUTS) or not finite or not typed:
        raise damaged
    return Model(weights, description)
