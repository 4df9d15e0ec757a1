"""Spreads a query list over Ray actors, each of which searches the shards on its own node."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from deixis.errors import DeixisError
from deixis.indexer.sources.locations import absolute
from deixis.indexer.store.copies import copies_in
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.models.heads import Heads, HeadsChoice
from deixis.query.archive.resolver import with_metadata
from deixis.query.archive.shard_vocabulary import LookUp, ShardVocabulary, look_up
from deixis.query.archive.vocabulary import ArchiveVocabulary
from deixis.query.engine import Engine
from deixis.query.graph import LearnedWord, Query
from deixis.query.hit import Hit
from deixis.query.language.limits import check_phrases
from deixis.query.lists.grouped_search import one_by_one, search_in_groups
from deixis.query.lists.partial_answers import PartialSearch, PlacedHit, best_of, with_copies
from deixis.query.lists.query_list import QueryLine
from deixis.query.options import HitOptions
from deixis.query.parse import parse
from deixis.query.teaching.names import read_with
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.supervisor import Call, WorkerSupervisor
from deixis.workers.searching.shard_dispatch import Job, ShardDispatcher
from deixis.workers.searching.shards import IndexState, ShardMap

type Answers = Generator[tuple[QueryLine, Iterable[Hit]]]

_CHUNK_QUERIES, _CHUNK_HITS = 64, 20_000  # the most in one call
_CHUNK_SECONDS = 600
_WAIT_SECONDS = 120  # for a cluster to offer an actor for each shard


@dataclass(frozen=True)
class BatchRequest:
    """The settings that all the queries of a list share."""

    indexes: tuple[Path, ...]
    k: int
    min_score: float | None
    filters: Filters | None
    heads: HeadsChoice
    options: HitOptions = field(default_factory=HitOptions)

    def search(self, engine: Engine, queries: Iterable[Query]) -> Generator[list[Hit]]:
        return engine.search_many(queries, self.k, self.min_score, self.filters, **vars(self.options))


class SearchActor:
    """The actor. It answers every call for all the shards that it has opened."""

    def __init__(self, request: BatchRequest, gpu: bool, threads: int) -> None:
        self._request, self._threads = request, threads

    def ping(self) -> None:
        """Return once Ray has placed the actor."""

    def open(self, states: Mapping[int, IndexState], heads: Heads) -> DeixisError | str | None:
        """Open some shards. Return the error if this node cannot search, and else the engine's notice."""
        folders = {shard: self._request.indexes[shard] for shard in sorted(states)}
        try:
            for shard, folder in folders.items():
                if not states[shard].matches(IndexState.of(Store.open(folder))):
                    return DeixisError(f"its copy of {folder} is out of date, or is another index")
            self._engine = Engine(list(folders.values()), self._threads, heads=heads)
        except DeixisError as error:
            return error
        places = {folder.resolve(): shard for shard, folder in reversed(folders.items())}
        self._shards = {store: places[store.folder] for store in self._engine.stores}
        self._partial = PartialSearch(self._engine, self._shards)
        self._vocabulary = ArchiveVocabulary(self._engine.stores)
        return self._engine.notice

    def look_up(self, wanted: list[LookUp]) -> list[Any]:
        """Return what these shards' vocabulary answers to each look-up."""
        if not self._vocabulary.is_current:
            self._vocabulary = ArchiveVocabulary(self._engine.stores)
        return [look_up(self._vocabulary, each) for each in wanted]

    def search(self, queries: list[Query]) -> list[list[PlacedHit]]:
        """Return each query's hits. The driver has read the queries, so a node's own words do not count."""
        asked = self._request

        def search(query: Query) -> list[PlacedHit]:
            return self._partial.search(query, asked.k, asked.min_score, asked.filters, asked.options)

        return list(search_in_groups(queries, one_by_one(search, self._engine.ranker.prepare), asked.k))

    def copies(self, ids: set[str]) -> dict[int, dict[str, Photo]]:
        """Return, by shard and then by id, those of some photos that it holds."""
        return {
            shard: {id: photo for id in ids for photo in copies_in([store], id)}
            for store, shard in self._shards.items()
        }


