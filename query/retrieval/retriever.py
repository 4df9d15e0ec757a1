"""Finds the best photos of one index: narrowed by FAISS, read and scored roughly, and then scored in full."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from deixis.hardware import core_count
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.odds import sigmoid
from deixis.models.regions import Regions
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.matches import rounded
from deixis.query.ranking.ranker import Ranker, Scored
from deixis.query.retrieval.first_pass import FirstPass
from deixis.query.retrieval.phrase_search import PhraseSearchCache
from deixis.query.retrieval.snapshot import IndexSnapshot, Scope

T = TypeVar("T")

# A search is repeated this much wider if many of its best photos only just passed some cut, since others as
# good will have been cut. A photo's risk is its worst place at any cut, as a share of those that passed.
EFFORTS = (1, 3, 7)
_WATCHED, _RISKY, _TOLERATED = 10, 0.35, 0.1

_RANKED = 300  # photos that are scored in full, at least
_READ = 3  # for each of those
_WORTH_NARROWING = 2  # photos for each that would be read
_ROUGH_CHUNK, _CHUNK = 150, 75  # photos: small enough that BLAS starts no threads of its own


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
        self._pool = ThreadPoolExecutor(threads or core_count())
        self._lock = threading.Lock()
        self._snapshot: IndexSnapshot | None = None

    def close(self) -> None:
        """Stop the threads, once the searches that are running have finished with them."""
        self._pool.shutdown()

    def best(
        self, encoded: EncodedQuery, ranker: Ranker, size: int, filters: Filters | None, extra: int = 0
    ) -> list[RankedPhoto]:
        """Return the `size` best photos that an approximate search finds, best first.

        Up to `extra` more follow, from those that were scored anyway. The search is no wider for them.
        """
        ranked = max(self._ranked, 2 * size)
        scope, searches = self._open(filters, _WORTH_NARROWING * _READ * ranked)
        rough: dict[int, float] = {}
        scored: dict[int, RankedPhoto] = {}
        logits: dict[int, float] = {}
        for effort in EFFORTS:
            if searches:
                first_pass = FirstPass(searches, encoded, ranker, self._pool)
                risks = first_pass.narrow(scope.published, _READ * ranked * effort, effort)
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
            if risky <= _TOLERATED * len(best):
                break
        return [scored[number] for number in _highest(logits, size + extra)]

    def score(self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]) -> Iterator[RankedPhoto]:
        """Score some photos in full, on all threads, and yield them by ascending number."""
        stale = self._store.heads_version != ranker.heads.version

        def score(some: list[int]) -> Iterator[RankedPhoto]:
            records = self._store.records(some)
            if stale:
                ranker.heads.categorise(records)
            scored = ranker.score(encoded, Regions(records))
            rows = enumerate(zip(some, scored.logits.tolist(), strict=True))
            return (RankedPhoto(self._store, number, logit, scored, row) for row, (number, logit) in rows)

        return self._in_chunks(score, numbers, _CHUNK)

    def _score_roughly(
        self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]
    ) -> Iterator[tuple[int, float]]:
        def score(some: list[int]) -> Iterable[tuple[int, float]]:
            records = self._store.records(some, cells=encoded.query.empty is not None)
            return zip(some, ranker.rough(encoded, Regions(records)).tolist(), strict=True)

        return self._in_chunks(score, numbers, _ROUGH_CHUNK)

    def _in_chunks(
        self, job: Callable[[list[int]], Iterable[T]], numbers: Iterable[int], size: int
    ) -> Iterator[T]:
        ordered = sorted(numbers)
        for results in self._pool.map(
            job, (ordered[start : start + size] for start in range(0, len(ordered), size))
        ):
            yield from results

    def _open(self, filters: Filters | None, scanned: int) -> tuple[Scope, PhraseSearchCache | None]:
        """Return the photos to search, and the FAISS files if they hold more than `scanned` of them."""
        with self._lock:
            while True:
                if self._snapshot is None or self._snapshot.manifest != Manifest.read(self._store):
                    self._snapshot = IndexSnapshot(self._store)
                scope = self._snapshot.scope(filters)
                with suppress(FileNotFoundError):  # a writer has just replaced a segment
                    return scope, self._snapshot.searches if scope.count > scanned else None
                self._snapshot = None


def _highest(scores: dict[int, float], count: int) -> list[int]:
    """Return the numbers of the best photos, breaking ties by the lower number."""
    numbers = np.fromiter(scores, np.int64)
    return numbers[np.lexsort((numbers, -np.fromiter(scores.values(), np.float32)))[:count]].tolist()
