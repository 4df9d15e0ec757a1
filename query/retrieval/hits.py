"""Turns the photos that a search or a listing chose into hits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from deixis.indexer.store.copies import shown_first, shown_path
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.fusion import Fusion
from deixis.query.collection import Numbered, with_all_copies
from deixis.query.hit import Hit, MomentMatch
from deixis.query.ranking.matches import conditions_of, fragments_of, matches_of, rounded
from deixis.query.retrieval.retriever import RankedPhoto


def as_hits(
    stacks: Iterable[Sequence[Numbered]],
    stores: Sequence[Store],
    filters: Filters | None,
    fusion: Fusion,
    explain: bool,
) -> Iterator[Hit]:
    """Yield a hit for the first photo of each stack, in order. One that was only listed has a score of 1."""
    rank = 0
    for stack in stacks:
        each = stack[0]
        photo, *others = (with_all_copies(one, stores) for one in stack)
        if not photo.paths:  # it was removed during the search
            continue
        rank, (path, *copies) = rank + 1, shown_first(photo, filters)
        width, height = _size(each)
        hit = Hit(
            rank,
            path,
            1.0,
            width,
            height,
            matches=(),
            relations=(),
            id=photo.id,
            captured=photo.captured and photo.captured.isoformat(),
            copies=tuple(copies),
            duplicates=tuple(shown_path(other, filters) for other in others if other.paths),
            duplicate_ids=tuple(other.id for other in others if other.paths),
            metadata=photo.metadata,
            time=photo.time,
            duration=photo.duration,
        )
        yield _with_scores(hit, each, fusion, explain) if isinstance(each, RankedPhoto) else hit


def _size(photo: Numbered) -> list[int]:
    if isinstance(photo, RankedPhoto):
        return photo.scored.sizes[photo.row].tolist()
    return photo.store.records([photo.number], cells=False)["size"][0].tolist()


def _with_scores(hit: Hit, ranked: RankedPhoto, fusion: Fusion, explain: bool) -> Hit:
    scored, row = ranked.scored, ranked.row
    matches, relations = matches_of(scored, row)
    return replace(
        hit,
        score=ranked.score,
        matches=matches,
        relations=relations,
        conditions=conditions_of(scored, row, matches),
        shares={name: rounded(share[row]) for name, share in scored.shares.items()},
        fragments=fragments_of(scored, row, fusion) if explain else (),
        moments=_other_moments(ranked) if ranked.other_moments else (),
    )


def _other_moments(ranked: RankedPhoto) -> tuple[MomentMatch, ...]:
    scores = dict(ranked.other_moments)
    found = [
        MomentMatch(id, time, score)
        for (id, time), score in zip(ranked.store.moment_times(scores), scores.values(), strict=True)
        if time is not None  # or else it was pruned during the search
    ]
    return tuple(sorted(found, key=lambda moment: moment.time))
