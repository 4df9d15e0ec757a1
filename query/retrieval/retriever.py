"""Finds the best photos of one index: narrowed by FAISS, read and scored roughly, and then scored in full."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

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

# If many of a search's best photos only just passed some cut, others as good will have been cut. A photo's
# risk is its place at a cut, as a share of those that passed. The cuts of the first pass are then made
# EFFORTS times wider, and twice as many photos are scored in full.
EFFORTS = (1, 3, 7)
_RISKY_IN_FIRST_PASS, _RISKY_IN_ROUGH = 0.35, 0.5
_WATCHED, _TOLERATED = 10, 0.1  # the least number of best photos to look at, and the share that may be risky
# Past so many photos, the first pass is not widened once all the best are likelier than not. That would take
# five times as long, to swap them for others that score about the same.
_LARGE = 20_000

_READ, _READ_FOR_EACH_HIT = 900, 6  # photos that get the rough score: at least, and for a large k
_READ_FOR_EACH_SCORED, _READ_FOR_EACH_SCORED_IF_LARGE = 9, 3  # at first. A large index has more near-ties.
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
    other_moments: tuple[tuple[int, float], ...] = ()  # the numbers and scores of its video's other matches

    @property
    def score(self) -> float:
        """The chance that it answers the query, as a hit shows it."""
        return rounded(sigmoid(self.logit).item())


class Retriever:
    """It is thread-safe, and a search sees every photo that was committed before it began."""

    def __init__(self, store: Store, threads: int | None = None, read: int = _READ) -> None:
        self._store, self._read = store, read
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
        read, watched = max(self._read, _READ_FOR_EACH_HIT * size), max(size, _WATCHED)
        scope, searches = self._open(filters, _WORTH_NARROWING * read, among)
        is_large = scope.count > _LARGE
        scored = read // (_READ_FOR_EACH_SCORED_IF_LARGE if is_large else _READ_FOR_EACH_SCORED)
        shortlist = _Shortlist(
            partial(self._score_roughly, encoded, ranker),
            partial(self.score, encoded, ranker),
            max(scored, 2 * size, size + extra),
            _WORTH_NARROWING * read,
        )
        if not searches:
            shortlist.add(scope.numbers, watched)
            return shortlist.best(size + extra)
        first_pass = FirstPass(searches, encoded, ranker, self._pool)
        for effort in EFFORTS:
            numbers, risks = first_pass.narrow(scope.published, read * effort, effort, scope.narrowed_from)
            shortlist.add(np.concatenate([numbers, scope.unpublished]), watched)
            best = shortlist.best(watched)
            plenty = is_large and best[-1].logit > 0
            if plenty or not _many_among(best, numbers[risks > _RISKY_IN_FIRST_PASS]):
                break
        return shortlist.best(size + extra)

    def score(self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]) -> Iterator[RankedPhoto]:
        """Score some photos in full, on all threads, and yield them by ascending number."""
        cache = self._cache(ranker, self._store.generation())
        stale = self._store.heads_version != ranker.heads.version

        def read(some: Ints) -> Records:
            records = self._store.records(some.tolist())
            if stale:
                ranker.heads.categorise(records)
            return records

        def score(some: Ints) -> Iterator[RankedPhoto]:
            scored = self._scored(encoded, ranker, StoredPhotos(some, read, _CHUNK, cache))
            rows = enumerate(zip(some.tolist(), scored.logits.tolist(), strict=True))
            return (RankedPhoto(self._store, number, logit, scored, row) for row, (number, logit) in rows)

        return chain.from_iterable(self._in_parts(score, np.sort(np.fromiter(numbers, np.int64)), _CHUNK))

    def _score_roughly(self, encoded: EncodedQuery, ranker: Ranker, numbers: Ints) -> Floats:
        """Return the rough log-odds of some photos, whose numbers ascend."""
        cache = self._cache(ranker, self._store.generation())
        read = partial(self._store.records, cells=encoded.query.empty is not None)

        def score(some: Ints) -> Floats:
            return self._rough(encoded, ranker, StoredPhotos(some, read, _ROUGH_CHUNK, cache))

        return np.concatenate([np.empty(0, np.float32), *self._in_parts(score, numbers, _ROUGH_CHUNK)])

    def _scored(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Scored:
        """Return some photos' full scores. `ArchiveRetriever` adds their metadata here and in `_rough`."""
        return ranker.score(encoded, photos)

    def _rough(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Floats:
        return ranker.rough(encoded, photos)

    def _in_parts[T](self, job: Callable[[Ints], T], numbers: Ints, chunk: int) -> Iterator[T]:
        """Yield a job's result for each part of the numbers. Searches that overlap share the threads.

        Each call of the ranker holds the GIL for a fixed time, so the parts are as few as keep them busy.
        """
        with self._lock:
            self._scoring += 1
            threads = max(1, self._threads // self._scoring)
        try:
            size = min(max(-(-len(numbers) // threads), chunk // 2), _CHUNKS_AT_ONCE * chunk)
            parts = (numbers[start : start + size] for start in range(0, len(numbers), size))
            yield from (self._pool.map if threads > 1 and len(numbers) > size else map)(job, parts)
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


class _Shortlist:
    """The photos that one search has read. From `count` to `most` of them are also scored in full."""

    def __init__(
        self,
        rough: Callable[[Ints], Floats],
        full: Callable[[list[int]], Iterable[RankedPhoto]],
        count: int,
        most: int,
    ) -> None:
        self._rough, self._full, self._count, self._most = rough, full, count, most
        self._numbers, self._logits = np.empty(0, np.int64), np.empty(0, np.float32)
        self._scored: dict[int, RankedPhoto] = {}

    def add(self, numbers: Ints, watched: int) -> None:
        """Read more photos, and score them in full until the `watched` best lie well inside the cut."""
        new = np.setdiff1d(numbers, self._numbers)
        self._numbers = np.concatenate([self._numbers, new])
        self._logits = np.concatenate([self._logits, self._rough(new)])
        order = self._numbers[np.lexsort((self._numbers, -self._logits))[: self._most]]
        while True:
            passed = order[: self._count].tolist()
            unscored = [number for number in passed if number not in self._scored]
            self._scored |= {photo.number: photo for photo in self._full(unscored)}
            risky = order[int(_RISKY_IN_ROUGH * self._count) :]
            if self._count >= len(order) or not _many_among(self.best(watched), risky):
                return
            self._count *= 2

    def best(self, count: int) -> list[RankedPhoto]:
        """Return the photos with the best full scores, breaking ties by the lower number."""
        return sorted(self._scored.values(), key=lambda photo: (-photo.logit, photo.number))[:count]


def _many_among(best: list[RankedPhoto], risky: Ints) -> bool:
    """Return whether more of the best photos than can be tolerated are among the risky ones."""
    return len({photo.number for photo in best}.intersection(risky.tolist())) > _TOLERATED * len(best)
