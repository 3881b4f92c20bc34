"""Measure objects. Every table, whole, chunked, tracked or corrected, comes from `tables`."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from demarcate.measuring import columns, positive, rows, shading, tables  # noqa: F401

# They need NumPy or pandas, so each loads on first use.
__getattr__ = lazy_loader.attach(__name__, ["columns", "positive", "rows", "shading", "tables"])[0]
