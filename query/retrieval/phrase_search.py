"""What the FAISS files say of one phrase: its best regions, and how much each helps its photo."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.ann.entries import REGION_ENTRIES, SCENE_ENTRIES, unpack_boxes
from deixis.indexer.ann.segment_searcher import Depth, Entries, SegmentSearcher
from deixis.models.odds import log_sigmoid, sigmoid
from deixis.models.record import Floats
from deixis.query.graph import Phrase
from deixis.query.ranking.geometry import place_fit

REMEMBERED = 400 << 20  # bytes

# Near enough to log-odds for a first cut: of a region from its logit, and of a whole photo from its cosine.
_SLOPE, _BIAS = 2.4, 2.5
_THEME_SLOPE, _THEME_BIAS = 80.0, -4.0
_CLARITY = 0.35
_THEME_DEPTH = Depth(0.02)
_COUNTED = 2.0  # gained by a photo that seems to have as many as are asked for


@dataclass(frozen=True)
class Evidence:
    entries: Entries
    appeal: Floats  # (E,): each entry's log-probability as the thing in its place, over an unseen photo's
    photos: NDArray[np.uint32]  # (N,): those that gain
    gains: Floats  # (N,)

    @property
    def nbytes(self) -> int:
        return 16 * len(self.appeal) + 8 * len(self.photos) + 8192  # its key included


class Witness:
    """Gives evidence from one edition's files. Phrases recur, so it remembers the latest. Thread-safe."""

    def __init__(self, published: SegmentSearcher) -> None:
        self.published = published
        self._memory: OrderedDict[object, Evidence] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def evidence(self, phrase: Phrase, vectors: Floats, theme: Floats, depth: Depth) -> Evidence:
        """From a vector for each of the phrase's names, and the whole-photo model's, which may be zeros."""
        key = vectors.tobytes(), theme.tobytes(), phrase.position, phrase.box, phrase.count, depth
        with self._lock:
            if key in self._memory:
                self._memory.move_to_end(key)
                return self._memory[key]
        evidence = _gather(self.published, phrase, vectors, theme, depth)
        with self._lock:
            if self._memory.setdefault(key, evidence) is evidence:
                self._bytes += evidence.nbytes
            while self._bytes > REMEMBERED:
                self._bytes -= self._memory.popitem(last=False)[1].nbytes
        return evidence


def _gather(
    published: SegmentSearcher, phrase: Phrase, vectors: Floats, theme: Floats, depth: Depth
) -> Evidence:
    entries, fits = published.search(REGION_ENTRIES, vectors, depth), np.float32(0)
    if phrase.position or phrase.box:
        entries, fits = _placed(phrase, entries)
    odds, usual = _SLOPE * entries.products + _BIAS, _SLOPE * entries.unseen + _BIAS
    gains = np.zeros(published.end, np.float32)
    if theme.any():  # what no box holds, such as a sunset, shows in the whole photo
        scenes = published.search(SCENE_ENTRIES, _THEME_SLOPE * theme[None], _THEME_DEPTH)
        gains[scenes.photos] = _worth(scenes.products - scenes.unseen + _THEME_BIAS) - _worth(usual)
    appeal = _worth(odds) - _worth(usual) + fits
    np.maximum.at(gains, entries.photos, appeal)
    photos = np.flatnonzero(gains > 0)
    gains = gains[photos]
    if phrase.count and phrase.count.least > 1:
        expected = np.bincount(entries.photos, sigmoid(odds), published.end)[photos].astype(np.float32)
        gains += _COUNTED * np.minimum(expected / phrase.count.least, 1)
    return Evidence(entries, appeal, photos.astype(np.uint32), gains)


def _worth(odds: Floats | float) -> Floats:
    """As in the ranker, a clearer thing goes on gaining after it is sure."""
    return log_sigmoid(odds) + _CLARITY * np.asarray(odds, np.float32)


def _placed(phrase: Phrase, entries: Entries) -> tuple[Entries, Floats]:
    """The entries that are placed better than the average, and by how much."""
    keys, boxes = _coarse_boxes()
    table = np.zeros(1 << 16, np.float32)
    table[keys] = place_fit(phrase, boxes)
    fits = table.take(_coarse(entries.boxes))
    fits -= fits.sum() / max(1, len(fits))
    kept = np.flatnonzero(fits >= 0)
    return Entries(entries.products[kept], entries.photos[kept], entries.boxes[kept], entries.unseen), fits[
        kept
    ]


def _coarse(boxes: NDArray[np.uint32]) -> NDArray[np.uint16]:
    """The high half of each byte."""
    halves = (boxes >> 4) & 0x0F0F0F0F
    return (halves | halves >> 12).astype(np.uint16)


@cache
def _coarse_boxes() -> tuple[NDArray[np.uint16], Floats]:
    """Every box on a grid of 16 by 16, and its key: far fewer than a common thing's entries."""
    grid = np.indices((16,) * 4, np.uint8).reshape(4, -1).T
    boxes = np.ascontiguousarray(16 * grid[(grid[:, :2] <= grid[:, 2:]).all(1)] + 8).view(np.uint32).ravel()
    return _coarse(boxes), unpack_boxes(boxes)
