"""What the fusion learns from: every model's terms, for training queries and their likeliest photos."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import PRIORS, Kind
from deixis.models.heads import Heads
from deixis.models.record import Floats, Ints, Records
from deixis.models.regions import Regions, pick
from deixis.query.graph import Query
from deixis.query.ranking.assignment import top
from deixis.query.ranking.encoded_query import Encoded, kind_of
from deixis.query.ranking.ranker import PARTS, Ranker
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged, TooFewLabels
from deixis.training.fitting import Trainer
from deixis.training.pooling.compatibility import FOLDS, folds_of, held_out
from deixis.training.pooling.fragments import parsed_captions

TERMS = (
    *PRIORS,
    "scene",
    "objects",
    "clarity",
    "concessions",
    "places",
    "relations",
    "actions",
    "counts",
    "absences",
    *PARTS,
)

_MOST_CAPTIONS = 2_000
_RARER = 8  # sentences' weights take one judged query in so many
_PHOTOS: dict[Kind, int] = {
    "literal": 400,
    "terse": 60,
    "free": 30,
    "whole": 30,
}  # the likeliest, for each query


@dataclass(frozen=True)
class Table:
    """The terms of Q queries' S likeliest photos."""

    photos: Ints  # (Q, S)
    terms: Floats  # (Q, S, len(TERMS))
    relevant: NDArray[np.bool_]  # (Q, S)
    wrong: NDArray[np.bool_]
    decoys: NDArray[np.bool_]

    def rows(self, rows: NDArray[np.bool_]) -> "Table":
        return Table(
            self.photos[rows], self.terms[rows], self.relevant[rows], self.wrong[rows], self.decoys[rows]
        )


Asked = tuple[Query, NDArray[np.bool_]]  # and (3, N): whether each photo is relevant, wrong, and a decoy


def tabulate(
    asked: Sequence[Asked],
    kind: Kind,
    rankers: Sequence[Ranker],
    folds: Ints,
    records: Records,
    size: int,
    progress: Callable[[int, int], object],
) -> Table:
    """`folds` says which of the rankers scores each photo."""
    regions, size = Regions(records), min(size, len(records))
    photos, terms = (
        np.zeros((len(asked), size), np.intp),
        np.zeros((len(asked), size, len(TERMS)), np.float32),
    )
    for row, (query, _) in enumerate(asked):
        encoded = rankers[0].encode(query, kind)
        photos[row] = top(rankers[0].rough(encoded, regions), size)
        for fold, ranker in enumerate(rankers):
            if len(own := np.flatnonzero(folds[photos[row]] == fold)):
                terms[row, own] = all_terms(ranker, encoded, records[photos[row, own]])
        progress(row + 1, len(asked))
    masks = np.array([masks for _, masks in asked]).transpose(1, 0, 2)
    return Table(photos, terms, *(pick(mask, photos) for mask in masks))


def all_terms(ranker: Ranker, encoded: Encoded, records: Records) -> Floats:
    """(N, len(TERMS)), with zeros for those that the query or the heads lack."""
    terms = ranker.score(encoded, Regions(records), PARTS).terms
    return np.stack([terms.get(name, np.zeros(len(records), np.float32)) for name in TERMS], -1)


def weighed(terms: Floats, weights: Mapping[str, float]) -> Floats:
    return terms @ np.array([weights.get(name, 0) for name in TERMS], np.float32)


def tables(
    heads: Heads, corpus: Corpus, queries: Sequence[Judged], text: TextEncoder, trainer: Trainer
) -> dict[Kind, Table]:
    """Captions teach free text, and so do the literal queries, or it would learn to ignore relations."""
    heads = heads.without("fusion")
    heads.categorise(corpus.records)
    judgements = corpus.judgements()
    judged: list[Asked] = [
        (each.query, np.array([*judgements.of(each), judgements.decoys(each)])) for each in queries
    ]
    captions = []
    with suppress(TooFewLabels):
        captions = parsed_captions(corpus.photos)
    captions = captions[:: 1 + (len(captions) - 1) // _MOST_CAPTIONS] if captions else []
    rows = np.arange(len(corpus.photos))
    described: list[Asked] = [
        (query, np.array([rows == row, rows != row, rows < 0])) for row, query in captions
    ]
    if not judged and not described:
        raise TooFewLabels("the fusion is learned from captions or from --queries, and there are neither")
    # Whole-photo search is for text with no reading, and cannot be asked for an arrangement.
    plain = [
        asked for asked in judged if len(asked[0].phrases) < 2 and asked[0].scene == asked[0].text.lower()
    ]
    worded = [asked for asked in judged if asked[0].phrases and asked[0].scene][::_RARER]
    asked: dict[Kind, list[Asked]] = {
        "literal": [asked for asked in judged if kind_of(asked[0]) == "literal"],
        "terse": _mixed([asked for asked in described if kind_of(asked[0]) != "free"], worded),
        "free": _mixed(described, worded),
        "whole": [(Query(q.text, q.scene), masks) for q, masks in _mixed(described, plain)],
    }
    # The verifier learned from these same photos, so each is scored by one that was fitted without it.
    rankers = [Ranker(held_out(heads, fold), text) for fold in range(FOLDS)]
    scorers = rankers, folds_of(corpus), corpus.records
    return {
        kind: tabulate(some, kind, *scorers, _PHOTOS[kind], partial(trainer.progress, f"Fusion, {kind}"))
        for kind, some in asked.items()
        if some
    }


def _mixed(one: list[Asked], other: list[Asked]) -> list[Asked]:
    """Evenly, and each in its order, so that a photo's captions stay in one fold."""
    places = [number / len(each) for each in (one, other) for number in range(len(each))]
    return [(one + other)[row] for row in np.argsort(places, kind="stable")]
