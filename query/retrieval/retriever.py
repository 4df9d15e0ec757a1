"""The best photos of one index: narrowed by FAISS, read and scored roughly, and then scored in full."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import numpy as np

from deixis.hardware import core_count
from deixis.indexer.ann.entries import Numbers
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats
from deixis.models.regions import Regions
from deixis.query.ranking.encoded_query import Encoded
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.first_pass import Funnel
from deixis.query.retrieval.phrase_search import Witness
from deixis.query.retrieval.snapshot import Edition, Scope

# A search is repeated this much wider if many of its best photos only just passed some cut, since others as
# good will have been cut. A photo's risk is its worst place at any cut, as a share of those that passed.
EFFORTS = (1, 3, 7)
_WATCHED, _RISKY, _TOLERATED = 10, 0.35, 0.1

_RANKED = 300  # photos that are scored in full, at least
_READ = 3  # for each of those
_WORTH_NARROWING = 2  # photos for each that would be read
_ROUGH_CHUNK, _CHUNK = 150, 100  # photos: small enough that BLAS starts no threads of its own


class Retriever:
    """Thread-safe. A search sees every photo committed before it began, published or not."""

    def __init__(self, store: Store, threads: int | None = None, ranked: int = _RANKED) -> None:
        self._store, self._ranked = store, ranked
        self._pool = ThreadPoolExecutor(threads or core_count())
        self._lock = threading.Lock()
        self._edition: Edition | None = None

    def close(self) -> None:
        """Stop the threads, once the searches that are running have finished with them."""
        self._pool.shutdown()

    def shortlist(
        self, encoded: Encoded, ranker: Ranker, size: int, filters: Filters | None
    ) -> tuple[Numbers, Floats]:
        """The numbers of about the `size` best photos, best first, and their full log-odds."""
        ranked = max(self._ranked, 2 * size)
        scope, witness = self._open(filters, _WORTH_NARROWING * _READ * ranked)
        roughs: dict[int, float] = {}
        scores: dict[int, float] = {}
        best = np.zeros(0, np.int64)
        for effort in EFFORTS:
            if witness:
                funnel = Funnel(witness, encoded, ranker, self._pool)
                risks = funnel.narrow(scope.published, _READ * ranked * effort, effort)
            else:
                risks = dict.fromkeys(np.flatnonzero(scope.published).tolist(), 0.0)
            risks |= dict.fromkeys(scope.unpublished.tolist(), 0.0)
            self._fill(roughs, list(risks), lambda regions: ranker.rough(encoded, regions), _ROUGH_CHUNK)
            passed = _best(roughs, ranked * effort).tolist()
            self._rerank(scores, passed, encoded, ranker)
            best = _best(scores, max(size, _WATCHED))
            close = set(passed[int(_RISKY * ranked * effort) :])
            risky = sum(number in close or risks.get(number, 0) > _RISKY for number in best.tolist())
            if risky <= _TOLERATED * len(best):
                break
        return best[:size], np.array([scores[number] for number in best[:size].tolist()], np.float32)

    def _rerank(self, scores: dict[int, float], numbers: list[int], encoded: Encoded, ranker: Ranker) -> None:
        uses_categories = {"pin", "irn", "prn"} & set(ranker.fusion.weights[encoded.kind])
        stale = uses_categories and self._store.heads_version != ranker.heads.version

        def score(regions: Regions) -> Floats:
            if stale:
                ranker.heads.categorise(regions.records)
            return ranker.score(encoded, regions).logits

        self._fill(scores, numbers, score, _CHUNK)

    def _fill(
        self, known: dict[int, float], numbers: list[int], score: Callable[[Regions], Floats], chunk: int
    ) -> None:
        """Score the photos that are not known yet, on all threads."""
        new = sorted(set(numbers).difference(known))
        chunks = (new[start : start + chunk] for start in range(0, len(new), chunk))
        scores = self._pool.map(lambda some: score(Regions(self._store.records(some))).tolist(), chunks)
        known.update(zip(new, chain.from_iterable(scores), strict=True))

    def _open(self, filters: Filters | None, scanned: int) -> tuple[Scope, Witness | None]:
        """With no witness if there are so few published photos that all are `scanned` sooner."""
        with self._lock:
            while True:
                if self._edition is None or self._edition.manifest != Manifest.read(self._store):
                    self._edition = Edition(self._store)
                scope = self._edition.scope(filters)
                with suppress(FileNotFoundError):  # a writer has just replaced a segment
                    return scope, self._edition.witness if scope.count > scanned else None
                self._edition = None


def _best(scores: dict[int, float], count: int) -> Numbers:
    """Of equals the older, however they were found."""
    numbers = np.fromiter(scores, np.int64)
    return numbers[np.lexsort((numbers, -np.fromiter(scores.values(), np.float32)))[:count]]
