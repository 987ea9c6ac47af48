"""Which images the list shows, and in what order. It is worked out off the GUI thread, as there may be 100,000."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from likewise.core.project import ImageInfo, State

from ..jobs.worker import Job
from .progress import STATE_NAMES, by_name, is_done, shown_state, state_name
from .session import Session

Filter = Callable[[ImageInfo], bool]
SortKey = Callable[[ImageInfo], Any]


class Listing(QObject):
    """An image keeps its place while it is worked on: the order changes only with the choices, or a new reading."""

    choices_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.filters: dict[str, Filter] = {
            "All images": lambda info: True,
            "To do": lambda info: not is_done(info),
            **{name: (lambda info, name=name: state_name(info) == name) for name in STATE_NAMES.values()},
            "Unfamiliar": lambda info: info.unfamiliar,
            "Missing or changed": lambda info: info.problem is not None,
        }
        self.sorts: dict[str, SortKey | None] = {
            "By name": None,
            "Least confident": lambda info: info.review_rank,
            "Most confident": lambda info: -(info.confidence or 0),
            "By state": lambda info: list(State).index(shown_state(info)),
        }
        self.filter, self.sort, self.search = "All images", "By name", ""
        self._session = session
        self._names: dict[tuple[str, int], str] = {}
        self._outdated = False
        self._worker = session.new_worker("listing")
        session.project_changed.connect(self._reset)
        session.images_listed.connect(self.refresh)

    def add_filter(self, name: str, keep: Filter) -> None:
        """Add or replace a filter. It is called on another thread, as is a sort key."""
        self.filters[name] = keep
        self.choose()

    def remove_filter(self, name: str) -> None:
        self.filters.pop(name, None)
        self.choose(filter=self.filter if self.filter in self.filters else "All images")

    def add_sort(self, name: str, key: SortKey) -> None:
        """Add or replace an order. The least key comes first, and equal ones go by name."""
        self.sorts[name] = key
        self.choose()

    def choose(self, *, filter: str | None = None, sort: str | None = None, search: str | None = None) -> None:
        self.filter, self.sort = filter or self.filter, sort or self.sort
        self.search = self.search if search is None else search
        self.choices_changed.emit()
        self.refresh()

    def refresh(self) -> None:
        self._outdated = bool(self._worker.jobs)
        if self._outdated:
            return
        infos, names = list(self._session.infos.values()), self._names
        keep, key, words = self.filters[self.filter], self.sorts[self.sort], self.search.casefold().split()

        def name(info: ImageInfo) -> str:
            place = info.path, info.plane
            return names.get(place) or names.setdefault(place, by_name(info))

        def work() -> list[int]:
            chosen = [info for info in infos if keep(info)]
            for word in words:
                chosen = [info for info in chosen if word in info.path.casefold()]
            chosen.sort(key=name)
            return [info.id for info in (sorted(chosen, key=key) if key else chosen)]

        self._worker.submit(Job(work, self._session.set_order, ended=lambda: self._outdated and self.refresh()))

    def _reset(self) -> None:
        self._names = {}
        self._session.set_order([])
        self.choose(filter="All images", sort="By name", search="")
