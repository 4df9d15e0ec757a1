"""Chooses the photos of a search or a listing: those that pass, in order, and stacked if asked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from typing import TypeVar

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.collection import Numbered, StoredPhoto, by_store
from deixis.query.duplicates.stacking import stacks
from deixis.query.graph import Query
from deixis.query.options import HitOptions, Sort
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.by_date import DateOrder
from deixis.query.retrieval.retriever import RankedPhoto, Retriever

T = TypeVar("T", bound=Numbered)

_SPARE = 3  # photos: one to peek at, and two in case some are removed during the search
# Photos after the k-th that are examined for copies. Copies score a little apart, but share their date.
_LOOKAHEAD_BY_SCORE, LOOKAHEAD_BY_DATE = 48, 8
_FIRST_STEP, _LONGEST_STEP = 300, 2400  # photos that are scored at a time, in date order
_SCANNED = 10_000  # photos that are scored in date order, before asking whether the matches are rare
_RARE = 500  # matches. Fewer are all among the best twice as many of a search by score.


@dataclass(frozen=True)
class Selection:
    """Which hits are wanted."""

    k: int
    min_score: float
    filters: Filters | None
    options: HitOptions
    peek: bool = False  # whether one more hit should follow the k-th, if there is one


@dataclass(frozen=True)
class _Search:
    encoded: EncodedQuery
    ranker: Ranker
    min_score: float
    filters: Filters | None

    def passes(self, photo: RankedPhoto) -> bool:
        return photo.score >= self.min_score


class Selector:
    """Chooses photos from several indexes as from one. It is thread-safe."""

    def __init__(self, stores: Sequence[Store], retrievers: Sequence[Retriever]) -> None:
        self.stores = list(stores)
        self._retrievers = dict(zip(stores, retrievers, strict=True))
        self._date_orders = lru_cache(4)(lambda filters, newest, _: DateOrder(stores, filters, newest))

    def select(self, query: Query | None, ranker: Ranker, wanted: Selection) -> Sequence[Sequence[Numbered]]:
        """Return a stack for each hit: the photo to show, and then its near-duplicates.

        The photos are `RankedPhoto`s. With no query they are only listed, the newest first by default.
        """
        k, count, sort, stack = wanted.k, wanted.k + wanted.peek, wanted.options.sort, wanted.options.stack

        def first(photos: Iterable[T], lookahead: int) -> list[list[T]]:
            if stack:
                return stacks(self.distinct(photos), count, lookahead, ranker.text)
            return [[photo] for photo in islice(self.distinct(photos), count)]

        if query is None:
            return first(self.date_order(wanted.filters, sort), LOOKAHEAD_BY_DATE)
        search = _Search(ranker.encode(query), ranker, wanted.min_score, wanted.filters)
        # Every photo is like a picture to some degree, so with no cut-off only the nearest are put in order.
        if sort != Sort.SCORE and (wanted.min_score > 0 or not query.is_pictured):
            return first(self._by_date(search, sort), LOOKAHEAD_BY_DATE)
        found = first(self._by_score(search, k + _SPARE, _LOOKAHEAD_BY_SCORE * stack), _LOOKAHEAD_BY_SCORE)
        if sort == Sort.SCORE:
            return sorted(found[:k], key=lambda photos: -photos[0].logit) + found[k:]
        nearest = {StoredPhoto(photos[0].store, photos[0].number): photos for photos in found[:k]}
        return [nearest[photo] for photo in self.date_order(wanted.filters, sort).among([*nearest])] + found[
            k:
        ]

    def _best(self, search: _Search, size: int, extra: int = 0) -> list[RankedPhoto]:
        """Return the best photos of all the indexes, best first, as far as they pass the cut-off."""
        found = [
            photo
            for retriever in self._retrievers.values()
            for photo in retriever.best(search.encoded, search.ranker, size, search.filters, extra)
        ]
        return list(takewhile(search.passes, sorted(found, key=lambda photo: -photo.logit)[: size + extra]))

    def _by_score(self, search: _Search, size: int, extra: int) -> Iterator[RankedPhoto]:
        """Yield the photos that pass, best first. The search is widened whenever more are taken."""
        seen: set[tuple[Store, int]] = set()
        while True:
            found = self._best(search, size, extra)
            yield from (photo for photo in found if (photo.store, photo.number) not in seen)
            if len(found) < size + extra:
                return
            seen.update((photo.store, photo.number) for photo in found)
            size = 4 * (size + extra)

    def _by_date(self, search: _Search, sort: Sort) -> Iterator[RankedPhoto]:
        """Yield the photos that pass, scoring them in date order as they are taken."""
        order = self.date_order(search.filters, sort)
        photos = iter(order)
        yield from self._passing(search, islice(photos, _SCANNED))
        # Scoring a whole large archive for a handful of matches would take minutes.
        if len(order) > 2 * _SCANNED and len(best := self._best(search, 2 * _RARE)) < _RARE:
            photos = order.among(best, start=_SCANNED)
        yield from self._passing(search, photos)

    def _passing(self, search: _Search, photos: Iterator[StoredPhoto]) -> Iterator[RankedPhoto]:
        """Score each of the photos in full, and yield those that pass, in the same order."""
        return filter(search.passes, self.score_each(search.encoded, search.ranker, photos))

    def score_each(
        self, encoded: EncodedQuery, ranker: Ranker, photos: Iterator[StoredPhoto]
    ) -> Iterator[RankedPhoto]:
        """Score the photos in full as they are taken. Yield, in order, all that no tag rules out."""
        step = _FIRST_STEP
        while some := list(islice(photos, step)):
            scored = {
                (store, photo.number): photo
                for store, _, numbers in by_store(some)
                for photo in self._retrievers[store].score(encoded, ranker, numbers)
            }
            yield from (scored[photo] for photo in some if photo in scored)
            step = min(2 * step, _LONGEST_STEP)

    def date_order(self, filters: Filters | None, sort: Sort) -> DateOrder:
        generations = tuple(store.generation() for store in self._retrievers)
        return self._date_orders(filters, sort != Sort.OLDEST, generations)

    def distinct(self, photos: Iterable[T]) -> Iterator[T]:
        """Yield each photo once, though several indexes hold it, and none that was removed meanwhile."""
        twins: set[tuple[Store, int]] = set()  # the photos that were yielded, as other indexes number them
        for each in photos:
            [photo] = each.store.photos([each.number])
            if photo.paths and (each.store, each.number) not in twins:
                for store in self.stores:
                    if store is not each.store and (number := store.number_of_id(photo.id)) is not None:
                        twins.add((store, number))
                yield each
