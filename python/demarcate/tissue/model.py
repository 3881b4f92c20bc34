"""A fitted model, and its file."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from demarcate.core.errors import InputError
from demarcate.io.guard import Destination
from demarcate.tissue.clustering import ClusterRule
from demarcate.tissue.ekm import KernelMap, KernelRule
from demarcate.tissue.legend import Key, Legend, PerClass, merged, restyled
from demarcate.tissue.options import MAX_CLASSES
from demarcate.tissue.palette import Palette
from demarcate.tissue.record import Matrix, StoredPart
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.scribbles import ScribbleRule

FORMAT = "demarcate tissue model"
VERSION = 3
_LARGEST_FILE = 64 * 2**20

ClassRule = ClusterRule | KernelRule | ScribbleRule


class Lessons(StoredPart):
    """What a model keeps of the images that taught it, to adapt to others and to learn more."""

    palettes: tuple[Palette, ...] = Field(min_length=1)
    examples: Matrix | None = None
    """(planes, pixels): some scribbled pixels as `Surroundings` describes them, in no order."""
    components: tuple[int, ...] = ()
    """Those of the examples."""
    nuclei: int | None = None
    """The component whose strokes lay in the nuclei that the cell model finds."""
    reliefs: Matrix | None = None
    """How the classes stood out from their surroundings in each image: see `reliefs_of`."""
    digest: str | None = None
    """Of a sample of the one image that it was fitted on, which needs no adapting."""
    quality: float | None = Field(default=None, ge=0, le=1)
    """In that image."""

    def suits(self, rule: ClassRule, features: int, components: int) -> bool:
        if not all(palette.suits(features, components) for palette in self.palettes):
            return False
        reliefs = self.reliefs
        return self.examples is None or (
            isinstance(rule, ScribbleRule)
            and self.examples.shape == (8 * features + 1, len(self.components))
            and rule.surroundings.wide is not None
            and {*self.components} == {*range(components)}
            and (self.nuclei is None or 0 <= self.nuclei < components > 1)
            and (reliefs is None or reliefs.shape[1] == features + 2)
            and (reliefs is None or reliefs[:, :2].min() >= 0)
        )


class TissueModel(StoredPart):
    """All that is needed to give another image the same classes.

    Examples
    --------
    >>> import numpy as np, demarcate
    >>> image = np.repeat([[50, 50, 50, 90, 90, 90]], 4, axis=0)
    >>> model = demarcate.classify(image, classes=2).model
    >>> demarcate.classify(image[:, 3:], model=model).labels[0]
    array([2, 2, 2], dtype=uint8)
    """

    format: Literal["demarcate tissue model"] = "demarcate tissue model"
    version: Literal[1, 2, 3] = 2
    classes: Legend = Field(min_length=1, max_length=MAX_CLASSES)
    pixel_type: str
    flat_field: bool
    scaling: Scaling
    kernel: KernelMap
    """The map that the plot of the spectra shows, whichever method found the classes."""
    rule: Annotated[ClassRule, Field(discriminator="kind")]
    lessons: Lessons | None = None
    """From version 3. The paper's methods have none."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        features, channels = self.scaling.projection.shape
        components = sorted(c for entry in self.classes for c in entry.components)
        # Whether the rule's own parts fit together shows when it is tried on a pixel.
        pixel = np.zeros((features, 1, 1), np.float32)
        if not (
            len(self.scaling.low) == len(self.scaling.high) == channels
            and self.scaling.offset is None
            and self.kernel.basis.shape[1] == features
            and components == list(range(min(len(components), MAX_CLASSES)))
            and len({entry.id for entry in self.classes}) == len(self.classes)
            and len(self.rule(pixel, np.ones((1, 1), bool))) == len(components)
            and (self.lessons is None or self.lessons.suits(self.rule, features, len(components)))
        ):
            raise ValueError("its parts do not fit together")
        return self

    @property
    def channels(self) -> int:
        return len(self.scaling.low)

    @property
    def halo(self) -> int:
        """A pixel's class depends on no pixel farther away than this in y or x, nor in z."""
        return self.rule.halo

    def styled(
        self, merge: Sequence[Sequence[Key]] = (), names: PerClass = (), colours: PerClass = ()
    ) -> Self:
        """This model with classes merged, then named and coloured, as in `classify`."""
        classes = restyled(merged(self.classes, merge), names, colours)
        return self.model_copy(update={"classes": classes})

    def text(self) -> str:
        """The content of its file."""
        return self.model_dump_json(exclude_none=True) + "\n"

    def save(self, path: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write JSON. A different file stays or, if `replace` is true, is moved to `set-aside`."""
        Destination(Path(path), [], replace, option="replace").write({"": self.text().encode})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                content = json.loads(file.read(_LARGEST_FILE))
        except OSError as error:
            raise InputError(f"Cannot read the model '{path}': {error.strerror}.") from None
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise InputError(f"'{path}' is not a tissue model. Give a file that classify saved.")
        if content.get("version") not in range(1, VERSION + 1):
            raise InputError(
                f"The model '{path}' has format version {content.get('version')!r}, and this "
                f"Demarcate reads up to {VERSION}. Update Demarcate, or fit the model again."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = " ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            raise InputError(f"The model '{path}' is damaged ({cause}). Fit it again.") from None
