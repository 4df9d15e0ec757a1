"""Finds every instance of some named things, with the scores that a search gives their boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from deixis.errors import UsageError
from deixis.indexer.store.copies import shown_path
from deixis.indexer.store.filters import Filters
from deixis.models.boxes import iou
from deixis.models.odds import sigmoid
from deixis.models.record import REGIONS, Floats
from deixis.query.collection import Numbered, StoredPhoto, with_all_copies
from deixis.query.graph import Box, Count, Phrase, Query
from deixis.query.language.limits import check_text
from deixis.query.language.words import split_words
from deixis.query.parse import read_phrase
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.matches import rounded
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.selection import Selector

MIN_SCORE = 0.01  # low, since boxes that keep their scores can be cut later
MAX_NAMES = 2_000

# The ranker judges a few more candidates than a phrase counts. Where many of those may be instances, the
# photo may hold a crowd, and all of its regions are judged.
_USUAL_COUNT, _CROWD_COUNT, _CROWDED = 18, REGIONS, 12
_POSSIBLE = 0.05  # the score from which a candidate counts towards a crowd
_SAME_INSTANCE = 0.6  # IoU
# The detector's boxes are this much of the frame too large at each edge, which matters for small things.
_MARGIN, _MOST_MARGIN = 0.0025, 0.15  # the second is a share of the box's own side
_CHUNK = 300  # photos at a time


@dataclass(frozen=True)
class Instance:
    name: str
    box: Box  # pixels of the upright photo
    score: float  # the chance that the box holds one whole instance


@dataclass(frozen=True)
class AnnotatedPhoto:
    """A photo with its instances, in the order of the names and then best first. It may have none."""

    id: str
    path: str
    width: int
    height: int
    instances: tuple[Instance, ...]


def name_queries(names: str | Iterable[str]) -> dict[str, Query]:
    """Return a query of one phrase for each name, or raise UsageError if a name cannot be a category."""
    queries: dict[str, Query] = {}
    seen: set[str] = set()
    for typed in [names] if isinstance(names, str) else names:
        name = " ".join(typed.split())
        if not split_words(name) or not name.isprintable():
            raise UsageError(f'{typed!r} is not the name of a thing; try something like "red car"')
        if name.casefold() in seen:
            raise UsageError(f"the name {name!r} is given twice")
        if len(seen) == MAX_NAMES:
            raise UsageError(f"there are too many names; the limit is {MAX_NAMES:,}")
        check_text(name)
        seen.add(name.casefold())
        queries[name] = Query(name, phrases=(Phrase(name, read_phrase(name).names),))
    if not queries:
        raise UsageError("give the name of at least one thing")
    return queries


@dataclass(frozen=True)
class InstanceFinder:
    """Each name is judged by itself, so its boxes and scores do not depend on the other names."""

    selector: Selector
    ranker: Ranker
    things: dict[str, EncodedQuery]  # by name
    min_score: float

    def annotate(self, photos: Iterable[Numbered], filters: Filters | None) -> Iterator[AnnotatedPhoto]:
        """Yield each photo with its instances, in order. `filters` choose among a photo's paths."""
        stored = (StoredPhoto(photo.store, photo.number) for photo in photos)
        while chunk := list(islice(stored, _CHUNK)):
            sizes = [each.store.records([each.number], cells=False)["size"][0].tolist() for each in chunk]
            found: list[list[Instance]] = [[] for _ in chunk]
            for name, thing in self.things.items():
                for instances, size, candidates in zip(found, sizes, self._judge(thing, chunk), strict=True):
                    instances += _instances(name, *candidates, size, self.min_score)
            for each, size, instances in zip(chunk, sizes, found, strict=True):
                if (photo := with_all_copies(each, self.selector.stores)).paths:  # or else it was removed
                    path = shown_path(photo, filters)
                    yield AnnotatedPhoto(photo.id, path, size[0], size[1], tuple(instances))

    def _judge(self, thing: EncodedQuery, photos: Sequence[StoredPhoto]) -> list[tuple[Floats, Floats]]:
        """Return each photo's candidate boxes and their scores."""
        found = list(self._candidates(thing, photos, _USUAL_COUNT))
        crowded = [row for row, (_, scores) in enumerate(found) if (scores >= _POSSIBLE).sum() >= _CROWDED]
        again = self._candidates(thing, [photos[row] for row in crowded], _CROWD_COUNT)
        for row, candidates in zip(crowded, again, strict=True):
            found[row] = candidates
        return found

    def _candidates(
        self, thing: EncodedQuery, photos: Sequence[StoredPhoto], count: int
    ) -> Iterator[tuple[Floats, Floats]]:
        phrase = replace(thing.query.phrases[0], count=Count(count, None))
        counted = replace(thing, query=replace(thing.query, phrases=(phrase,)))
        for photo in self.selector.score_each(counted, self.ranker, iter(photos)):
            candidates = photo.scored.candidates
            assert candidates is not None  # since the query has a phrase
            yield candidates.boxes[photo.row, 0], sigmoid(candidates.logits[photo.row, 0])


def _instances(
    name: str, boxes: Floats, scores: Floats, size: Sequence[int], min_score: float
) -> Iterator[Instance]:
    """Yield the candidates that pass the cut-off and repeat no better one, best first."""
    boxes, kept = _tightened(boxes), list[int]()
    for row in np.argsort(-scores, kind="stable").tolist():
        if (score := rounded(scores[row])) < min_score:
            return
        x0, y0, x1, y1 = (round(edge, 1) for edge in (boxes[row] * np.tile(size, 2)).tolist())
        if x0 < x1 and y0 < y1 and not (kept and iou(boxes[row], boxes[kept]).max() > _SAME_INSTANCE):
            kept.append(row)
            yield Instance(name, (x0, y0, x1, y1), score)


def _tightened(boxes: Floats) -> Floats:
    """Return the boxes without the detector's usual margin. An edge that lies on the frame's stays there."""
    margins = np.minimum(_MARGIN, _MOST_MARGIN * (boxes[:, 2:] - boxes[:, :2]))
    return boxes + np.concatenate([margins, -margins], 1) * ((boxes > 0) & (boxes < 1))
