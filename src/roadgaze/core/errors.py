"""Errors that are the user's to mend. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place and the remedy."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional package into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("roadgaze"):
            raise
        raise InputError(
            f"{purpose} needs {error.name}, which comes with the '{extra}' extra. "
            f'In the roadgaze checkout, run: pip install ".[{extra}]"'
        ) from error
