"""Running the engine's independent pieces of work on several cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

CORES = min(os.cpu_count() or 1, 8)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def plain_blas() -> Any:
    """A context in which BLAS starts no threads. They would spin between our many small products."""
    return _libraries().limit(limits=1, user_api="blas")


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` of every item, in order. It must release the GIL to gain anything."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def together(*works: Callable[[], Any]) -> list[Any]:
    return each(lambda work: work(), works)


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
