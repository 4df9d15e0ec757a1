"""Runs a list's searches on several threads, in an order that lets them share the work on their phrases."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from deixis.errors import DeixisError
from deixis.query.graph import Query

T = TypeVar("T")

_WINDOW_QUERIES, _WINDOW_HITS = 1024, 20_000  # the most that are read ahead
_LARGEST_GROUP = 8


def search_in_groups(
    queries: Iterable[str | Query],
    parse: Callable[[str | Query], Query],
    search: Callable[[str | Query], T],
    prepare: Callable[[list[Query]], object],
    k: int,
    threads: int,
) -> Generator[T, None, None]:
    """Yield each query's hits, in order. `prepare` is first given each window of queries that is read.

    Queries about the same things run in a row on one thread, while what the first one computed is cached.
    """
    parsed = (_parsed(query, parse) for query in queries)
    size = max(2 * threads, min(_WINDOW_QUERIES, _WINDOW_HITS // k))

    def search_all(group: dict[int, str | Query]) -> dict[int, T]:
        return {place: search(query) for place, query in group.items()}

    pool = ThreadPoolExecutor(threads)
    try:
        while window := list(islice(parsed, size)):
            prepare([query for query in window if isinstance(query, Query)])
            groups = sorted(_groups(window, max(1, min(_LARGEST_GROUP, len(window) // threads))), key=min)
            answered, found = pool.map(search_all, groups), dict[int, T]()
            for place in range(len(window)):
                if place not in found:  # then it is the first of the next group
                    found |= next(answered)
                yield found.pop(place)
    finally:
        pool.shutdown(cancel_futures=True)


def _parsed(query: str | Query, parse: Callable[[str | Query], Query]) -> str | Query:
    """Return the parsed query. A malformed one stays text, so that its error is raised in its turn."""
    try:
        return parse(query)
    except DeixisError:
        return query


def _groups(window: Sequence[str | Query], largest: int) -> Iterator[dict[int, str | Query]]:
    """Yield groups of queries that name the same things, each by its place in the window."""
    places = defaultdict[object, list[int]](list)
    for place, query in enumerate(window):
        names = sorted(phrase.names for phrase in query.phrases) if isinstance(query, Query) else []
        places[tuple(names) or place].append(place)
    for alike in places.values():
        for start in range(0, len(alike), largest):
            yield {place: window[place] for place in alike[start : start + largest]}
