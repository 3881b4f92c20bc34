"""The errors that front ends show as a message, with no traceback."""


class InputError(ValueError):
    """The user's data or options cannot be used. One line: the cause, then the way forward."""


class Cancelled(Exception):
    """The user stopped the work. A progress listener raises it."""
