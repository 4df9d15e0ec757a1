"""Runs a list's searches on several threads, in an order that lets them share the work on their phrases."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from deixis.errors import DeixisError
from deixis.query.graph import Query

T = TypeVar("T")

_WINDOW_QUERIES, _WINDOW_HITS = 1024, 20_000  # the most that are read ahead
_LARGEST_GROUP = 8


def search_in_groups(
    queries: Iterable[Query],
    search: Callable[[Query], T],
    prepare: Callable[[list[Query]], object],
    k: int,
    threads: int,
) -> Generator[T, None, None]:
    """Yield each query's hits, in order. `prepare` is first given each window of queries that is read.

    Queries about the same things run in a row on one thread, while what the first one computed is cached.
    """
    size = max(2 * threads, min(_WINDOW_QUERIES, _WINDOW_HITS // k))

    def search_all(group: dict[int, Query]) -> dict[int, T]:
        return {place: search(query) for place, query in group.items()}

    pool = ThreadPoolExecutor(threads)
    try:
        for window in _windows(queries, size):
            prepare(window)
            groups = sorted(_groups(window, max(1, min(_LARGEST_GROUP, len(window) // threads))), key=min)
            answered, found = pool.map(search_all, groups), dict[int, T]()
            for place in range(len(window)):
                if place not in found:  # then it is the first of the next group
                    found |= next(answered)
                yield found.pop(place)
    finally:
        pool.shutdown(cancel_futures=True)


def _windows(queries: Iterable[Query], size: int) -> Iterator[list[Query]]:
    """Yield runs of `size` queries. If one cannot be read, those before it are yielded before its error."""
    window: list[Query] = []
    try:
        for query in queries:
            window.append(query)
            if len(window) == size:
                yield window
                window = []
    except DeixisError:
        yield window
        raise
    yield window


def _groups(window: Sequence[Query], largest: int) -> Iterator[dict[int, Query]]:
    """Yield groups of queries that name the same things, each by its place in the window."""
    places = defaultdict[object, list[int]](list)
    for place, query in enumerate(window):
        names = sorted(phrase.names for phrase in query.phrases)
        places[tuple(names) or place].append(place)
    for alike in places.values():
        for start in range(0, len(alike), largest):
            yield {place: window[place] for place in alike[start : start + largest]}