def answer_on_cluster(
    entries: Iterator[QueryLine],
    request: BatchRequest,
    address: str,
    most: int | None,
    notify: Callable[[str], object],
) -> Answers:
    """Yield each line with its hits, in order. The driver need not hold any of the indexes."""
    shards, heads = ShardMap(request.indexes, notify), request.heads
    if 0 in shards.states:  # then a wrong file of heads can be refused at once
        heads = shards.choose_heads(heads)
    if request.filters and request.filters.folder:  # an actor's current folder is not the user's
        request = replace(request, filters=replace(request.filters, folder=absolute(request.filters.folder)))
    size = max(1, min(_CHUNK_QUERIES, _CHUNK_HITS // request.k))
    chunks = iter(lambda: list(islice(entries, size)), [])
    jobs = (_answer(chunk, request, shards.taught_words()) for chunk in chunks)
    with connect(address):
        from deixis.workers.searching.shard_pool import ShardPool

        pool = ShardPool(SearchActor, replace(request, heads=None), shards, most, request.options.stack)
        with closing(WorkerSupervisor(pool, pool.max_workers, _WAIT_SECONDS, notify)) as supervisor:
            for answers in ShardDispatcher(supervisor, shards, heads, _WAIT_SECONDS).run(jobs):
                yield from answers


def _resolve(entries: list[QueryLine], words: dict[str, LearnedWord]) -> Job[list[QueryLine]]:
    """Return the lines as an engine of all the shards would read them. One look-up may lead to more."""
    answers: dict[LookUp, tuple[Any, ...]] = {}
    while True:
        vocabulary = ShardVocabulary(answers)
        resolved = [_resolved(entry, words, vocabulary) for entry in entries]
        if not (wanted := list(dict.fromkeys(vocabulary.unanswered))):
            return resolved
        replies = yield Call("look_up", (wanted,), _CHUNK_SECONDS)
        in_order = (replies[shards] for shards in sorted(replies, key=sorted))
        answers.update(zip(wanted, zip(*in_order, strict=True), strict=True))


def _resolved(entry: QueryLine, words: dict[str, LearnedWord], vocabulary: ArchiveVocabulary) -> QueryLine:
    if not entry.query:
        return entry
    resolve = partial(with_metadata, vocabulary=vocabulary)
    try:
        query = resolve(read_with(words, entry.query, parse, resolve) if words else entry.query)
        check_phrases(len(query.phrases))
    except DeixisError as error:
        return replace(entry, query=None, error=f"line {entry.line}: {error}")
    return replace(entry, query=query)


def _answer(
    entries: list[QueryLine], request: BatchRequest, words: dict[str, LearnedWord]
) -> Job[list[tuple[QueryLine, list[Hit]]]]:
    """Search all the shards for some lines, and return each line with its hits."""
    entries = yield from _resolve(entries, words)
    queries = {place: entry.query for place, entry in enumerate(entries) if entry.query}
    parts = yield Call("search", ([*queries.values()],), _CHUNK_SECONDS)
    if (whole := parts.get(frozenset(range(len(request.indexes))))) is not None:
        found = [[placed.hit for placed in hits] for hits in whole]
    else:
        best = [best_of(each, request.k) for each in zip(*parts.values(), strict=True)]
        # A copy may lie in a shard whose own answer lacks it, as when it does not pass the filters.
        held = yield Call("copies", ({placed.hit.id for hits in best for placed in hits},), _CHUNK_SECONDS)
        copies = {shard: photos for reply in held.values() for shard, photos in reply.items()}
        found = [[with_copies(placed, copies, request.filters) for placed in hits] for hits in best]
    by_place = dict(zip(queries, found, strict=True))
    return [
        (entry, [replace(hit, rank=rank) for rank, hit in enumerate(by_place.get(place, ()), 1)])
        for place, entry in enumerate(entries)
    ]
