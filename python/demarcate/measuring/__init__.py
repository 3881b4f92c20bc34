"""Measure objects. Every table, whole, chunked, tracked or corrected, comes from `tables`."""
