"""Spreads a query list over child processes on this machine, each of which has an engine of its own."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from queue import SimpleQueue

from deixis.errors import DeixisError
from deixis.hardware import core_count
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.lists.grouped_search import search_in_groups
from deixis.workers.runtime.child_pool import ChildHandle
from deixis.workers.searching.actors import BatchRequest

_QUERIES_FOR_EACH = 50  # that pay for starting a process
_DEFAULT_MOST = 8  # processes. On a large index each may come to hold a gigabyte.


class SearchProcess:
    """What runs in each child."""

    def __init__(self, request: BatchRequest) -> None:
        self._request = request

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._request.indexes, 1, heads=self._request.heads)

    def search(self, queries: list[Query]) -> list[list[Hit]] | DeixisError:
        try:
            return list(self._request.search(self._engine, queries))
        except DeixisError as error:
            return error


def search_in_processes(
    request: BatchRequest, most: int | None, engine: Engine, queries: Iterable[Query]
) -> Generator[list[Hit]]:
    """Yield each query's hits, in order. A short list is answered by `engine` itself."""
    request, most = replace(request, heads=engine.ranker.heads), core_count(most or _DEFAULT_MOST)
    children: list[ChildHandle] = []
    idle: SimpleQueue[ChildHandle] = SimpleQueue()

    def starting_children() -> Iterator[Query]:
        """Yield the queries, and start children as the list proves long enough for them."""
        for count, query in enumerate(queries):
            wanted = min(most, count // _QUERIES_FOR_EACH)
            while wanted > max(1, len(children)):
                children.append(ChildHandle(SearchProcess, request))
                idle.put(children[-1])
            yield query

    def ask_a_child(group: list[Query]) -> list[list[Hit]]:
        child = idle.get()
        try:
            reply = child.call("search", group).result()
        except ChildProcessError as error:
            raise DeixisError(f"a search process was lost ({error}); try fewer --workers") from error
        finally:
            idle.put(child)
        if isinstance(reply, DeixisError):
            raise reply
        return reply

    def search_groups(groups: list[list[Query]]) -> Iterator[list[list[Hit]]]:
        if children:
            return callers.map(ask_a_child, groups)
        return (list(request.search(engine, group)) for group in groups)

    callers = ThreadPoolExecutor(most)
    try:
        yield from search_in_groups(starting_children(), search_groups, request.k)
    finally:
        callers.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.close()
