"""Spreads a query list over Ray actors. A lost actor's queries go to another, and the order is kept."""

import hashlib
import socket
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from deixis.errors import DeixisError
from deixis.indexer.sources.locations import absolute
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import STORE_FILE
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.models.heads import HeadsChoice
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.lists.query_list import QueryLine
from deixis.query.options import HitOptions
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.supervisor import Call, Task, Worker, WorkerLost, WorkerSupervisor

Answers: TypeAlias = Generator[tuple[QueryLine, Iterable[Hit]], None, None]

_CHUNK_QUERIES, _CHUNK_HITS = 64, 20_000  # the most in one call
_CHUNKS_AHEAD = 4  # chunks for each actor that may be read before the oldest is written
_OPEN_SECONDS = 1_800  # a node may have to download and export the text towers
_CHUNK_SECONDS = 600
_WAIT_SECONDS = 120  # for a cluster to offer any actor


@dataclass(frozen=True)
class BatchRequest:
    """The settings that all the queries of a list share."""

    indexes: tuple[Path, ...]
    k: int
    min_score: float | None
    filters: Filters | None
    heads: HeadsChoice
    options: HitOptions = field(default_factory=HitOptions)

    def search(self, engine: Engine, queries: Iterable[Query]) -> Generator[list[Hit], None, None]:
        return engine.search_many(queries, self.k, self.min_score, self.filters, **vars(self.options))


@dataclass(frozen=True)
class IndexState:
    """A fingerprint that a node's copy of an index must match, or it could return removed photos."""

    file: tuple[str, int, int]  # the machine, device and inode of the store
    contents: bytes  # a hash of the index's identity and of all the files in its results

    @classmethod
    def of(cls, store: Store) -> "IndexState":
        def hash_files(tables: Transaction) -> bytes:
            hashed = hashlib.sha256(tables.require("meta", b"id"))
            for key, value in chain(tables.items("folders"), tables.items("files")):
                hashed.update(key + value)
            return hashed.digest()

        return cls(_file_identity(store), store.database.read(hash_files))

    def matches(self, store: Store) -> bool:
        """Return whether a store matches. The driver's own always does, so it can be indexed meanwhile."""
        return _file_identity(store) == self.file or self.of(store).contents == self.contents


def _file_identity(store: Store) -> tuple[str, int, int]:
    found = (store.folder / STORE_FILE).stat()
    return socket.gethostname(), found.st_dev, found.st_ino


class SearchActor:
    """The actor. It is given the request, and the driver's `IndexState` of each index."""

    def __init__(self, config: tuple[BatchRequest, list[IndexState]], gpu: bool, threads: int) -> None:
        (self._request, self._states), self._threads = config, threads

    def ping(self) -> None:
        """Return once Ray has placed the actor."""

    def open(self) -> DeixisError | str | None:
        """Open the indexes. Return the error if this node cannot search, and else the engine's notice."""
        try:
            for folder, state in zip(self._request.indexes, self._states, strict=True):
                if not state.matches(Store.open(folder)):
                    return DeixisError(f"its copy of {folder} is out of date, or is another index")
            self._engine = Engine(self._request.indexes, self._threads, heads=self._request.heads)
        except DeixisError as error:
            return error
        return self._engine.notice

    def search(self, queries: list[Query]) -> list[list[Hit]]:
        return list(self._request.search(self._engine, queries))


@dataclass
class _Chunk:
    entries: list[QueryLine]
    found: list[list[Hit]] | None = None  # for the entries that have a query
    taken: bool = False


def answer_on_cluster(
    entries: Iterator[QueryLine],
    request: BatchRequest,
    address: str,
    most: int | None,
    notify: Callable[[str], object],
) -> Answers:
    # A node's DEIXIS_HEADS, and the heads in its copy of the index, must not decide, so it is sent ours.
    with Engine(request.indexes, heads=request.heads) as engine:
        request = replace(request, heads=engine.ranker.heads)
        states = [IndexState.of(Store.open(folder)) for folder in request.indexes]
    if request.filters and request.filters.folder:  # an actor's current folder is not the user's
        request = replace(request, filters=replace(request.filters, folder=absolute(request.filters.folder)))
    size = max(1, min(_CHUNK_QUERIES, _CHUNK_HITS // request.k))
    chunks = map(_Chunk, iter(lambda: list(islice(entries, size)), []))
    with connect(address):
        from deixis.workers.runtime.actor_pool import ActorPool

        pool = ActorPool(SearchActor, (request, states), gpus=False)
        with closing(WorkerSupervisor(pool, most or sys.maxsize, _WAIT_SECONDS, notify)) as supervisor:
            for chunk in _Dispatcher(supervisor, notify).run(chunks):
                found = iter(chunk.found or ())
                yield from ((entry, next(found) if entry.query else []) for entry in chunk.entries)


class _Dispatcher:
    def __init__(self, supervisor: WorkerSupervisor, notify: Callable[[str], object]) -> None:
        self._supervisor, self._notify = supervisor, notify
        self._opened: set[Worker] = set()
        self._notices: set[str] = set()

    def run(self, chunks: Iterator[_Chunk]) -> Iterator[_Chunk]:
        """Yield the chunks in their order, each once it is answered."""
        window: deque[_Chunk] = deque()
        while True:
            ready = self._supervisor.ready()
            window.extend(islice(chunks, max(0, _CHUNKS_AHEAD * max(1, len(ready)) - len(window))))
            if not window:
                return
            for worker in (worker for worker in ready if not worker.tasks):
                if worker not in self._opened:
                    self._supervisor.start(worker, self._open(worker))
                elif chunk := next((chunk for chunk in window if not chunk.taken), None):
                    self._supervisor.start(worker, self._search(worker, chunk))
            self._supervisor.step()
            while window and window[0].found is not None:
                yield window.popleft()

    def _open(self, worker: Worker) -> Task:
        try:
            reply = yield Call("open", (), _OPEN_SECONDS)
        except WorkerLost as loss:
            self._supervisor.record_failure(worker.slot.node, f"cannot open the index: {loss}")
            return
        if isinstance(reply, DeixisError):
            self._supervisor.dismiss(worker.slot.node, f"cannot search: {reply}")
            return
        self._opened.add(worker)
        if reply and reply not in self._notices:
            self._notices.add(reply)
            self._notify(reply)

    def _search(self, worker: Worker, chunk: _Chunk) -> Task:
        chunk.taken = True
        try:
            queries = [entry.query for entry in chunk.entries if entry.query]
            chunk.found = yield Call("search", (queries,), _CHUNK_SECONDS)
        except WorkerLost as loss:
            chunk.taken = False
            self._supervisor.record_failure(worker.slot.node, f"keeps failing: {loss}")
        else:
            self._supervisor.record_success(worker.slot.node)
