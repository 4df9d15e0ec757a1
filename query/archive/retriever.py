"""Finds the best photos of one index for a query that has tags, or several readings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats, Ints
from deixis.query.archive.named_regions import NamedRegions
from deixis.query.archive.tag_matches import TagMatches
from deixis.query.graph import Query, Tag
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.ranker import Ranker, Scored
from deixis.query.retrieval.column_cache import StoredPhotos
from deixis.query.retrieval.retriever import RankedPhoto, Retriever

_SETTLED = 4.6  # the log-odds, 0.99, of a photo whose tags are all that a query asks for


class ArchiveRetriever(Retriever):
    """Ranks each photo by the reading that suits it best. A query with no tags is searched as ever."""

    def __init__(self, store: Store, threads: int | None = None) -> None:
        super().__init__(store, threads)
        self._matches = lru_cache(1)(lambda _generation: TagMatches(store))
        self._evidence = lru_cache(8)(_Evidence)

    def best(
        self,
        encoded: EncodedQuery,
        ranker: Ranker,
        size: int,
        filters: Filters | None,
        extra: int = 0,
        among: NDArray[np.bool_] | None = None,
    ) -> list[RankedPhoto]:
        if not encoded.query.uses_metadata:
            return super().best(encoded, ranker, size, filters, extra, among)
        found: list[RankedPhoto] = []
        for reading in _readings(encoded, ranker):
            evidence = self._evidence_for(reading.query)
            allowed = evidence.allowed if among is None else _both(evidence.allowed, among)
            if reading.query.is_settled:
                numbers = self._open(filters, len(allowed), allowed)[0].numbers
                surest = np.argsort(-evidence.required[numbers], kind="stable")[: size + extra]
                found += self.score(reading, ranker, numbers[surest].tolist())
                continue
            # The photos that have an optional tag need not look like the query, so they get their own search.
            for some in (allowed, allowed & evidence.favoured):
                if some.any():
                    found += super().best(reading, ranker, size, filters, extra, some)
        return sorted(_best_of_each(found), key=lambda photo: -photo.logit)[: size + extra]

    def score(self, encoded: EncodedQuery, ranker: Ranker, numbers: Iterable[int]) -> Iterator[RankedPhoto]:
        """Score some photos in full, and yield by ascending number those whose tags suit some reading."""
        if not encoded.query.uses_metadata:
            return super().score(encoded, ranker, numbers)
        wanted, found = np.fromiter(numbers, np.int64), list[RankedPhoto]()
        for reading in _readings(encoded, ranker):
            allowed = _at(self._evidence_for(reading.query).required, wanted) > 0
            found += super().score(reading, ranker, wanted[allowed].tolist())
        return iter(_best_of_each(found))

    def _scored(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Scored:
        query, numbers = encoded.query, photos.numbers
        if not query.uses_metadata:
            return super()._scored(encoded, ranker, photos)
        named = self._named_regions(query, numbers)
        scored = ranker.score(encoded, photos, named and named.pin)
        if named and scored.candidates:
            scored = replace(scored, candidates=named.as_tagged(scored.candidates))
        if query.is_settled:
            logits = self._evidence_for(query).combine(np.full(len(numbers), _SETTLED), numbers)
            return replace(scored, shares={"metadata": logits}, fragments=[])
        logits = self._evidence_for(query).combine(scored.logits, numbers)
        return replace(scored, shares=scored.shares | {"metadata": logits - scored.logits})

    def _rough(self, encoded: EncodedQuery, ranker: Ranker, photos: StoredPhotos) -> Floats:
        if not encoded.query.uses_metadata:
            return super()._rough(encoded, ranker, photos)
        numbers = photos.numbers
        named = self._named_regions(encoded.query, numbers)
        return self._evidence_for(encoded.query).combine(
            ranker.rough(encoded, photos, named and named.pin), numbers
        )

    def _evidence_for(self, reading: Query) -> "_Evidence":
        # Without their spans, the tags of different queries are often the same.
        tags = tuple(replace(tag, span=None) for tag in reading.tags)
        return self._evidence(self._matches(self._store.generation()), tags)

    def _named_regions(self, query: Query, numbers: Ints) -> NamedRegions | None:
        matches, present = self._matches(self._store.generation()), {}
        for number, phrase in enumerate(query.phrases):
            if phrase.people and phrase.negated:
                present[number] = np.isin(numbers, matches.with_tag(Tag("person", "", phrase.people))[0])
            elif phrase.people:
                present[number] = np.ones(len(numbers), bool)  # the reading's tags have seen to that
        return NamedRegions(query, matches.named_regions(numbers.tolist()), present) if present else None


class _Evidence:
    """What one reading's tags say of each photo of an index, by number."""

    def __init__(self, matches: TagMatches, tags: tuple[Tag, ...]) -> None:
        self.required = matches.all_of(tag for tag in tags if tag.required)
        self._optional = matches.any_of(tag for tag in tags if not tag.required)
        self.allowed, self.favoured = self.required > 0, self._optional > 0

    def combine(self, logits: NDArray[np.floating], numbers: Ints) -> Floats:
        """Return the log-odds that the required tags hold, and the models or an optional tag is right."""
        required, optional = _at(self.required, numbers), _at(self._optional, numbers)
        seen = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
        chances = (required * (seen + optional * (1 - seen))).clip(1e-30, 1 - 1e-12)
        combined = np.log(chances) - np.log1p(-chances)
        return np.where((required == 1) & (optional == 0), logits, combined).astype(np.float32)


def _at(chances: Floats, numbers: Ints) -> Floats:
    """Return some photos' chances. A photo that was added since they were worked out has none."""
    found, known = np.zeros(len(numbers), np.float32), numbers < len(chances)
    found[known] = chances[numbers[known]]
    return found


def _both(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the photos that are in two masks by number, of which the later one may be longer."""
    both = np.zeros_like(first)
    both[: len(second)] = first[: len(second)] & second[: len(first)]
    return both


def _readings(encoded: EncodedQuery, ranker: Ranker) -> list[EncodedQuery]:
    query = encoded.query
    return [replace(encoded, query=replace(query, alternatives=())), *map(ranker.encode, query.alternatives)]


def _best_of_each(found: list[RankedPhoto]) -> list[RankedPhoto]:
    """Return each photo once, with its highest score, by ascending number."""
    best = {photo.number: photo for photo in sorted(found, key=lambda photo: photo.logit)}
    return [best[number] for number in sorted(best)]
