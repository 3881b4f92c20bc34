"""The parts of a model are records: checked, unchangeable, and plain JSON on disk."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


def _array(value: Any, ndim: int) -> np.ndarray:
    try:
        array = np.array(value, float)
    except (TypeError, OverflowError):
        raise ValueError("expected numbers") from None
    if array.ndim != ndim or not array.size or not np.isfinite(array).all():
        raise ValueError(f"expected a {ndim}-dimensional array of finite numbers")
    return array


_AS_LISTS = PlainSerializer(lambda array: array.tolist())
Vector = Annotated[np.ndarray, PlainValidator(partial(_array, ndim=1)), _AS_LISTS]
Matrix = Annotated[np.ndarray, PlainValidator(partial(_array, ndim=2)), _AS_LISTS]


class StoredPart(BaseModel):
    """Base of everything that a model file holds."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
