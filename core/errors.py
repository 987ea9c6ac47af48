"""Errors whose message is meant for the user."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager


class LikewiseError(Exception):
    """A problem that the user can mend. The message is one line that names the thing and the cause."""


class FileError(LikewiseError):
    """A problem with one file, which need not stop the work on others."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class ExampleError(LikewiseError):
    """One taught image can't be learnt from. `Labeler.forget(key)` lets the others be."""

    def __init__(self, message: str, key: Hashable = None) -> None:
        super().__init__(message)
        self.key = key


class BackboneUnavailable(LikewiseError):
    """The backbone's weights or its runtime can't be had. The `classic` engine needs neither."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the work that called it."""


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns whatever goes wrong in the work on one file into a `FileError`, so that a batch can go on to the next."""
    try:
        yield
    except (FileError, BackboneUnavailable, Cancelled):
        raise
    except LikewiseError as error:
        raise FileError(path, str(error)) from error
    except MemoryError as error:
        raise FileError(path, "there is not enough memory for it.") from error
    except Exception as error:
        if os.environ.get("LIKEWISE_DEBUG"):
            raise
        raise FileError(path, f"can't be processed ({type(error).__name__}: {error}).") from error


def plural(number: int, thing: str, things: str | None = None) -> str:
    """Such as "1,200 images", for messages."""
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"
