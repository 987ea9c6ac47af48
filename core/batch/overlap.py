"""Lets reading and writing overlap with other work."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ahead(
    function: Callable[[T], R], items: Iterable[T], *, threads: int = 1, on_stop: Callable[[], None] | None = None
) -> Iterator[R]:
    """`map`, on threads that keep just ahead of the caller, so that memory stays flat.

    It ends by waiting for the calls that have begun, and `on_stop` may tell them to hurry.
    """
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads, "likewise-batch")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if on_stop:
            on_stop()
        pool.shutdown(cancel_futures=True)
