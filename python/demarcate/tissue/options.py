"""The options of `demarcate classify` and Classify Tissue."""

import re
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from demarcate.core.options import Options, option

DEFAULT_CLASSES, MAX_CLASSES = 3, 32
MAX_SMOOTHING = 20.0
TissueMethod = Literal["auto", "ekm-l0", "ekm-nmu"]
Nmu = Literal["recursive", "global"]


class ClassifyOptions(Options):
    basic = "classes scribbles regions names colours merge flat_field model save_model same_classes"

    classes: int | None = option(
        None,
        "Number of classes",
        "Left out, as many as are scribbled, or else 3, and a note suggests a number.",
        ge=1,
        le=MAX_CLASSES,
    )
    scribbles: str | None = option(
        None,
        "Scribbles",
        "A few strokes on each tissue: ROIs that share a name or a group, or a label image.",
        role="marks",
    )
    regions: str | None = option(
        None, "Regions", "Look only in these area ROIs, or in this mask.", role="marks"
    )
    names: str | None = option(
        None, "Class names", "In the order of the classes, as in: vessel,stroma,tumour."
    )
    colours: str | None = option(
        None, "Class colours", "In the order of the classes, as in: red,white,#3050c0."
    )
    merge: str | None = option(
        None, "Merge classes", "As in 1+2,4+5. Each group keeps its lowest number."
    )
    flat_field: bool = option(
        False, "Flat-field correction", "Estimate uneven illumination, and divide by it."
    )
    model: str | None = option(
        None,
        "Apply saved model",
        "Use the classes of this file instead of finding new ones.",
        role="file",
    )
    save_model: str | None = option(
        None,
        "Save model as",
        "A JSON file for other images. Several inputs then share this one model.",
        role="new file",
        saves="model",
        replace_with="replace_model",
    )
    replace_model: bool = option(
        False, "Replace the model file", "If the model's file exists, move that aside."
    )
    same_classes: bool = option(
        True,
        "Same classes in all files",
        "Fit one model on all inputs together, so that class 2 is the same tissue in each.",
    )
    adapt: bool = option(
        True,
        "Adapt the model",
        "Follow each image's stain and white balance. Turn off if classes are grades of a stain.",
    )
    method: TissueMethod = option(
        "auto",
        "Method",
        "auto uses each pixel's neighbours too. The others are the methods of Kopriva et al.",
    )
    stack: Literal["auto", "bands", "slices"] = option(
        "auto",
        "A grey stack holds",
        "Spectral bands of one picture, or slices in depth. auto: bands, unless it has a z step.",
        needs="slices",
    )
    smoothing: float = option(
        1.5,
        "Smoothing",
        "For method auto: finer detail than this counts as noise. 0 turns it off.",
        unit="pixels",
        ge=0,
        le=MAX_SMOOTHING,
    )
    basis: int = option(50, "Basis colours (D)", "The size of the kernel map.", ge=2, le=500)
    sigma2: float | None = option(
        None,
        "Kernel variance (σ²)",
        "The width of the kernel map. Left out, it follows from the SNR, or is 0.1.",
        ge=1e-8,
        le=1e4,
    )
    snr: float | None = option(
        None,
        "Signal-to-noise ratio",
        "Sets σ² as the paper advises: 0.001 from 29 dB, 0.01 from 18 dB, else 0.1.",
        unit="dB",
        ge=-100,
        le=300,
    )
    nmu: Nmu = option(
        "recursive", "NMU variant", "For ekm-nmu: find the classes one by one, or all at once."
    )
    seed: int = option(
        0, "Random seed", "Chooses the pixels that the model is fitted on.", ge=0, le=2**63
    )

    @field_validator("merge")
    @classmethod
    def _check_merge(cls, text: str | None) -> str | None:
        if any(len(group) < 2 or not all(group) for group in _groups(text)):
            raise ValueError("Join classes with a plus, and part groups with a comma: 1+2,4+5")
        return text

    @model_validator(mode="before")
    @classmethod
    def _share_a_saved_model(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"same_classes": True} if values.get("save_model") else values

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.model is not None and self.scribbles is not None:
            raise ValueError("Scribbles fit a new model. Give either 'scribbles' or 'model'.")
        if self.sigma2 is not None and self.snr is not None:
            raise ValueError("sigma2 and snr both set the kernel's width. Give only one of them.")
        return self

    @property
    def kernel_variance(self) -> float:
        """σ²: as given, or the smallest that Kopriva et al. found to bear the stated noise."""
        if self.sigma2 is not None:
            return self.sigma2
        if self.snr is None or self.snr < 18:
            return 0.1
        return 0.01 if self.snr < 29 else 0.001

    def style(self) -> tuple[list[list[str]], list[str], list[str]]:
        """The arguments of `TissueModel.styled`."""
        return _groups(self.merge), items(self.names), items(self.colours)


def items(text: str | None) -> list[str]:
    return [item.strip() for item in re.split("[,;]", text)] if text else []


def _groups(text: str | None) -> list[list[str]]:
    return [[key.strip() for key in item.split("+")] for item in items(text)]
