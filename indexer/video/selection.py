"""Chooses the samples that become moments: one for each shot, and more while a shot changes.

A sample that shows something new opens a window. The window closes at a cut or after a set time, and its
best sample is the next moment. So only one candidate is held, and windows bound the rate of moments.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from deixis.indexer.video.comparison import Difference, Thumbnail, compare
from deixis.indexer.video.samples import Sample

# Shares of the view that must change.
_SLIGHT_CHANGE = 0.003  # for a new moment from a still camera
_CLEAR_CHANGE = 0.03  # for a new moment from a moving camera, whose alignment is never exact
_UNCOVERED = 0.3  # for a new moment from a pan or a zoom alone
_CUT = 0.2  # from one sample to the next, for a cut
_OTHER_VIEW = 0.4  # from a shot's start, for its first window to close early: a wipe is not seen as a cut

_WINDOW_SECONDS, _SLIGHT_WINDOW_SECONDS = 2, 6  # after a cut or a clear change, and after a slight one
_PAUSE_SECONDS = 0.7  # after a moment, in which only a cut opens a window
_SHORTEST_SHOT = 0.35  # seconds; anything shorter is a flash, or a camera that is being swung about
_LONGEST_TRANSITION = 8  # seconds; what blends for longer is the footage itself, such as a time-lapse
_REFRESH_SECONDS = 600  # a moment is taken this often in any case, for change too slow to show in one span
_REMEMBERED = 4  # a shot that returns to one of its last moments, such as an empty road, gets no new one
_MARGIN = 1.05  # by which a sample must beat an earlier one, so that a still shot is found at its start


def choose_samples(samples: Iterable[Sample], start: float, end: float) -> Iterator[Sample]:
    """Yield in order the samples from `start` up to `end` that become moments.

    The last sample before `start` counts as already shown, so a still scene costs nothing at a span's start.
    That loses nothing, because each span ends by making sure that a moment shows what its last sample does.
    """
    chooser, last, clear_time = _Chooser(), None, start
    for sample in samples:
        if sample.time >= end:
            break
        if not sample.is_in_transition:
            clear_time = sample.time
        is_clear = not sample.is_in_transition or sample.time - clear_time > _LONGEST_TRANSITION
        is_usable = is_clear and not sample.is_blank
        if sample.time < start:
            chooser = _Chooser(sample if is_usable else None)
        elif is_usable:
            yield from chooser.add(last := sample)
    yield from chooser.close_window()
    if last and math.isfinite(end) and chooser.novelty(last):
        yield last


@dataclass
class _Window:
    opened: float
    shot_start: Thumbnail | None = None  # the first sample, if the window is a shot's first
    seconds: float = _SLIGHT_WINDOW_SECONDS
    best: Sample | None = None
    best_merit: float = -1

    def offer(self, sample: Sample, difference: Difference) -> None:
        """Take a candidate, with its difference from the last moment or else from the shot's start."""
        if self.shot_start is not None or _is_clear_change(difference):
            self.seconds = _WINDOW_SECONDS
        # The difference favours a thing in full view over its first sliver, and a pan's middle over its end.
        change = (min(difference.changed, 0.1) + 0.002) ** 0.1
        merit = (sample.sharpness + 1) * change * (1 + min(difference.uncovered, _UNCOVERED))
        if merit > _MARGIN * self.best_merit:
            self.best, self.best_merit = sample, merit


class _Chooser:
    """Takes the usable samples of a span in order, after one that is already `shown` if there is any."""

    def __init__(self, shown: Sample | None = None) -> None:
        self._previous = shown
        self._moments = deque([shown.thumbnail] if shown else [], _REMEMBERED)  # of the present shot
        self._cut_time = self._moment_time = -math.inf
        self._last_change = 0.0
        self._window: _Window | None = None

    def add(self, sample: Sample) -> Iterator[Sample]:
        """Take the next sample, and yield the best of the window that it closes, if any."""
        previous, self._previous = self._previous, sample
        is_cut = not previous or self._is_cut(previous, sample)
        ends_shot = is_cut and previous and previous.until - self._cut_time >= _SHORTEST_SHOT
        if self._window and (ends_shot or sample.time - self._window.opened >= self._window.seconds):
            yield from self.close_window()
        if is_cut:
            self._cut_time = sample.time
        if is_cut or (previous and sample.time // _REFRESH_SECONDS > previous.time // _REFRESH_SECONDS):
            self._moments.clear()
            self._window = self._window or _Window(sample.time, sample.thumbnail)
        if self._window and self._window.shot_start is not None:
            difference = compare(self._window.shot_start, sample.thumbnail)
            if difference.changed < _OTHER_VIEW or sample.time - self._window.opened < _PAUSE_SECONDS:
                self._window.offer(sample, difference)
                return
            yield from self.close_window()
        if sample.time - self._moment_time >= _PAUSE_SECONDS and (difference := self.novelty(sample)):
            self._window = self._window or _Window(sample.time)
            self._window.offer(sample, difference)

    def _is_cut(self, previous: Sample, sample: Sample) -> bool:
        """Return whether the view changes greatly, and twice as much as it was already changing."""
        change = compare(previous.thumbnail, sample.thumbnail, negligible=_CUT / 2).changed
        usual = self._last_change if sample.time - previous.time < _SHORTEST_SHOT else 0
        self._last_change = change
        return change > max(_CUT, 2 * usual)

    def close_window(self) -> Iterator[Sample]:
        window, self._window = self._window, None
        if window and window.best:
            self._moments.append(window.best.thumbnail)
            self._moment_time = window.best.time
            yield window.best

    def novelty(self, sample: Sample) -> Difference | None:
        """Return a sample's least difference from the shot's last moments, or None if one shows the same."""
        differences = []
        for moment in reversed(self._moments):
            difference = compare(moment, sample.thumbnail, negligible=_SLIGHT_CHANGE)
            is_slight_change = difference.changed > _SLIGHT_CHANGE and not difference.uncovered
            if not (is_slight_change or _is_clear_change(difference)):
                return None
            differences.append(difference)
        return min(differences, key=sum, default=Difference(1, 0))


def _is_clear_change(difference: Difference) -> bool:
    return difference.changed > _CLEAR_CHANGE or difference.uncovered > _UNCOVERED
