"""An index as searches see it until its FAISS files change: its segments, and the photos outside them."""

import logging
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.ann.entries import Numbers
from deixis.indexer.ann.manifest import Manifest, Segment
from deixis.indexer.ann.segment_searcher import SegmentSearcher
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.retrieval.phrase_search import PhraseSearchCache


@dataclass(frozen=True)
class Scope:
    """The photos that a search may return."""

    published: NDArray[np.bool_]  # by number, up to the last segment's end
    count: int  # of those
    unpublished: Numbers
    narrowed_from: int | None = None  # the count before `among`

    @property
    def numbers(self) -> Numbers:
        return np.sort(np.concatenate([np.flatnonzero(self.published), self.unpublished]))

    def among(self, allowed: NDArray[np.bool_]) -> "Scope":
        """Return the photos that are `allowed` too, by number. Those past its end are not."""
        published, unpublished = (
            np.zeros_like(self.published),
            self.unpublished[self.unpublished < len(allowed)],
        )
        end = min(len(published), len(allowed))
        published[:end] = self.published[:end] & allowed[:end]
        return Scope(
            published, int(np.count_nonzero(published)), unpublished[allowed[unpublished]], self.count
        )


class IndexSnapshot:
    """A segment whose files are missing or cut short is left out, so its photos are scanned."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.manifest, faults = Manifest.inspect(store)
        self._segments = [segment for segment in self.manifest.segments if segment not in faults]
        self._scope = lru_cache(16)(partial(_scope, store, self._segments))
        if fault := self.manifest.fault or next(iter(faults.values()), None):
            logging.getLogger(__name__).info(
                f"Searches of {store.folder} are slow until `deixis check` has mended it: {fault}."
            )

    def scope(self, filters: Filters | None) -> Scope:
        return self._scope(filters, self._store.generation())

    @cached_property
    def searches(self) -> PhraseSearchCache:
        """The FAISS files. They are opened late, since a small index or a narrow filter needs no FAISS."""
        return PhraseSearchCache(SegmentSearcher(self._store, self._segments))


def _scope(store: Store, segments: list[Segment], filters: Filters | None, _generation: int) -> Scope:
    allowed = store.matching(filters)
    published = np.zeros(segments[-1].stop if segments else 0, bool)
    for segment in segments:
        run = slice(segment.start, segment.stop)
        published[run], allowed[run] = allowed[run], False
    return Scope(published, int(np.count_nonzero(published)), np.flatnonzero(allowed))
