"""Chooses the photos of a search or a listing: those that pass, in order, and stacked if asked.

Moments are ranked as photos are. Here they become one result for each video.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.collection import Numbered, StoredPhoto, by_store
from deixis.query.duplicates.stacking import stacks
from deixis.query.graph import Query
from deixis.query.options import HitOptions, Sort
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.by_date import DateOrder
from deixis.query.retrieval.moments import MAX_MOMENTS, Moments
from deixis.query.retrieval.retriever import RankedPhoto, Retriever

_SPARE = 3  # photos: one to peek at, and two in case some are removed during the search
# Photos after the k-th that are examined for copies. Copies score a little apart, but share their date.
_LOOKAHEAD_BY_SCORE, LOOKAHEAD_BY_DATE = 48, 8
_FIRST_STEP, _LONGEST_STEP = 300, 2400  # photos that are scored at a time, in date order
# Scoring a whole large archive for a few matches would take minutes. So after the first number of photos
# in date order, a search by score asks whether there are fewer matches than the second.
_SCANNED_AND_RARE = ((2_500, 40), (50_000, 500))
_AFTER_VIDEOS = 150  # photos. A search that is repeated without some videos is widened to no more than this.
_SHORT_VIDEO = 300  # moments. All those of a hit's video are scored in full, unless it has more.


@dataclass(frozen=True)
class Selection:
    """Which hits are wanted."""

    k: int
    min_score: float
    filters: Filters | None
    options: HitOptions
    peek: bool = False  # whether one more hit should follow the k-th, if there is one
    moment_min_score: float = 0  # a higher cut-off for the other moments of a hit's video


@dataclass(frozen=True)
class _Search:
    encoded: EncodedQuery
    ranker: Ranker
    min_score: float
    filters: Filters | None
    moment_min_score: float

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

        def first[T: Numbered](photos: Iterable[T], lookahead: int) -> list[list[T]]:
            if stack:
                return stacks(self.distinct(photos), count, lookahead, ranker.text)
            return [[photo] for photo in islice(self.distinct(photos), count)]

        if query is None:
            return first(self.date_order(wanted.filters, sort), LOOKAHEAD_BY_DATE)
        for_moments = max(wanted.min_score, wanted.moment_min_score)
        search = _Search(ranker.encode(query), ranker, wanted.min_score, wanted.filters, for_moments)
        # Every photo is like a picture to some degree, so with no cut-off only the nearest are put in order.
        if sort != Sort.SCORE and (wanted.min_score > 0 or not query.is_pictured):
            return first(self._by_date(search, sort), LOOKAHEAD_BY_DATE)
        found = first(self._by_score(search, k + _SPARE, _LOOKAHEAD_BY_SCORE * stack), _LOOKAHEAD_BY_SCORE)
        moments = Moments(self.stores)
        best, beyond = self._with_other_moments(search, found[:k], moments), found[k:]
        if sort == Sort.SCORE:
            return sorted(best, key=lambda photos: -photos[0].logit) + beyond
        nearest = {moments.first_of(photos[0]): photos for photos in best}
        return [nearest[photo] for photo in self.date_order(wanted.filters, sort).among([*nearest])] + beyond

    def _best(
        self, search: _Search, size: int, extra: int = 0, among: dict[Store, NDArray[np.bool_]] | None = None
    ) -> list[RankedPhoto]:
        """Return the best photos of all the indexes, best first, as far as they pass the cut-off.

        `among` narrows some of the indexes to some of their numbers.
        """
        found = [
            photo
            for store, retriever in self._retrievers.items()
            for photo in retriever.best(
                search.encoded, search.ranker, size, search.filters, extra, (among or {}).get(store)
            )
        ]
        return list(takewhile(search.passes, sorted(found, key=lambda photo: -photo.logit)[: size + extra]))

    def _by_score(self, search: _Search, size: int, extra: int) -> Iterator[RankedPhoto]:
        """Yield the photos that pass, best first. The search is widened whenever more are taken.

        Each wider search leaves out what has been found, with all other moments of the same videos. So
        a long video fills the shortlist once at most.
        """
        unseen: dict[Store, NDArray[np.bool_]] = {}
        while True:
            found = self._best(search, size, extra, unseen)
            yield from found
            if len(found) < size + extra:
                return
            moments = Moments(self.stores)
            unseen = unseen or {store: np.ones(store.end(), bool) for store in self.stores}
            distinct = set(map(moments.first_of, found))
            for store, number in [*moments.expand(distinct), *((one.store, one.number) for one in found)]:
                unseen[store][number : number + 1] = False  # a slice, since the index may have grown
            size = 4 * (size + extra) if len(distinct) == len(found) else max(size, _AFTER_VIDEOS)

    def _with_other_moments(
        self, search: _Search, found: list[list[RankedPhoto]], moments: Moments
    ) -> list[list[RankedPhoto]]:
        """Return the same stacks, with each video at the best of its moments, which holds the others."""
        short, better = list[StoredPhoto](), list[RankedPhoto]()
        for photo, *_ in found:
            if (count := len(numbers := moments.videos[photo.store].moments_of(photo.number))) > _SHORT_VIDEO:
                among = np.zeros(photo.store.end(), bool)
                among[numbers] = True
                best = self._retrievers[photo.store].best(
                    search.encoded, search.ranker, 1 + MAX_MOMENTS, search.filters, among=among
                )
                candidates = {each.number: each for each in (photo, *best)}
                better += moments.collapse(candidates.values(), search.moment_min_score)
            elif count > 1:
                short.append(StoredPhoto(photo.store, photo.number))
        scored = self.score_each(search.encoded, search.ranker, moments.expand(short))
        better += moments.collapse(scored, search.moment_min_score)
        by_video = {moments.first_of(photo): photo for photo in better}
        return [[by_video.get(moments.first_of(photo), photo), *copies] for photo, *copies in found]

    def _by_date(self, search: _Search, sort: Sort) -> Iterator[RankedPhoto]:
        """Yield the photos that pass, scoring them in date order as they are taken."""
        order = self.date_order(search.filters, sort)
        photos, done = iter(order), 0
        for scanned, rare in _SCANNED_AND_RARE:
            yield from self._passing(search, islice(photos, scanned - done))
            done = scanned
            # So few matches are all among the best twice as many.
            if len(order) > 2 * scanned and len(best := self._best(search, 2 * rare)) < rare:
                photos = order.among([*map(Moments(self.stores).first_of, best)], start=scanned)
                break
        yield from self._passing(search, photos)

    def _passing(self, search: _Search, photos: Iterator[StoredPhoto]) -> Iterator[RankedPhoto]:
        return self.matches(search.encoded, search.ranker, photos, search.min_score)

    def matches(
        self, encoded: EncodedQuery, ranker: Ranker, photos: Iterator[StoredPhoto], min_score: float
    ) -> Iterator[RankedPhoto]:
        """Score the photos in full as they are taken, and yield those that pass, in the same order.

        A moment stands for its video, of which every moment is scored, and the best is yielded.
        """
        moments = Moments(self.stores)
        scored = self.score_each(encoded, ranker, moments.expand(photos))
        return moments.collapse((photo for photo in scored if photo.score >= min_score), min_score)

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

    def distinct[T: Numbered](self, photos: Iterable[T]) -> Iterator[T]:
        """Yield each photo and video once, though several indexes hold it, and none that has been removed."""
        twins: set[tuple[Store, int]] = set()  # the photos that were yielded, as other indexes number them
        videos: set[str] = set()
        for each in photos:
            [photo] = each.store.photos([each.number])
            if photo.video:
                if photo.paths and photo.video not in videos:
                    videos.add(photo.video)
                    yield each
            elif photo.paths and (each.store, each.number) not in twins:
                for store in self.stores:
                    if store is not each.store and (number := store.number_of_id(photo.id)) is not None:
                        twins.add((store, number))
                yield each
