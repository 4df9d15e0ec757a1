"""Finds the best photos of one index: narrowed by FAISS, read and scored roughly, and then scored in full."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from deixis.hardware import core_count
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.odds import sigmoid
from deixis.models.record import Floats, Ints, Records
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.matches import rounded
from deixis.query.ranking.ranker import Ranker, Scored
from deixis.query.retrieval.column_cache import ColumnCache, StoredPhotos
from deixis.query.retrieval.first_pass import FirstPass
from deixis.query.retrieval.phrase_search import PhraseSearchCache
from deixis.query.retrieval.snapshot import IndexSnapshot, Scope

T = TypeVar("T")

# A search is repeated this much wider if many of its best photos only just passed some cut, since others as
# good will have been cut. A photo's risk is its worst place at any cut, as a share of those that passed.
EFFORTS = (1, 3, 7)
_WATCHED, _RISKY, _TOLERATED = 10, 0.35, 0.1
# Past so many photos, a search is not widened once all its best are likelier than not. A wider one would take
# five times as long, to swap them for others that score about the same.
_LARGE = 20_000

_RANKED = 300  # photos that are scored in full, at least
_READ = 3  # for each of those
_WORTH_NARROWING = 2  # photos for each that would be read
_ROUGH_CHUNK, _CHUNK = 300, 150  # records that are read at a time
_CHUNKS_AT_ONCE = 4  # at most, in one call of the ranker


class RankedPhoto(NamedTuple):
    """A photo that has been scored in full."""

    store: Store
    number: int
    logit: float
    scored: Scored  # of the photos that were scored with it
    row: int  # its own, in `scored`

    @property
    def score(self) -> float:
        """The chance that it answers the query, as a hit shows it."""
        return rounded(sigmoid(self.logit).item())


class Retriever:
    """It is thread-safe, and a search sees every photo that was committed before it began."""

    def __init__(self, store: Store, threads: int | None = None, ranked: int = _RANKED) -> None:
        self._store, self._ranked = store, ranked
        self._threads = threads or core_count()
        self._pool = ThreadPoolExecutor(self._threads)
        self._scoring = 0  # searches that are scoring photos at this moment
        self._cache = lru_cache(1)(lambda ranker, generation: ColumnCache())
        self._lock = threading.Lock()
        self._snapshot: IndexSnapshot | None = None

    def close(self) -> None:
        """Stop the threads, once the searches that are running have finished with them."""
        self._pool.shutdown()
        self._cache.cache_clear()

    def best(
        self,
        encoded: EncodedQuery,
        ranker: Ranker,
        size: int,
        filters: Filters | None,
        extra: int = 0,
        among: NDArray[np.bool_] | None = None,
    ) -> list[RankedPhoto]:
        """Return the `size` best photos that an approximate search finds, best first.

        Up to `extra` more follow, from those that were scored anyway. The search is no wider for them.
        `among` narrows the filters to some photos, by number.
        """
        ranked = max(self._ranked, 2 * size)
        scope, searches = self._open(filters, _WORTH_NARROWING * _READ * ranked, among)
        rough: dict[int, float] = {}
        scored: dict[int, RankedPhoto] = {}
        logits: dict[int, float] = {}
        for effort in EFFORTS:
            if searches:
                first_pass = FirstPass(searches, encoded, ranker, self._pool)
                risks = first_pass.narrow(
                    scope.published, _READ * ranked * effort, effort, scope.narrowed_from
                )
            else:
                risks = dict.fromkeys(np.flatnonzero(scope.published).tolist(), 0.0)
            risks |= dict.fromkeys(scope.unpublished.tolist(), 0.0)
            rough.update(self._score_roughly(encoded, ranker, risks.keys() - rough.keys()))
            passed = _highest(rough, ranked * effort)
            scored.update(
                (each.number, each) for each in self.score(encoded, ranker, set(passed) - scored.keys())
            )
            logits = {number: each.logit for number, each in scored.items()}
            best = _highest(logits, max(size, _WATCHED))
            close = set(passed[int(_RISKY * ranked * effort) :])
            risky = sum(number in close or risks.get(number, 0) > _RISKY for number in best)
            plenty = scope.count > _LARGE and logits[best[-1]] > 0
            if plenty or risky <= _TOLERATED * len(best):
                break
        return [scored[number] for number in _highest(logits, size + extra)]

    def score(self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]) -> Iterator[RankedPhoto]:
        """Score some photos in full, on all threads, and yield them by ascending number."""
        cache = self._cache(ranker, self._store.generation())
        stale = self._store.heads_version != ranker.heads.version

        def read(some: Ints) -> Records:
            records = self._store.records(some.tolist())
            if stale:
                ranker.heads.categorise(records)
            return records

        def score(some: list[int]) -> Iterator[RankedPhoto]:
            scored = self._scored(encoded, ranker, StoredPhotos(np.array(some), read, _CHUNK, cache))
            rows = enumerate(zip(some, scored.logits.tolist(), strict=True))
            return (RankedPhoto(self._store, number, logit, scored, row) for row, (number, logit) in rows)

        return self._in_parts(score, numbers, _CHUNK)

    def _score_roughly(
        self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]
    ) -> Iterator[tuple[int, float]]:
        cache = self._cache(ranker, self._store.generation())
        read = partial(self._store.records, cells=encoded.query.empty is not None)

        def score(some: list[int]) -> Iterable[tuple[int, float]]:
            photos = StoredPhotos(np.array(some), read, _ROUGH_CHUNK, cache)
            return zip(some, self._rough(encoded, ranker, photos).tolist(), strict=True)

        return self._in_parts(score, numbers, _ROUGH_CHUNK)

    def _scored(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Scored:
        """Return some photos' full scores. `ArchiveRetriever` adds their metadata here and in `_rough`."""
        return ranker.score(encoded, photos)

    def _rough(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Floats:
        return ranker.rough(encoded, photos)

    def _in_parts(
        self, job: Callable[[list[int]], Iterable[T]], numbers: Iterable[int], chunk: int
    ) -> Iterator[T]:
        """Yield a job's results for ascending numbers. A search shares the threads with those beside it.

        Each call of the ranker holds the GIL for a fixed time, so the parts are as few as keep them busy.
        """
        ordered = sorted(numbers)
        with self._lock:
            self._scoring += 1
            threads = max(1, self._threads // self._scoring)
        try:
            size = min(max(-(-len(ordered) // threads), chunk // 2), _CHUNKS_AT_ONCE * chunk)
            parts = (ordered[start : start + size] for start in range(0, len(ordered), size))
            for results in (self._pool.map if threads > 1 else map)(job, parts):
                yield from results
        finally:
            with self._lock:
                self._scoring -= 1

    def _open(
        self, filters: Filters | None, scanned: int, among: NDArray[np.bool_] | None = None
    ) -> tuple[Scope, PhraseSearchCache | None]:
        """Return the photos to search, and the FAISS files if they hold more than `scanned` of them."""
        with self._lock:
            while True:
                if self._snapshot is None or self._snapshot.manifest != Manifest.read(self._store):
                    self._snapshot = IndexSnapshot(self._store)
                scope = self._snapshot.scope(filters)
                scope = scope if among is None else scope.among(among)
                with suppress(FileNotFoundError):  # a writer has just replaced a segment
                    return scope, self._snapshot.searches if scope.count > scanned else None
                self._snapshot = None


def _highest(scores: dict[int, float], count: int) -> list[int]:
    """Return the numbers of the best photos, breaking ties by the lower number."""
    numbers = np.fromiter(scores, np.int64)
    return numbers[np.lexsort((numbers, -np.fromiter(scores.values(), np.float32)))[:count]].tolist()
