"""Tell tissue classes apart by their colour or spectrum."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from demarcate.api.shown import Shown, colour_key
from demarcate.core.image import Calibration, Image
from demarcate.io.arrays import ImageLike, as_image, has_named_axes
from demarcate.objects.masks import check_spacing
from demarcate.options.classify import ClassifyOptions, Nmu, TissueMethod
from demarcate.tissue.applying import label_image, nan_notes
from demarcate.tissue.fitting import model_for
from demarcate.tissue.inputs import alpha_notes, as_source, image_source, in_colour, without_padding
from demarcate.tissue.legend import Key, PerClass
from demarcate.tissue.model import Model
from demarcate.tissue.result import Tissue
from demarcate.tissue.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from demarcate.commands.contract import Outcome

_DEFAULTS = ClassifyOptions()


@dataclass(frozen=True, eq=False, repr=False)
class TissueResult(Tissue, Shown):
    """`Tissue` that can be plotted and saved."""

    rgb: bool = False
    unit: str = "pixel"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the classes on the image, with a legend."""
        axes = self._show(ax)
        colour_key(axes, {entry.name: entry.colour for entry in self.model.classes})
        return axes

    def _picture(self) -> np.ndarray:
        from demarcate.io.preview import preview

        outcome = self._outcome(self._NAME)
        return preview(outcome.labels, outcome.backdrop)

    def _outcome(self, name: str) -> "Outcome":
        from demarcate.commands.classify import tissue_outcome
        from demarcate.commands.tissue_source import Layout

        stored, (z, y, x) = self.source.pixels, (1.0, *self.spacing)[-3:]
        pixels = stored[(None,) * (5 - stored.ndim)][:, :, : self.source.channels]
        image = Image(pixels, name, Calibration(z, y, x, self.unit), self.rgb)
        return tissue_outcome(self, Layout(image, bands=False), image)


def classify(
    image: ImageLike,
    *,
    classes: int | None = None,
    channel_axis: int | None = -1,
    method: TissueMethod = _DEFAULTS.method,
    scribbles: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    model: Model | str | os.PathLike[str] | None = None,
    merge: Sequence[Sequence[Key]] = (),
    names: PerClass = (),
    colours: PerClass = (),
    smoothing: float = _DEFAULTS.smoothing,
    flat_field: bool = _DEFAULTS.flat_field,
    basis: int = _DEFAULTS.basis,
    sigma2: float | None = None,
    snr: float | None = None,
    nmu: Nmu = _DEFAULTS.nmu,
    spacing: Sequence[float] | None = None,
    seed: int = _DEFAULTS.seed,
) -> TissueResult:
    """Give each pixel of a colour or multispectral image a tissue class.

    Parameters
    ----------
    image : array, xarray with named axes, path, or what `read` returns
        A picture or a stack, of integers or floats, with up to 256 channels. Pixels that are NaN,
        fully transparent or black padding get no class.
    classes : int, optional
        How many classes to find; they are numbered from the darkest. The default is 3, or as
        many as are scribbled. Classes beyond the scribbled ones are found automatically.
    channel_axis : int or None
        The axis of the channels; None for a grey stack. Not needed where the axes have names.
    method : {"auto", "ekm-l0", "ekm-nmu"}
        "auto" uses each pixel's neighbours too. The others are those of Kopriva et al. [1]_.
    scribbles : array of int, optional
        Examples of the classes, in the image's spatial shape: class numbers, 0 where unmarked.
    mask : array, optional
        Only the pixels where it is non-zero are looked at.
    model : Model or path, optional
        Apply this model instead of fitting one. The arguments that steer a fit then do nothing.
    merge : sequence of sequences, optional
        Groups of class numbers or names. Each becomes the class of its lowest number.
    names, colours : sequence or mapping, optional
        For the classes after merging: in order, or by class number.
    smoothing : float
        For "auto": the scale in pixels below which detail counts as noise. 0 turns it off.
    flat_field : bool
        Estimate uneven illumination and divide by it.
    basis : int
        D, the number of basis colours of the kernel map.
    sigma2, snr : float, optional
        σ² of the kernel map (default 0.1), or the signal-to-noise ratio in dB to choose it by.
    nmu : {"recursive", "global"}
        The variant of "ekm-nmu".
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis, for the table. By default, the calibration.
    seed : int
        Chooses the sample of pixels and the starts of the fit.

    Returns
    -------
    TissueResult
        With `.labels`, `.table`, `.stained`, `.scores`, `.spectra`, `.model` and `.notes`.

    Raises
    ------
    InputError
        If the image is a movie or holds no usable pixels, or an argument or the model does not fit.

    References
    ----------
    .. [1] I. Kopriva, M. Popović Hadžija, M. Hadžija and G. Aralica, Scientific Reports 5:11576
       (2015).

    Examples
    --------
    >>> import numpy as np
    >>> image = np.full((20, 30, 3), (200, 190, 195), np.uint8)
    >>> image[:, :10] = (198, 186, 196)
    >>> result = classify(image, classes=2, names=["stroma", "tumour"])
    >>> result.table[["id", "name", "pixels"]].values.tolist()
    [[1, 'stroma', 200], [2, 'tumour', 400]]
    """
    settings = Settings.of(ClassifyOptions.from_python(locals(), "merge", "names", "colours"))
    if has_named_axes(image):
        named, channel_axis = as_image(image), None
        source = image_source(named, mask, scribbles)
        rgb, unit = in_colour(named).rgb, named.calibration.unit
        spacing = named.calibration.spacing(len(source.shape)) if spacing is None else spacing
    else:
        source = as_source(image, channel_axis, mask, scribbles)
        rgb, unit = source.channels == 3 and channel_axis == -1, "pixel"
    source, padded = without_padding(source)
    sizes = check_spacing(spacing, len(source.shape))
    fitted, notes, shading = model_for(source, settings, model)
    fitted = fitted.styled(merge, names, colours)
    source = replace(source, shading=shading)
    labels = label_image(fitted, source)
    notes += padded + (alpha_notes(source, channel_axis) or nan_notes(source, labels))
    return TissueResult(labels, fitted, source, sizes, notes, rgb, unit)
