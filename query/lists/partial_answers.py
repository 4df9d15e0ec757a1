"""Answers a query from some of an index's shards, and merges such answers into that of the whole index.

A photo's score depends on no other photo, so the best `k` of all are among the best `k` of each part.
Shards are known by their places in the list of indexes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

from deixis.indexer.store.copies import file_hash, merged, shown_first
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.query.collection import Numbered
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.options import HitOptions, Sort
from deixis.query.retrieval.hits import as_hits
from deixis.query.retrieval.retriever import RankedPhoto


class PlacedHit(NamedTuple):
    order: tuple[float, int, int]  # ascends in the order of the whole index's hits
    shard: int
    hit: Hit
    content: str  # the hash of its file, which a video has at whichever moment


class PartialSearch:
    """Searches the shards that one engine has open."""

    def __init__(self, engine: Engine, shards: Mapping[Store, int]) -> None:
        self._engine, self._shards = engine, shards
        self._times = lru_cache(len(shards))(lambda store, _generation: store.capture_times())

    def search(
        self,
        query: Query,
        k: int,
        min_score: float | None,
        filters: Filters | None,
        options: HitOptions,
    ) -> list[PlacedHit]:
        engine = self._engine
        return [
            PlacedHit(
                self._order(stack[0], options.sort),
                self._shards[stack[0].store],
                hit,
                hit.id if hit.time is None else file_hash([stack[0].store], hit.id),
            )
            for stack in engine.select(query, k, min_score, filters, options)
            for hit in as_hits([stack], engine.stores, filters, engine.ranker.fusion, explain=False)
        ]

    def _order(self, photo: Numbered, sort: Sort) -> tuple[float, int, int]:
        """Return a sort key that orders photos, ties included, as `Selector` and `DateOrder` do."""
        shard = self._shards[photo.store]
        if sort == Sort.SCORE and isinstance(photo, RankedPhoto):
            return -photo.logit, shard, photo.number
        number = photo.store.videos().first_of(photo.number)
        time = int(self._times(photo.store, photo.store.generation())[number])
        return (time or inf, shard, number) if sort == Sort.OLDEST else (-time, -shard, -number)


def best_of(parts: Iterable[Sequence[PlacedHit]], k: int) -> list[PlacedHit]:
    """Return the first `k` hits of some parts, which may share shards. Exact copies count once."""
    distinct: dict[str, PlacedHit] = {}
    for placed in sorted((placed for part in parts for placed in part), key=lambda placed: placed.order):
        distinct.setdefault(placed.content, placed)
    return list(distinct.values())[:k]


def with_copies(placed: PlacedHit, copies: Mapping[int, Mapping[str, Photo]], filters: Filters | None) -> Hit:
    """Return a hit with the paths and the tags of its `copies`, which are given by shard and then by id."""
    hit, shards = placed.hit, sorted(copies, key=lambda shard: (shard != placed.shard, shard))
    found = [copies[shard][hit.id] for shard in shards if hit.id in copies[shard]]
    if not found:  # it has been removed since the search
        return hit
    photo = merged(found)
    path, *others = shown_first(photo, filters)
    return replace(hit, path=path, copies=tuple(others), metadata=photo.metadata)
