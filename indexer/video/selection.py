"""Chooses the frames that show something new."""

from collections.abc import Iterable, Iterator

import numpy as np

from deixis.indexer.video.track import TimedFrame

CONTEXT_SECONDS = 1.0


def choose_frames(frames: Iterable[TimedFrame], start: float, end: float) -> Iterator[TimedFrame]:
    """Yield the frames from `start` up to `end` that differ from the last one chosen."""
    shown, slot = None, -1
    for timed in frames:
        if timed.time >= end:
            return
        if int(2 * timed.time) > slot:
            slot = int(2 * timed.time)
            small = timed.frame.to_ndarray(width=32, height=24, format="rgb24", threads=1).astype(int)
            if timed.time < start or shown is None or (np.abs(small - shown).max(2) > 24).mean() > 0.05:
                shown = small
                if timed.time >= start:
                    yield timed
