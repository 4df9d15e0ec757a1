"""Names one frame of a video as `clip.mp4#t=12.5`, the form of W3C media fragments, and reads it."""

import os
import re
from functools import reduce
from typing import TYPE_CHECKING

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources import locations
from deixis.indexer.video import formats

if TYPE_CHECKING:
    from deixis.indexer.decoding.decode import Picture

_TIME = re.compile(r"(\d+:){0,2}\d+(\.\d+)?")
_EXTENSION = re.compile(r"\.\d?[a-z]{2}\w*$", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)[\d:]+,\d+")  # but 1,075 may mean over a thousand


def split_time(name: str) -> tuple[str, float | None]:
    """Return the path in a name, and the seconds that follow it if it names a frame of a video.

    A file's own name may hold `#t=` too, as that of a saved frame does in `clip.mp4#t=12.5.jpg`.
    """
    path, _, time = name.rpartition("#t=")
    if not formats.is_video(path) or _EXTENSION.search(time) or os.path.lexists(name):
        return name, None
    if _DECIMAL_COMMA.fullmatch(time):
        time = time.replace(",", ".")
    if not _TIME.fullmatch(time):
        raise UsageError(f"{name}: a time is in seconds, as in #t=75.5, or as a clock shows it, #t=1:15.5")
    return path, reduce(lambda minutes, seconds: 60 * minutes + seconds, map(float, time.split(":")))


def read_frame(path: str, time: float, side: int, *, fit: bool = False) -> "Picture":
    """Return a video's frame at a time. `side` and `fit` mean what they do in decoding a photo."""
    if not formats.available():
        raise DeixisError(f"cannot read {path}: {formats.INSTALL_HINT}")
    from deixis.indexer.video.clip import Clip

    with locations.reading(path) as file, Clip(file) as clip:
        if time > clip.duration + 1:  # some files hold a little more than they state
            raise UsageError(f"{path} ends at {clip.duration:g} seconds, before {time:g}")
        return clip.picture(time, side, fit=fit)


def read_named_picture(name: str, side: int) -> "Picture":
    """Return the photo or the frame that a name stands for, at most `side` pixels each way."""
    from deixis.indexer.decoding.decode import decode

    path, time = split_time(name)
    if formats.is_video(path):
        return read_frame(locations.absolute(path), time or 0, side, fit=True)
    return decode(locations.read_photo(locations.absolute(path)), side, fit=True)
