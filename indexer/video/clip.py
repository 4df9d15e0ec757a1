"""A video as the rest of Deixis sees it: its metadata, and the moments that are worth indexing."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, Self

from av.error import FFmpegError
from av.video.frame import VideoFrame

from deixis.indexer.decoding.decode import DecodeError, Picture
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.metadata.read import combine_tags
from deixis.indexer.video.pictures import frame_picture, upright_size
from deixis.indexer.video.samples import CONTEXT_SECONDS, take_samples
from deixis.indexer.video.selection import choose_samples
from deixis.indexer.video.tags import video_tags
from deixis.indexer.video.track import TimedFrame, Track


@dataclass(frozen=True)
class Moment:
    time: float  # seconds from the start of the video, to the millisecond
    picture: Picture


class Clip:
    """An open video. It reads a seekable binary file in parts, and leaves closing that file to the caller.

    A file that cannot be shown raises `DecodeError`, and an error in reading the file is raised as it is.
    A clip has one position, so use it from one thread, and finish with `moments` before any other call.
    """

    def __init__(self, file: BinaryIO, *, threads: int = 1) -> None:
        self._track = Track(file, threads)
        try:
            with _decoder_errors():
                if self._track.stated_duration is not None:
                    _ = self._track.duration  # which refuses a video that is too long
                first = self._track.first_frame().frame
                self.size = upright_size(first, self._track.pixel_aspect)  # in square pixels
                self._tags = video_tags(self._track.tags, first)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._track.close()

    @property
    def duration(self) -> float:
        """The length in seconds. A truncated file may state more than it holds."""
        return self._track.duration

    def read_metadata(self, sidecars: Mapping[str, bytes] | None = None) -> Metadata:
        """Return the metadata, with sidecars' contents by name, weightiest first, applied as to a photo.

        GPS is not turned into a place here.
        """
        return combine_tags(self._tags, sidecars)

    def check_clock(self) -> None:
        """Raise DecodeError if `moments` would miss a part of the video. This reads all of an MTS file."""
        with _decoder_errors():
            self._track.check_clock()

    def moments(self, start: float, end: float, side: int) -> Iterator[Moment]:
        """Yield in order the moments from `start` up to `end` seconds, sized for a model's input of `side`.

        The result depends on nothing but the file and the arguments. It is empty for a span that shows
        nothing new, or that a truncated file does not reach. A span of the whole video has at least one.
        """
        if self._track.stated_duration is not None and start < self.duration <= end:
            end = math.inf  # some files hold more than they state
        with _decoder_errors():
            frames = self._track.frames(start - CONTEXT_SECONDS, end + CONTEXT_SECONDS)
            is_empty = True
            for sample in choose_samples(take_samples(frames, start), start, end):
                is_empty = False
                yield Moment(sample.time, self._picture(sample.frame, side))
            if is_empty and start <= 0 and end >= self.duration:  # a blank clip still has a date and a place
                time, frame = self._track.first_frame()
                yield Moment(time, self._picture(frame, side))

    def picture(self, time: float, side: int, *, fit: bool = False) -> Picture:
        """Return the frame of the moment at `time`. Any other time gives the nearest frame that is decoded.

        With `fit` the shape is kept and the longer side is at most `side`, as in decoding a photo.
        """
        nearest: TimedFrame | None = None
        with _decoder_errors():
            for timed in self._track.frames(round(time, 3), time):
                if nearest is None or abs(timed.time - time) < abs(nearest.time - time):
                    nearest = timed
                if timed.time == round(time, 3):
                    break
            if nearest is None:
                raise DecodeError(f"a damaged video: no frame can be decoded at {time:.1f} seconds")
            return self._picture(nearest.frame, side, fit)

    def _picture(self, frame: VideoFrame, side: int, fit: bool = False) -> Picture:
        return frame_picture(frame, self._track.pixel_aspect, side, fit)


@contextmanager
def _decoder_errors() -> Iterator[None]:
    try:
        yield
    except FFmpegError as error:
        raise DecodeError(f"a damaged or unsupported video: {error.strerror}") from error
