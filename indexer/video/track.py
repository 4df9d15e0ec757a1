"""Decodes the frames of a video's main stream from any time onwards, and passes over damage."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, dropwhile
from typing import BinaryIO, NamedTuple

import av
from av.video.frame import VideoFrame

from deixis.indexer.decoding.decode import DecodeError
from deixis.indexer.video.container import MAX_FRAME_PIXELS, FileReader, open_video

MAX_SECONDS = 48 * 3600

_SKIPPING_RATE = 20  # frames a second, from which those that no other frame refers to are not decoded
_FIRST_FRAME_SECONDS = 60  # a video with no frame that can be decoded in this time counts as damaged


class TimedFrame(NamedTuple):
    time: float  # seconds from the start of the video, to the millisecond
    frame: VideoFrame


class Track:
    """The main video stream of a file. It has one position, so a call of `frames` ends the one before."""

    def __init__(self, file: BinaryIO, threads: int) -> None:
        self._reader, self._threads = FileReader(file), threads
        self._open()
        self._tick = float(self._stream.time_base)
        self._origin = (self._stream.start_time or 0) * self._tick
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
            ends = (self._time(packet.pts) + (packet.duration or 0) * self._tick for packet in self._seek(0))
            seconds = max(ends, default=0)
        if seconds > MAX_SECONDS:
            raise DecodeError(f"{seconds / 3600:.1f} hours is over the limit of {MAX_SECONDS // 3600} hours")
        return max(round(seconds, 3), 0.001)

    def first_frame(self) -> TimedFrame:
        first = next(self.frames(0, _FIRST_FRAME_SECONDS), None)
        if first is None:
            raise DecodeError("a damaged video: no frame can be decoded")
        return first

    def frames(self, start: float, end: float) -> Iterator[TimedFrame]:
        """Yield the intact frames from the last keyframe at or before `start` until a little after `end`.

        A frame has the same time and the same pixels whatever `start` is.
        """
        packets = self._seek(start)
        decoder = self._stream.codec_context
        decoder.flush_buffers()
        keyframe_time, is_intact = None, True
        for packet in packets:
            # No frame is shown before it is decoded, so none that follows this packet is wanted.
            if self._time(packet.dts) > min(end, MAX_SECONDS) and packet.dts is not None:
                break
            time = self._time(packet.pts)
            if keyframe_time is None or (packet.is_keyframe and not is_intact):
                keyframe_time, is_intact = time, True
            # In an open group of pictures, those shown before the keyframe need the group before it.
            if not is_intact or time < keyframe_time:
                continue
            try:
                frames = [] if packet.is_corrupt else decoder.decode(packet)
                is_intact = not packet.is_corrupt and not any(map(_is_damaged, frames))
            except av.FFmpegError:
                frames, is_intact = [], False
            yield from self._timed(frames)
            if not is_intact:
                yield from self._drain()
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
        if self._container.duration_estimation_method == "bitrate":
            return None
        if self._stream.duration and self._stream.duration > 0:
            return self._stream.duration * self._tick
        if self._container.duration and self._container.duration > 0:
            return self._container.duration / av.time_base
        return None

    def _seek(self, time: float) -> Iterator[av.Packet]:
        """Return the packets from a keyframe at or before `time`, or else from the start of the file.

        A seek in a transport stream lands between keyframes, and one in a damaged index anywhere. So the
        keyframe that follows is checked, and the seek is repeated from further back if that is too late.
        """
        margin = 0
        while margin < time:
            self._is_at_start = False
            with suppress(av.FFmpegError):
                self._container.seek(round((self._origin + time - margin) / self._tick), stream=self._stream)
                packets = dropwhile(lambda packet: not packet.is_keyframe, self._packets())
                if (keyframe := next(packets, None)) is not None and self._time(keyframe.pts) <= time:
                    return chain([keyframe], packets)
            margin = 4 * margin or 1
        if not self._is_at_start:
            self.close()
            self._open()
        self._is_at_start = False
        return self._packets()

    def _packets(self) -> Iterator[av.Packet]:
        """Yield the packets up to the end of the file, or to damage that the demuxer cannot pass."""
        with suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                self._reader.raise_read_error()
                if packet.pts is None:  # AVI has only the time of decoding, which is a few frames off
                    packet.pts = packet.dts
                if packet.size:
                    yield packet
        self._reader.raise_read_error()

    def _drain(self) -> list[TimedFrame]:
        """Return the frames that the decoder still holds, and make it ready for a keyframe."""
        decoder, frames = self._stream.codec_context, []
        with suppress(av.FFmpegError):
            frames = decoder.decode(None)
        decoder.flush_buffers()
        return self._timed(frames)

    def _timed(self, frames: list[VideoFrame]) -> list[TimedFrame]:
        intact = (frame for frame in frames if frame.pts is not None and not _is_damaged(frame))
        return [TimedFrame(self._time(frame.pts), frame) for frame in intact]

    def _time(self, timestamp: int | None) -> float:
        return round((timestamp or 0) * self._tick - self._origin, 3)


def _is_damaged(frame: VideoFrame) -> bool:
    return frame.is_corrupt or bool(frame.decode_error_flags)
