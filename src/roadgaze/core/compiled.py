"""Numba's compiler, with the settings that every compiled loop uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(loop: Loop) -> Loop:
    """Compile on first use and keep the result on disk. Division by zero gives infinity."""
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy")(loop))
