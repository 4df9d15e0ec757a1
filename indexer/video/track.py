"""Decodes the frames of a video's main stream from any time onwards, and passes over damage."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, pairwise, takewhile
from statistics import median
from typing import BinaryIO, NamedTuple

import av
from av.error import FFmpegError
from av.video.frame import VideoFrame

from deixis.indexer.decoding.decode import DecodeError
from deixis.indexer.video.container import MAX_FRAME_PIXELS, FileReader, open_video

MAX_SECONDS = 48 * 3600

_SKIPPING_RATE = 20  # frames a second, from which those that no other frame refers to are not decoded
_FIRST_FRAME_SECONDS = 60  # a video with no frame that can be decoded in this time counts as damaged
_HELD_BYTES = 32 << 20  # of packets, while it is not known whether a later keyframe makes them needless
_CLOCK_PACKETS = 5  # whose median time is read as the clock, since damage can give a single one any time


class TimedFrame(NamedTuple):
    time: float  # seconds from the start of the video, to the millisecond
    frame: VideoFrame


class Track:
    """The main video stream of a file. It has one position, so a call of `frames` ends the one before."""

    def __init__(self, file: BinaryIO, threads: int) -> None:
        self._reader, self._threads = FileReader(file), threads
        self._open()
        self._tick = float(self._stream.time_base)
        self._origin = (self._container.start_time or 0) / av.time_base  # where a player's clock reads zero
        self._start = 0 if self._stream.start_time is None else self._time(self._stream.start_time)
        self.tags = {**self._stream.metadata, **self._container.metadata}
        self.pixel_aspect = float(self._stream.sample_aspect_ratio or 1)
        self.stated_duration = self._stated_duration()

    def close(self) -> None:
        self._container.close()

    @cached_property
    def duration(self) -> float:
        """The length in seconds. If the file does not state it, every packet is read to find it."""
        seconds = self.stated_duration
        if seconds is None:
            packets = (packet for packet in self._packets_from(0) if packet.pts is not None)
            seconds = max((self._time((each.pts or 0) + (each.duration or 0)) for each in packets), default=0)
        if seconds > MAX_SECONDS:
            raise DecodeError(f"{seconds / 3600:.1f} hours is over the limit of {MAX_SECONDS // 3600} hours")
        return max(round(seconds, 3), 0.001)

    def check_clock(self) -> None:
        """Raise if the clock of a transport stream goes back, which only reading all of it can show.

        Such streams can be joined byte by byte. A time then names several frames, and a seek finds any one.
        """
        if self._container.format.name != "mpegts":
            return
        times = (self._time(packet.dts) for packet in self._packets_from(0) if packet.dts is not None)
        groups = iter(lambda: list(islice(times, _CLOCK_PACKETS)), [])
        readings = (median(group) for group in groups if len(group) == _CLOCK_PACKETS)
        if any(later < earlier for earlier, later in pairwise(readings)):
            raise DecodeError(
                "its clock starts again, as when recordings are joined byte by byte. "
                "Index them apart, or give it one clock with `ffmpeg -i FILE -c copy NEW.mkv`"
            )

    def first_frame(self) -> TimedFrame:
        first = next(self.frames(0, self._start + _FIRST_FRAME_SECONDS), None)
        if first is None:
            raise DecodeError("a damaged video: no frame can be decoded")
        return first

    def frames(self, start: float, end: float) -> Iterator[TimedFrame]:
        """Yield the intact frames from the last keyframe at or before `start` until a little after `end`.

        A frame has the same time and the same pixels whatever `start` is. Damage costs the frames up to the
        next keyframe, which are built on it.
        """
        packets = self._packets_from(start)
        decoder = self._stream.codec_context
        decoder.flush_buffers()
        keyframe_time, is_intact = None, True
        for packet in packets:
            if self._is_after(packet, min(end, MAX_SECONDS)):
                break
            time = self._time(packet.pts)
            if keyframe_time is None or (packet.is_keyframe and not is_intact):
                keyframe_time, is_intact = time, True
            # In an open group of pictures, those shown before the keyframe need the group before it.
            if not is_intact or (packet.pts is not None and time < keyframe_time):
                continue
            try:
                frames = [] if packet.is_corrupt else decoder.decode(packet)
                is_intact = not packet.is_corrupt and not any(map(_is_damaged, frames))
            except FFmpegError:
                frames, is_intact = [], False
            yield from self._timed(frames)
            if not is_intact:
                held = self._drain()
                if not frames:  # or else these follow a damaged frame
                    yield from held
        yield from self._drain()

    def _open(self) -> None:
        self._container, self._stream = open_video(self._reader)
        self._is_at_start = True
        decoder = self._stream.codec_context
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        decoder.thread_count, decoder.thread_type = self._threads, "AUTO"
        if (self._stream.average_rate or 0) >= _SKIPPING_RATE:
            decoder.skip_frame = "NONREF"

    def _stated_duration(self) -> float | None:
        index, size = self._stream.index_entries, self._reader.size
        missing = bisect_left(range(len(index)), size, key=lambda entry: index[entry].pos)
        if missing < len(index):  # the file is truncated, and its index tells where
            return max(0, self._time(index[missing].timestamp))
        if self._container.duration_estimation_method == "bitrate":
            return None
        if self._stream.duration:
            seconds = self._start + self._stream.duration * self._tick
        else:  # Matroska states the time of the end, which is the length only if the start is at zero
            seconds = (self._container.duration or 0) / av.time_base - max(0, self._origin)
        return seconds if seconds > 0 else None

    def _packets_from(self, time: float) -> Iterator[av.Packet]:
        """Return the packets from the last keyframe at or before `time`, or else from the start of the file.

        A seek in a transport stream lands between keyframes, and one in a damaged index anywhere. So the
        seek is repeated from further back until it passes a keyframe on the way to `time`.
        """
        was_at_start, self._is_at_start = self._is_at_start, False
        margin = 0
        while margin < time:
            was_at_start = False
            with suppress(FFmpegError):
                self._container.seek(round((self._origin + time - margin) / self._tick), stream=self._stream)
                if packets := self._skip_to_keyframe(time, from_start=False):
                    return packets
            margin = 4 * margin or 1
        if not was_at_start:
            self.close()
            self._open()
            self._is_at_start = False
        return self._skip_to_keyframe(time, from_start=True) or iter(())

    def _skip_to_keyframe(self, time: float, from_start: bool) -> Iterator[av.Packet] | None:
        """Return the packets from the last keyframe between here and `time`, or None if there is none.

        The start of a file counts as a keyframe, since some files mark none.
        """
        packets = self._packets()
        held: list[av.Packet] | None = [] if from_start else None
        held_bytes = 0
        for packet in packets:
            if packet.is_keyframe and packet.pts is not None and self._time(packet.pts) <= time:
                held, held_bytes = [], 0
            if held is not None:
                held.append(packet)
                held_bytes += packet.size
            if self._is_after(packet, time) or held_bytes > _HELD_BYTES:
                break
        return chain(held, packets) if held else None

    def _packets(self) -> Iterator[av.Packet]:
        """Yield the packets up to the end of the file, or to damage that the demuxer cannot pass."""
        with suppress(FFmpegError):
            for packet in self._container.demux(self._stream):
                self._reader.raise_read_error()
                if packet.pts is None:  # AVI has only the time of decoding, which is a few frames off
                    packet.pts = packet.dts
                if packet.size:
                    yield packet
        self._reader.raise_read_error()

    def _is_after(self, packet: av.Packet, time: float) -> bool:
        """Return whether the packet is decoded after `time`, so that no frame from it on is shown by then."""
        return packet.dts is not None and self._time(packet.dts) > time

    def _drain(self) -> list[TimedFrame]:
        """Return the frames that the decoder still holds, and make it ready for a keyframe."""
        decoder, frames = self._stream.codec_context, []
        with suppress(FFmpegError):
            frames = decoder.decode(None)
        decoder.flush_buffers()
        return self._timed(frames)

    def _timed(self, frames: list[VideoFrame]) -> list[TimedFrame]:
        intact = takewhile(lambda frame: not _is_damaged(frame), frames)
        return [TimedFrame(self._time(frame.pts), frame) for frame in intact if frame.pts is not None]

    def _time(self, timestamp: int | None) -> float:
        return round((timestamp or 0) * self._tick - self._origin, 3)


def _is_damaged(frame: VideoFrame) -> bool:
    return frame.is_corrupt or bool(frame.decode_error_flags)
