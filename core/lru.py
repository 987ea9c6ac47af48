"""Memory caches. Each has a limit of its own, and all of them share one budget."""

from __future__ import annotations

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

BUDGET = 448 << 20  # bytes for all caches: it leaves a job with the backbone and the kernels at about 1 GB

_caches: WeakSet[LRUCache] = WeakSet()
_lock, _clock = threading.RLock(), itertools.count()


def _nbytes(value: object) -> int:
    return getattr(value, "nbytes", 0)


class LRUCache(Generic[T]):
    """Thread-safe. It drops the least recently used values, but never its newest. `size` is a value's, in bytes."""

    def __init__(
        self, *, megabytes: float = math.inf, items: float = math.inf, size: Callable[[T], int] = _nbytes
    ) -> None:
        self._limit, self._items, self._size, self._bytes = megabytes * 2**20, items, size, 0
        self._entries: OrderedDict[Hashable, tuple[T, int, int]] = OrderedDict()  # value, size, time of last use
        self._making: dict[Hashable, threading.Lock] = {}
        with _lock:
            _caches.add(self)

    def get(self, key: Hashable, make: Callable[[], T], *, expected: int = 0) -> T:
        """Threads that want the same missing value wait for one call of `make`, before which `expected` bytes go."""
        try:
            with self._making.setdefault(key, threading.Lock()):
                with _lock:
                    if entry := self._entries.pop(key, None):
                        self._entries[key] = *entry[:2], next(_clock)
                        return entry[0]
                    while expected and self._entries and self._bytes + expected > self._limit:
                        self._drop()
                return self.put(key, make())
        finally:
            self._making.pop(key, None)

    def peek(self, key: Hashable) -> T | None:
        with _lock:
            return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: T) -> T:
        with _lock:
            self._bytes += (size := self._size(value)) - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size, next(_clock)
            while len(self._entries) > 1 and (self._bytes > self._limit or len(self._entries) > self._items):
                self._drop()
            while sum(cache._bytes for cache in _caches) > BUDGET and (
                spare := [cache for cache in _caches if cache._bytes and len(cache._entries) > 1]
            ):
                min(spare, key=lambda cache: next(iter(cache._entries.values()))[2])._drop()
        return value

    def _drop(self) -> None:
        self._bytes -= self._entries.popitem(last=False)[1][1]
