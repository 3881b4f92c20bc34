from . import imagej as imagej
from .core.errors import InputError as InputError
from .evaluation.evaluate import evaluate as evaluate
from .io.read import read as read
from .learn.train import train as train
from .measuring.measure import measure as measure
from .segmentation.model import Model as Model
from .segmentation.segment import segment as segment
from .splitting.simulate import balanced_error as balanced_error
from .splitting.simulate import overlapping_ellipses as overlapping_ellipses
from .splitting.split import split as split
from .tissue.classify import classify as classify
from .tracking.track import track as track

__version__: str
