"""Makes one result of a video's scored moments."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from deixis.indexer.store.reader import Store
from deixis.models.odds import sigmoid
from deixis.query.collection import StoredPhoto
from deixis.query.retrieval.retriever import RankedPhoto

MAX_MOMENTS = 100  # of one video, that a hit names besides its best


class Moments:
    """The moments of several indexes' videos, as they were when this was made."""

    def __init__(self, stores: Sequence[Store]) -> None:
        self.videos = {store: store.videos() for store in stores}

    def expand(self, photos: Iterable[StoredPhoto]) -> Iterator[StoredPhoto]:
        """Yield each photo, and in place of a moment all those of its video."""
        for store, number in photos:
            yield from (StoredPhoto(store, each) for each in self.videos[store].moments_of(number))

    def first_of(self, photo: RankedPhoto | StoredPhoto) -> StoredPhoto:
        """Return a photo itself, or the first moment of a moment's video."""
        return StoredPhoto(photo.store, self.videos[photo.store].first_of(photo.number))

    def collapse(self, ranked: Iterable[RankedPhoto], min_score: float) -> Iterator[RankedPhoto]:
        """Yield each photo, and for each run of one video's moments the best.

        That holds the next best, as far as they reach `min_score` by what they show.
        """
        for first, run in groupby(ranked, self.first_of):
            if self.videos[first.store].is_moment(first.number):
                best, *others = heapq.nlargest(1 + MAX_MOMENTS, run, key=lambda moment: moment.logit)
                others = [other for other in others if _shows_it(other, min_score)]
                yield best._replace(other_moments=tuple((other.number, other.score) for other in others))
            else:
                yield from run


def _shows_it(moment: RankedPhoto, min_score: float) -> bool:
    """Return whether a moment passes without help from its video's name or tags, which all moments share."""
    shares = moment.scored.shares
    if "metadata" not in shares:
        return moment.score >= min_score
    gain = max(0, float(shares["metadata"][moment.row]))
    return len(shares) > 1 and sigmoid(moment.logit - gain).item() >= min_score
