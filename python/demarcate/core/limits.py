"""The largest inputs that Demarcate takes."""

MAX_PIXELS_IN_MEMORY = 2**31 - 1
"""Pixels that are worked on in one piece."""

LARGE_PIXELS = 2**27
"""A file with more is left on disk, and worked through in chunks."""

MAX_PIXELS = 2**42
"""Pixels of one file."""

MAX_CHANNELS = 256

MAX_OBJECTS = 2**24
"""Objects in one file: ImageJ's 32-bit floats hold whole numbers exactly up to here."""

MAX_COUNT = 10_000
"""A K given for one clump. The automatic count has no such limit."""

MAX_SIDE = 2**20
"""Pixels along one axis."""
