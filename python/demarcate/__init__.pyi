from . import imagej as imagej
from .api.classify import classify as classify
from .api.evaluate import evaluate as evaluate
from .api.measure import measure as measure
from .api.segment import segment as segment
from .api.split import split as split
from .api.track import track as track
from .api.train import train as train
from .core.errors import InputError as InputError
from .io.read import read as read
from .segmentation.model import Model as Model
from .splitting.simulate import balanced_error as balanced_error
from .splitting.simulate import overlapping_ellipses as overlapping_ellipses

__version__: str
