"""Finds every photo that passes a cut-off, by scoring each one in full. FAISS is not used."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.filters import Filters
from deixis.models.record import Ints
from deixis.query.collection import Numbered, StageProgress, StoredPhoto
from deixis.query.duplicates.stacking import all_stacks
from deixis.query.options import HitOptions, Sort
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.retriever import RankedPhoto
from deixis.query.retrieval.selection import Selector

_MATCH = np.dtype([("store", np.int32), ("number", np.uint32), ("logit", np.float32)])
_MOMENT = np.dtype([("number", np.uint32), ("score", np.float64)])
_PROGRESS_STEP = 100  # photos


@dataclass(frozen=True)
class AllMatches:
    """An iterable of a stack for each hit, as `Selector.select` gives them, with no limit on their number.

    In date order each is given as it is found. Ordering by score and stacking need all the matches first, so
    only their numbers and scores are kept, and their boxes are computed again as they are given.
    """

    selector: Selector
    ranker: Ranker
    encoded: EncodedQuery | None  # with none, the photos are only listed
    min_score: float
    filters: Filters | None
    options: HitOptions
    progress: StageProgress | None = None

    def __iter__(self) -> Iterator[Sequence[Numbered]]:
        if self.encoded is None:
            photos = self.selector.distinct(self._photos())
            if self.options.stack:
                listed = list(photos)
                groups = all_stacks(listed, self.ranker.text, self.progress)
                return (
                    [listed[row] for row in rows] for rows in self._counted("Writing", groups, len(groups))
                )
            return ([photo] for photo in photos)
        passing = self.selector.matches(self.encoded, self.ranker, self._photos(), self.min_score)
        matches = self.selector.distinct(passing)
        if self.options.sort == Sort.SCORE or self.options.stack:
            return self._in_second_pass(self.encoded, matches)
        return ([photo] for photo in matches)

    def _photos(self) -> Iterator[StoredPhoto]:
        """Yield the photos that pass the filters: by date if that matters, and else as they lie on disk."""
        if self.encoded is None or self.options.sort != Sort.SCORE:
            order = self.selector.date_order(self.filters, self.options.sort)
            return self._counted("Scanning", order, len(order))
        numbers = {
            store: np.flatnonzero(store.matching(self.filters, later_moments=False))
            for store in self.selector.stores
        }
        photos = (StoredPhoto(store, int(number)) for store, own in numbers.items() for number in own)
        return self._counted("Scanning", photos, sum(map(len, numbers.values())))

    def _in_second_pass(
        self, encoded: EncodedQuery, matches: Iterable[RankedPhoto]
    ) -> Iterator[list[Numbered]]:
        stores, by_score = self.selector.stores, self.options.sort == Sort.SCORE
        other_moments: dict[StoredPhoto, NDArray[np.void]] = {}

        def remember(match: RankedPhoto) -> tuple[int, int, float]:
            if match.other_moments:
                other_moments[StoredPhoto(match.store, match.number)] = np.array(
                    [*match.other_moments], _MOMENT
                )
            return stores.index(match.store), match.number, match.logit

        found = np.fromiter(map(remember, matches), _MATCH)

        def photo(row: int) -> StoredPhoto:
            return StoredPhoto(stores[found["store"][row]], int(found["number"][row]))

        shown: Ints = np.arange(len(found))  # rows of `found`
        copies: dict[int, list[int]] = {}
        if self.options.stack:
            groups = all_stacks(list(map(photo, range(len(found)))), self.ranker.text, self.progress)
            shown = np.array([group[0] for group in groups], np.intp)
            copies = {group[0]: group[1:] for group in groups if len(group) > 1}
        if by_score:
            shown = shown[np.argsort(-found["logit"][shown], kind="stable")]
        rows = self._counted("Writing", map(int, shown), len(shown))
        for ranked in self.selector.score_each(encoded, self.ranker, map(photo, map(int, shown))):
            # A photo is passed over if its tags have changed since the first pass, and now rule it out.
            row = next(row for row in rows if photo(row) == (ranked.store, ranked.number))
            # The last bits of a score depend on the photos beside it, and must not upset the order.
            if (others := other_moments.get(photo(row))) is not None:
                ranked = ranked._replace(other_moments=tuple(others.tolist()))
            yield [ranked._replace(logit=float(found["logit"][row])), *map(photo, copies.get(row, ()))]

    def _counted[T](self, stage: str, items: Iterable[T], total: int) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            if self.progress and (done % _PROGRESS_STEP == 0 or done == total):
                self.progress(stage, done, total)
            yield item
