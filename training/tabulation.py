"""Builds the fusion's training tables: each statement's terms, in the photos that are hardest to judge."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from deixis.models.fusion import TERMS
from deixis.models.record import Floats, Records
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.ranking.assignment import top
from deixis.query.ranking.ranker import Ranker
from deixis.training.data.statements import Contrast, Search

_JUDGED_PHOTOS = 80  # how many top photos are kept for a query whose wrong answers are known
_DESCRIBED_PHOTOS = 24  # the same, for a sentence that is only known to be true of some photo

Form = Literal["judged", "described", "contrast"]


@dataclass(frozen=True)
class Table:
    """Q rows of one kind, each with S cases: a query's likeliest photos, or a photo's two statements."""

    form: Form
    kind: str
    terms: Floats  # (Q, S, len(TERMS))
    verbosity: Floats  # (Q, S)
    true: NDArray[np.bool_]  # (Q, S)
    false: NDArray[np.bool_]
    decoys: NDArray[np.bool_]


def search_tables(
    searches: Sequence[Search], records: Records, ranker: Ranker, progress: Callable[[int, int], object]
) -> list[Table]:
    rows, photos = defaultdict[tuple[Form, str], list[tuple[NDArray, ...]]](list), Regions(records)
    for done, search in enumerate(searches, 1):
        encoded = ranker.encode(search.query)
        rough = np.where(search.true | search.false, ranker.rough(encoded, photos), -np.inf)
        if search.certain:
            chosen = top(rough + 3 * (search.true | search.decoys), _JUDGED_PHOTOS)  # pyright: ignore[reportArgumentType]
        else:
            chosen = top(rough + 99 * search.true, _DESCRIBED_PHOTOS)  # pyright: ignore[reportArgumentType]
        masks = (mask[chosen] for mask in (search.true, search.false, search.decoys))
        form = "judged" if search.certain else "described"
        rows[form, search.kind].append((*_terms(search.query, records[chosen], ranker), *masks))
        progress(done, len(searches))
    return [Table(*key, *map(np.array, zip(*each, strict=True))) for key, each in rows.items()]


def contrast_tables(contrasts: Sequence[Contrast], records: Records, ranker: Ranker) -> list[Table]:
    rows, first = defaultdict[str, list[tuple[NDArray, ...]]](list), np.array([True, False])
    for each in contrasts:
        both = (_terms(query, records[each.photo, None], ranker) for query in (each.true, each.false))
        rows[each.kind].append((*map(np.concatenate, zip(*both, strict=True)), first, ~first, first & False))
    return [Table("contrast", kind, *map(np.array, zip(*each, strict=True))) for kind, each in rows.items()]


def _terms(query: Query, records: Records, ranker: Ranker) -> tuple[Floats, Floats]:
    """Return the (N, len(TERMS)) terms, with zeros for those that the query lacks, and its (N,) verbosity."""
    scored, zeros = ranker.score(ranker.encode(query), Regions(records)), np.zeros(len(records), np.float32)
    terms = np.stack([scored.terms.get(name, zeros) for name in TERMS], -1, dtype=np.float32)
    return terms, zeros + np.float32(scored.encoded.verbosity)
