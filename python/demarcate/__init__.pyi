from . import imagej as imagej
from .api import classify as classify
from .api import evaluate as evaluate
from .api import measure as measure
from .api import segment as segment
from .api import split as split
from .api import track as track
from .api import train as train
from .core.errors import InputError as InputError
from .io.read import read as read
from .models.model import Model as Model
from .splitting.simulate import balanced_error as balanced_error
from .splitting.simulate import overlapping_ellipses as overlapping_ellipses

__version__: str
