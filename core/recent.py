"""A bounded, thread-safe store of recently decoded things."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Drops the least recently used values once their weights pass `budget`, but always keeps the newest."""

    def __init__(self, budget: int, weigh: Callable[[T], int]) -> None:
        self._budget, self._weigh = budget, weigh
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._making: dict[Hashable, threading.Lock] = {}
        self._weight = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Threads that want the same missing value wait for one call of `make`."""
        with self._lock:
            turn = self._making.setdefault(key, threading.Lock())
        try:
            with turn:
                with self._lock:
                    if key in self._values:
                        self._values.move_to_end(key)
                        return self._values[key]
                return self.put(key, make())
        finally:
            with self._lock:
                self._making.pop(key, None)

    def peek(self, key: Hashable) -> T | None:
        with self._lock:
            return self._values.get(key)

    def make_room(self, weight: int) -> None:
        """Drop what a value of this weight would, before it is made, so that both are never in memory."""
        with self._lock:
            while self._values and self._weight + weight > self._budget:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            if key in self._values:
                self._weight -= self._weigh(self._values.pop(key))
            self._values[key] = value
            self._weight += self._weigh(value)
            while self._weight > self._budget and len(self._values) > 1:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])
        return value
