"""Find and split touching cells, track them, and tell apart tissues of nearly equal colour."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so `demarcate --help` needs no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
