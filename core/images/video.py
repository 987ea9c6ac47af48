"""Video files. Plane n is exactly the nth frame that playing the file from its start would show."""

from __future__ import annotations

import bisect
import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.error import ArgumentError, InvalidDataError

from ..errors import FileError
from ..lru import LRUCache
from .header import slices
from .layout import Layout
from .reader import Reader

_DECODERS = 3  # so that the window and the engine can each keep their own place

# Frames that were decoded on the way to another, which make stepping back quick.
_passed: LRUCache[av.VideoFrame] = LRUCache(megabytes=96, size=lambda frame: sum(p.buffer_size for p in frame.planes))


@dataclass
class _Decoder:
    frames: Generator[tuple[int, av.VideoFrame]]  # with their numbers
    next: int


class VideoReader(Reader):
    """Packets are counted in the order of the file, and frames in the order of showing.

    Times give the one from the other. AVI has none: there, a frame's number is known once decoding has passed it.
    """

    weight = 256

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as container:
            if not container.streams.video:
                raise FileError(path, "it has no video track")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise FileError(path, "its codec is not supported, or it is truncated")
            packets = [(p.pos, p.size, p.pts, p.dts, p.is_keyframe, p.is_discard) for p in _packets(container)]
            shown = [number for number, packet in enumerate(packets) if not packet[5]]
            times = {packets[number][2] for number in shown}
            timed = container.format.name != "avi" and None not in times and len(times) == len(shown)
            reordered, rate = stream.codec_context.has_b_frames, stream.average_rate
            reached = max((packet[2] or packet[3] or 0 for packet in packets), default=0) - (stream.start_time or 0)
            if len(packets) < stream.frames and reached + 2 / ((rate or 1) * (stream.time_base or 1)) < (
                stream.duration or 0
            ):
                raise FileError(path, f"it is truncated: it has {len(packets):,} of its {stream.frames:,} frames")
        order = sorted(shown, key=lambda n: packets[n][2] or 0) if timed else () if reordered else shown
        self._numbers = {packet: frame for frame, packet in enumerate(order)}
        self._places = {packet[:2]: number for number, packet in enumerate(packets)}
        self._key_times = {n: next((t for t in p[2:4] if t is not None), 0) for n, p in enumerate(packets) if p[4]}
        self._starts = [(0, 0), *((self._numbers[n], n) for n in self._key_times if n and n in self._numbers)]
        self._lock = threading.Lock()
        self._decoders: list[_Decoder] = []
        first = self._frame(0)
        deep, grey = first.format.components[0].bits > 8, first.format.name.startswith("gray")
        pixels = ("gray16le" if deep else "gray") if grey else ("rgb48le" if deep else "rgb24")
        self._format = {"width": first.width, "height": first.height, "format": pixels}
        self._turns = round(first.rotation / 90) % 4
        sides = dict(zip("XY" if self._turns % 2 else "YX", (first.height, first.width), strict=True))
        layout = Layout({"T": len(shown), **sides, "S": 1 if grey else 3})
        interval = float(1 / rate) if rate else None
        self.scenes = [layout.headers(path, np.uint16 if deep else np.uint8, frame_interval=interval)]

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        with self._lock:
            pixels = self._frame(plane).to_ndarray(**self._format)
        return np.rot90(pixels, self._turns)[slices(rows, columns)].copy()

    def _open(self) -> InputContainer:
        """Only these formats, since others that FFmpeg knows are lists of links to further files."""
        try:
            return av.open(f"file:{self.path.absolute()}", options={"format_whitelist": "mov,avi,matroska"})
        except (InvalidDataError, ArgumentError, EOFError) as error:
            raise FileError(self.path, "not an MP4, MOV, AVI or Matroska video, or it is truncated") from error

    def _frame(self, wanted: int) -> av.VideoFrame:
        if frame := _passed.peek((self.key, wanted)):
            return frame
        start, packet = self._starts[bisect.bisect_right(self._starts, wanted, key=lambda start: start[0]) - 1]
        ready = [decoder for decoder in self._decoders if start <= decoder.next <= wanted]
        decoder = max(ready, key=lambda decoder: decoder.next, default=None) or _Decoder(
            self._decode(start, packet), start
        )
        self._decoders = [other for other in self._decoders if other is not decoder][1 - _DECODERS :]
        for number, frame in decoder.frames:
            decoder.next = number + 1
            _passed.put((self.key, number), frame)
            if number == wanted:
                self._decoders.append(decoder)
                return frame
            if number > wanted:
                break
        raise FileError(self.path, f"frame {wanted + 1} is damaged or missing")

    def _decode(self, start: int, key: int) -> Generator[tuple[int, av.VideoFrame]]:
        """The frames from number `start` on, which is the key frame in packet `key`."""
        with self._open() as container:
            codec, number = container.streams.video[0].codec_context, start - 1
            for place, packet in chain(self._packets_from(container, key), [(0, None)]):
                if packet is not None:
                    packet.pts = place  # which each frame carries out of the decoder
                for frame in codec.decode(packet):
                    source = frame.pts or 0
                    if number < start and key and source != key:
                        continue  # shown before the key frame, and made from frames before it
                    if source not in self._numbers and source in self._key_times and source:
                        bisect.insort(self._starts, (number + 1, source))
                    number = self._numbers.setdefault(source, number + 1)
                    if not frame.is_corrupt:
                        yield number, frame

    def _packets_from(self, container: InputContainer, key: int) -> Iterator[tuple[int, av.Packet]]:
        """A seek may land after the packet that it was aimed at. Then it is aimed at the key frame before."""
        for time in [time for number, time in self._key_times.items() if number <= key][::-1] if key else [None]:
            if time is not None:
                container.seek(time, stream=container.streams.video[0])
            placed = ((self._places.get((packet.pos, packet.size), -1), packet) for packet in _packets(container))
            if (first := next((pair for pair in placed if pair[0] >= key), None)) and first[0] == key:
                return chain([first], placed)
        raise FileError(self.path, "its index of key frames is damaged")


def _packets(container: InputContainer) -> Iterator[av.Packet]:
    return (packet for packet in container.demux(video=0) if packet.size)
