"""Lets reading and writing overlap with other work."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TypeVar

from ..arrays import Box
from ..engine.presets import TILED
from ..errors import LikewiseError
from ..images import ImageSource

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

T = TypeVar("T")
R = TypeVar("R")

CORNER = Box(0, 0, 1, 1)  # touches an image's first region alone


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


def steady_blas(labeler: Labeler) -> AbstractContextManager[object]:
    """Hold this while threads share a labeler, so that its results don't depend on their timing.

    The tiled engines switch the whole process to one BLAS thread and back, and BLAS rounds differently with more.
    """
    from ..engine.parallel import plain_blas

    return plain_blas() if labeler.engine in TILED else nullcontext()


@contextmanager
def prefetching(labeler: Labeler, image: ImageSource | None, region: Box = CORNER) -> Iterator[None]:
    """Compute the features that are needed next during the block, which must teach the labeler nothing.

    A failure is left for the labelling of that image to report.
    """
    with steady_blas(labeler), ThreadPoolExecutor(1, "likewise-features") as pool:
        if image is not None:
            pool.submit(labeler.prefetch, image, region)
        yield


def following(region: Box, shape: tuple[int, ...]) -> Box | None:
    """A pixel of the next region, row by row."""
    row, column = (region.top, region.right) if region.right < shape[1] else (region.bottom, 0)
    return Box(row, column, row + 1, column + 1) if row < shape[0] else None


def warm(image: ImageSource) -> None:
    """Decode and hash an image that is about to be labelled. If it is bad, the labelling will say so."""
    with suppress(LikewiseError):
        _ = image[:1, :1], image.content_key
