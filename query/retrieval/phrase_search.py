"""Searches the FAISS files for one phrase: its best regions, and how much each raises its photo's score."""

import threading
from dataclasses import dataclass
from functools import cache

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from deixis.indexer.ann.entries import REGION_ENTRIES, SCENE_ENTRIES, unpack_boxes
from deixis.indexer.ann.segment_searcher import Depth, Entries, SegmentSearcher
from deixis.models.odds import log_sigmoid, sigmoid
from deixis.models.record import Floats
from deixis.query.graph import Phrase
from deixis.query.ranking.geometry import place_fit
from deixis.query.ranking.ranker import Ranker
from deixis.query.ranking.terms import COSINE_SCALE

CACHE_BYTES = 400 << 20

_STUFF_DEPTH = Depth(0.02)
_STUFF_BIAS = -4.0  # the log-odds of stuff in a photo that matches it no better than those that are not found
_COUNTED = 2.0  # gained by a photo that seems to have as many as are asked for


@dataclass(frozen=True)
class Valuation:
    """The trained weights that turn the FAISS files' products into what a photo gains by them."""

    slope: float  # of PRN's log-odds, by the detector's logit alone
    bias: float
    stuff_slope: float  # the same, by the cosine with the whole photo
    confidence: float  # the fusion's weight for the log-odds, beside that for the log-probability

    @classmethod
    def of(cls, ranker: Ranker, verbosity: float) -> "Valuation":
        slope, bias = ranker.instances.detector_rule.tolist()
        sure, confident, *cosines = (
            ranker.fusion.weight(term, verbosity)
            for term in ("prn", "prn_confidence", "phrase_cells", "rival_margin")
        )
        # A region that the detector is surer of also tends to match the phrase's cells better.
        confidence = round((confident + sum(cosines)) / sure, 1)
        return cls(
            slope, bias, COSINE_SCALE * float(ranker.instances.stuff_rule[:2].sum()), max(confidence, 0.1)
        )

    def worth(self, odds: Floats | float) -> Floats:
        return log_sigmoid(odds) + self.confidence * np.asarray(odds, np.float32)


@dataclass(frozen=True)
class PhraseResults:
    entries: Entries
    appeal: Floats  # (E,): what each entry gains as the thing in its place, over a photo with no entry
    photos: NDArray[np.uint32]  # (N,): those that gain
    gains: Floats  # (N,)

    @property
    def nbytes(self) -> int:
        return 16 * len(self.appeal) + 8 * len(self.photos) + 8192  # its key included


class PhraseSearchCache:
    """Searches one snapshot's segments. Phrases recur, so it keeps the latest results. It is thread-safe."""

    def __init__(self, segments: SegmentSearcher) -> None:
        self.segments, self._lock = segments, threading.Lock()
        self._cache: LRUCache[object, PhraseResults] = LRUCache(CACHE_BYTES, lambda found: found.nbytes)

    def search(
        self, phrase: Phrase, names: Floats, stuff: Floats, depth: Depth, valuation: Valuation
    ) -> PhraseResults:
        """`names` are the detector's vectors, and `stuff` the whole-photo model's, or zeros to do without."""
        key = names.tobytes(), stuff.tobytes(), phrase.position, phrase.box, phrase.count, depth, valuation
        with self._lock:
            if (found := self._cache.get(key)) is not None:
                return found
        found = _search(self.segments, phrase, names, stuff, depth, valuation)
        if found.nbytes <= self._cache.maxsize:
            with self._lock:
                self._cache[key] = found
        return found


def _search(
    segments: SegmentSearcher,
    phrase: Phrase,
    names: Floats,
    stuff: Floats,
    depth: Depth,
    valuation: Valuation,
) -> PhraseResults:
    entries, fits = segments.search(REGION_ENTRIES, names, depth), np.float32(0)
    if phrase.position or phrase.box:
        entries, fits = _placed(phrase, entries)
    odds = valuation.slope * entries.products + valuation.bias
    usual = valuation.worth(valuation.slope * entries.unseen + valuation.bias)
    gains = np.zeros(segments.end, np.float32)
    if stuff.any():  # what no box holds, such as a sunset, shows in the whole photo
        scenes = segments.search(SCENE_ENTRIES, valuation.stuff_slope * stuff[None], _STUFF_DEPTH)
        gains[scenes.photos] = valuation.worth(scenes.products - scenes.unseen + _STUFF_BIAS) - usual
    appeal = valuation.worth(odds) - usual + fits
    np.maximum.at(gains, entries.photos, appeal)
    photos = np.flatnonzero(gains > 0)
    gains = gains[photos]
    if phrase.count and phrase.count.least > 1:
        expected = np.bincount(entries.photos, sigmoid(odds), segments.end)[photos].astype(np.float32)
        gains += _COUNTED * np.minimum(expected / phrase.count.least, 1)
    return PhraseResults(entries, appeal, photos.astype(np.uint32), gains)


def _placed(phrase: Phrase, entries: Entries) -> tuple[Entries, Floats]:
    """Return the entries that are placed better than the average one, and by how much."""
    keys, boxes = _coarse_boxes()
    table = np.zeros(1 << 16, np.float32)
    table[keys] = place_fit(phrase, boxes)
    fits = table.take(_coarse(entries.boxes))
    fits -= fits.sum() / max(1, len(fits))
    kept = np.flatnonzero(fits >= 0)
    placed = Entries(entries.products[kept], entries.photos[kept], entries.boxes[kept], entries.unseen)
    return placed, fits[kept]


def _coarse(boxes: NDArray[np.uint32]) -> NDArray[np.uint16]:
    """Return a 16-bit key for each box, made of the high half of each of its bytes."""
    halves = (boxes >> 4) & 0x0F0F0F0F
    return (halves | halves >> 12).astype(np.uint16)


@cache
def _coarse_boxes() -> tuple[NDArray[np.uint16], Floats]:
    """Return the key and the corners of every box on a 16 × 16 grid. A common thing has far more entries."""
    grid = np.indices((16,) * 4, np.uint8).reshape(4, -1).T
    boxes = np.ascontiguousarray(16 * grid[(grid[:, :2] <= grid[:, 2:]).all(1)] + 8).view(np.uint32).ravel()
    return _coarse(boxes), unpack_boxes(boxes)
