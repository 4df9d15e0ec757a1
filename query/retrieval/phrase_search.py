"""Searches the FAISS files for one phrase: its best regions, and how much each raises its photo's score."""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from deixis.indexer.ann.entries import REGION_ENTRIES, SCENE_ENTRIES, unpack_boxes
from deixis.indexer.ann.segment_searcher import Depth, Entries, SegmentSearcher
from deixis.models.boxes import size
from deixis.models.odds import log_sigmoid, sigmoid
from deixis.models.record import Floats
from deixis.query.graph import Phrase
from deixis.query.ranking.assignment import is_required
from deixis.query.ranking.geometry import place_fit
from deixis.query.ranking.ranker import Ranker
from deixis.query.ranking.terms import size_terms

CACHE_BYTES = 400 << 20

_CONTEXT_DEPTH, _STUFF_DEPTH = Depth(0.06), Depth(0.02)
_STUFF_BIAS = -4.0  # the log-odds of stuff in a photo that matches it no better than those that are not found
_COUNTED = 2.0  # gained by a photo that seems to have as many as are asked for


@dataclass(frozen=True)
class Valuation:
    """The trained weights that turn the FAISS files' products into what a photo gains by them.

    Gains are in units of the fusion's weight for a phrase's log-probability.
    """

    slope: float  # of the quick rule's log-odds, by the detector's logit
    confidence: float  # the fusion's weight for those log-odds
    specks: float
    composition: float

    @classmethod
    def of(cls, ranker: Ranker, verbosity: float) -> "Valuation":
        def weight(*terms: str) -> float:
            # Rounded, so that queries of about the same length share cached results.
            total = sum(ranker.fusion.weight(term, verbosity) for term in terms)
            return round(total / ranker.fusion.weight("prn", verbosity), 1)

        # A region that the rule is surer of also tends to match the phrase's cells better.
        return cls(
            float(ranker.instances.rule[0]),
            max(weight("prn_confidence", "phrase_cells", "rival_margin"), 0.1),
            weight("specks"),
            weight("composition"),
        )

    def worth(self, odds: Floats | float) -> Floats:
        return log_sigmoid(odds) + self.confidence * np.asarray(odds, np.float32)


@dataclass(frozen=True)
class PhraseProbes:
    """What the FAISS files are searched for. A vector of zeros is not searched."""

    names: Floats  # (A, REGION_DIMS): the detector's vectors
    context: Floats  # (SCENE_DIMS,): its product with a whole photo is that photo's part of the quick rule
    bias: float  # the rule's constant part
    stuff: Floats  # (SCENE_DIMS,): its product with a whole photo rises as the log-odds of stuff do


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
        self, phrase: Phrase, probes: PhraseProbes, depth: Depth, valuation: Valuation
    ) -> PhraseResults:
        vectors = (np.asarray(probe).tobytes() for probe in vars(probes).values())
        key = *vectors, phrase.position, phrase.box, phrase.count, is_required(phrase), depth, valuation
        with self._lock:
            if (found := self._cache.get(key)) is not None:
                return found
        found = _search(self.segments, phrase, probes, depth, valuation)
        if found.nbytes <= self._cache.maxsize:
            with self._lock:
                self._cache[key] = found
        return found


def _search(
    segments: SegmentSearcher, phrase: Phrase, probes: PhraseProbes, depth: Depth, valuation: Valuation
) -> PhraseResults:
    entries, fits = segments.search(REGION_ENTRIES, probes.names, depth), np.float32(0)
    if phrase.position or phrase.box:
        entries, fits = _placed(phrase, entries)
    if is_required(phrase) and not phrase.box:
        fits = fits + _size_table(valuation.specks, valuation.composition).take(_coarse(entries.boxes))
    gains, bias, context = np.zeros(segments.end, np.float32), probes.bias, np.float32(0)
    if probes.context.any():
        scenes = segments.search(SCENE_ENTRIES, probes.context[None], _CONTEXT_DEPTH)
        by_photo = np.zeros(segments.end, np.float32)
        by_photo[scenes.photos] = scenes.products - scenes.unseen
        bias, context = bias + scenes.unseen, by_photo.take(entries.photos)
    odds = valuation.slope * entries.products + context + bias
    usual = valuation.worth(valuation.slope * entries.unseen + bias)
    if probes.stuff.any():  # what no box holds, such as a sunset, shows in the whole photo
        scenes = segments.search(SCENE_ENTRIES, probes.stuff[None], _STUFF_DEPTH)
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


@lru_cache(16)
def _size_table(specks: float, composition: float) -> Floats:
    """Return what a box's size adds to a score, by its coarse key."""
    keys, boxes = _coarse_boxes()
    # A box within one square of the grid is taken to be half as wide as the square.
    terms = size_terms(size(boxes).clip(min=1 / 32).prod(-1))
    table = np.zeros(1 << 16, np.float32)
    table[keys] = specks * terms["specks"] + composition * terms["composition"]
    return table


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
