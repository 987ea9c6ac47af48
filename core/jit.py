"""Compiling inner loops with numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit` for a serial loop that releases the GIL. It is cached on disk wherever a folder can be written."""

    def compiled(function: F) -> F:
        try:
            return cast(F, numba.njit(nogil=True, cache=True, **options)(function))
        except RuntimeError:  # a read-only install, and no home folder
            return cast(F, numba.njit(nogil=True, **options)(function))

    return compiled
