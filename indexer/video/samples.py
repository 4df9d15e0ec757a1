"""Takes five samples a second from a video's frames, and marks those that are blank or in a transition."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from deixis.indexer.video.comparison import Thumbnail
from deixis.indexer.video.pictures import to_rgb
from deixis.indexer.video.track import TimedFrame
from deixis.indexer.video.transitions import is_in_transition

_STEP_MILLISECONDS = 200
_NEIGHBOURS = 3  # the samples on each side that tell whether one is in a transition,
_NEIGHBOUR_SECONDS = 0.8  # unless they are further from it than this
CONTEXT_SECONDS = 1.2  # of frames on either side of a span, which give its outermost samples their neighbours

_COLUMNS, _ROWS = 64, 48  # of a thumbnail, whatever the shape of the frame
_DETAIL = 4  # sharpness is measured at this many times a thumbnail's size
_BLANK_RANGE, _BLANK_MARGIN = 12, 24  # a blank frame's levels are this near each other, and black or white


@dataclass
class Sample:
    time: float
    until: float  # when the next sample replaces it
    frame: VideoFrame
    thumbnail: Thumbnail
    sharpness: float  # the mean square of the differences between neighbouring pixels
    is_blank: bool
    is_in_transition: bool = False


def take_samples(frames: Iterable[TimedFrame], start: float) -> Iterator[Sample]:
    """Yield the samples from the one that is on show `CONTEXT_SECONDS` before `start`.

    They are taken on a grid from the start of the video, so two spans agree on those near their boundary.
    """
    scaler = VideoReformatter()
    samples = (_sample(timed, scaler) for timed in _on_grid(frames, start - CONTEXT_SECONDS))
    # Of the samples that have passed, only the thumbnails are kept, since a frame of 4K takes up to 25 MB.
    behind: deque[tuple[float, Thumbnail]] = deque(maxlen=_NEIGHBOURS)
    ahead: deque[Sample] = deque()
    for arrived in chain(samples, repeat(None, _NEIGHBOURS)):
        if arrived:
            ahead.append(arrived)
        if ahead and (arrived is None or len(ahead) > _NEIGHBOURS):
            sample = ahead.popleft()
            before = [thumbnail for time, thumbnail in behind if sample.time - time < _NEIGHBOUR_SECONDS]
            after = [each.thumbnail for each in ahead if each.time - sample.time < _NEIGHBOUR_SECONDS]
            sample.until = ahead[0].time if ahead else sample.time
            # A frame that is held for long is a shot, however it compares with the one before.
            if after or not ahead:
                sample.is_in_transition = is_in_transition(sample.thumbnail, before[::-1], after)
            behind.append((sample.time, sample.thumbnail))
            yield sample


def _on_grid(frames: Iterable[TimedFrame], start: float) -> Iterator[TimedFrame]:
    """Yield each frame that is on show at some step of the grid, from the one that is on show at `start`."""

    def step(timed: TimedFrame) -> int:
        return math.ceil(round(1000 * timed.time) / _STEP_MILLISECONDS)

    on_show = None
    for timed in frames:
        if on_show and timed.time > start and step(timed) > step(on_show):
            yield on_show
        if timed.time >= 0 and (on_show is None or timed.time > on_show.time):
            on_show = timed
    if on_show:
        yield on_show


def _sample(timed: TimedFrame, scaler: VideoReformatter) -> Sample:
    image = to_rgb(timed.frame, (_DETAIL * _COLUMNS, _DETAIL * _ROWS), scaler, Interpolation.AREA)
    grey = np.asarray(image.convert("L"), np.float32)
    sharpness = sum(float(np.square(np.diff(grey, axis=axis)).mean()) for axis in (0, 1))
    thumbnail = np.ascontiguousarray(
        np.asarray(image.resize((_COLUMNS, _ROWS), Image.Resampling.BILINEAR)).transpose(2, 0, 1), np.float32
    )
    level = thumbnail.mean()
    is_blank = np.ptp(thumbnail) <= _BLANK_RANGE and min(level, 255 - level) <= _BLANK_MARGIN
    return Sample(timed.time, timed.time, timed.frame, thumbnail, sharpness, bool(is_blank))
