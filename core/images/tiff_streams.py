"""Decompresses one huge TIFF strip piece by piece. The codecs that tifffile uses need it whole in memory."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import tifffile

from ..jit import kernel

PIECE = 2**22  # bytes read, or produced, at a time

_CLEAR, _END, _FIRST_FREE, _TABLE = 256, 257, 258, 4096
_LONGEST_RUN = _TABLE * _TABLE // 2  # the most that the codes between two clears can stand for


def _pieces(file: IO[bytes], length: int) -> Iterator[bytes]:
    for start in range(0, length, PIECE):
        yield file.read(min(PIECE, length - start))


def _inflate(pieces: Iterator[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    for piece in pieces:
        while piece and not stream.eof:
            yield stream.decompress(piece, PIECE)
            piece = stream.unconsumed_tail
    yield stream.flush()


@kernel()
def _lzw_runs(data: np.ndarray, bit: int, out: np.ndarray) -> tuple[int, int, int, bool]:
    """Decodes from `bit`, where the table is empty, until the data ends or `out` may not hold another run.

    Returns the bit after the last clear code, the bytes produced up to it and in all, and whether the end code came.
    A table entry is a span of `out`: what one code produced, and the byte after it.
    """
    starts, lengths = np.zeros(_TABLE, np.int64), np.zeros(_TABLE, np.int64)
    free, width, size = _FIRST_FREE - 1, 9, 0
    cleared_bit, cleared_size = bit, 0
    while bit + width <= 8 * len(data):
        at = bit >> 3
        window = int(data[at]) << 16 | int(data[at + 1]) << 8 | (int(data[at + 2]) if at + 2 < len(data) else 0)
        code = window >> (24 - width - (bit & 7)) & ((1 << width) - 1)
        bit += width
        if code == _END:
            return bit, size, size, True
        if code == _CLEAR:
            free, width, cleared_bit, cleared_size = _FIRST_FREE - 1, 9, bit, size
            if size + _LONGEST_RUN > len(out):
                break
            continue
        length = 1 if code < _CLEAR else lengths[code]
        if code > free or size + length > len(out):
            raise ValueError("its LZW data is damaged")
        if code < _CLEAR:
            out[size] = code
        else:
            for step in range(length):
                out[size + step] = out[starts[code] + step]
        if free < _TABLE - 1:
            free += 1
            starts[free], lengths[free] = size, length + 1
        size += length
        if free == (1 << width) - 1 and width < 12:
            width += 1
    return cleared_bit, cleared_size, size, False


def _unlzw(pieces: Iterator[bytes]) -> Iterator[bytes]:
    out = np.empty(PIECE + _LONGEST_RUN, np.uint8)
    data, bit, size = b"", 0, 0
    for piece in pieces:
        data, bit, whole = data[bit >> 3 :] + piece, bit & 7, 1
        while whole:
            bit, whole, size, ended = _lzw_runs(np.frombuffer(data, np.uint8), bit, out)
            yield out[:whole].tobytes()
            if ended:
                return
    yield out[:size].tobytes()


STREAMS: dict[int, Callable[[Iterator[bytes]], Iterator[bytes]]] = {5: _unlzw, 8: _inflate, 32946: _inflate}


def row_blocks(
    file: IO[bytes], length: int, tags: tifffile.TiffPage, shape: tuple[int, int, int]
) -> Iterator[np.ndarray]:
    """The rows of the H×W×samples strip in the next `length` bytes of the file, in native byte order."""
    rows_left, width, samples = shape
    dtype = np.dtype(tags.dtype)
    stored = dtype if tags.predictor == 3 else dtype.newbyteorder(tags.parent.byteorder)
    row_bytes, pending = width * samples * dtype.itemsize, b""
    for piece in STREAMS[tags.compression](_pieces(file, length)):
        pending += piece
        rows = min(len(pending) // row_bytes, rows_left)
        if rows:
            block = np.frombuffer(pending, stored, rows * width * samples).reshape(rows, width, samples).astype(dtype)
            yield tifffile.TIFF.UNPREDICTORS[tags.predictor](block, axis=-2, out=block)
            pending, rows_left = pending[rows * row_bytes :], rows_left - rows
        if not rows_left:
            return
    raise ValueError("it is truncated")
