"""Why a file or a run failed, in words for the user."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demarcate.core.errors import InputError


def explain(error: Exception) -> str:
    """One line on why an item failed."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for it. Set 'chunk_size', or use fewer workers."
    cause = " ".join(str(error).split())
    if isinstance(error, OSError):
        return cause
    return f"Demarcate failed on it ({type(error).__name__}: {cause}). Please report this."


def is_full(error: BaseException | None) -> bool:
    """Whether a full disk is behind `error`. NumPy gives no number for that, only its words."""
    if isinstance(error, OSError):
        short_write = re.fullmatch(r"\d+ requested and \d+ written", str(error))
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or bool(short_write)
    return error is not None and is_full(error.__context__)


@contextmanager
def saying_when_full(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_full(error):
            raise
        raise InputError(
            f"There is no room left in {folder}. "
            "Free some, and run the same command again: it resumes."
        ) from None
