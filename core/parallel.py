"""Running the engine's independent pieces of work on several cores."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8  # the pieces of one image's work are too few for more


def usable_cores() -> int:
    """The cores that this process may run on, which a scheduler or `taskset` makes fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


class _PlainBlas(contextlib.ContextDecorator):
    """The limit is the whole process's, so it holds from the first thread that enters until the last one leaves."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_PLAIN_BLAS = _PlainBlas()


def plain_blas() -> _PlainBlas:
    """A context in which BLAS starts no threads. They spin between small products, and change the rounding."""
    return _PLAIN_BLAS


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` of every item, in order. It must release the GIL to gain anything."""
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool:
        return list(pool.map(work, items))


def together(*works: Callable[[], Any]) -> list[Any]:
    return each(lambda work: work(), works)


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
