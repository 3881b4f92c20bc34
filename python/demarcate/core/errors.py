"""The errors that front ends show as a message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The user's data or options cannot be used. One line: the cause, then the way forward."""


class Cancelled(Exception):
    """The user stopped the work. A progress listener raises it."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one line."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except PermissionError:
        raise InputError(f"{name} may not be read. Check its permissions.") from None
    except MemoryError:
        raise InputError(f"{name} claims more pixels than fit in memory.") from None
    except ImportError as error:
        raise InputError(
            f"The library that reads {name} does not work ({error}). Install Demarcate again."
        ) from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{name} is truncated, damaged or of another kind than its name says ({cause}). "
            "Copy or save it again."
        ) from error


def explained(error: Exception) -> str:
    """One line on why some work failed."""
    cause = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        return "There is not enough memory. Crop the image, or run on its file with a 'chunk_size'."
    if isinstance(error, InputError | OSError):
        return cause
    return f"Demarcate failed ({type(error).__name__}: {cause}). Please report this."
