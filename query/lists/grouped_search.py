"""Runs a list's searches in an order that lets them share the work on their phrases."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain

from deixis.errors import DeixisError
from deixis.query.graph import Query

type GroupSearch[T] = Callable[[list[list[Query]]], Iterator[list[T]]]
"""Given groups of queries, it yields a list of answers for each group in turn."""

_WINDOW_QUERIES, _WINDOW_HITS = 1024, 20_000  # the most that are read ahead
_LARGEST_GROUP = 8


def search_in_groups[T](queries: Iterable[Query], search: GroupSearch[T], k: int) -> Generator[T]:
    """Yield each query's answer, in order. `search` is called once for each window of queries that is read.

    Queries about the same things form a group, and run in a row while what the first one computed is cached.
    """
    for window in _windows(queries, max(_LARGEST_GROUP, min(_WINDOW_QUERIES, _WINDOW_HITS // k))):
        groups = sorted(_groups(window), key=min)
        answered = zip(groups, search([[window[place] for place in group] for group in groups]), strict=True)
        found = dict[int, T]()
        for place in range(len(window)):
            if place not in found:  # then it is the first of the next group
                found.update(zip(*next(answered), strict=True))
            yield found.pop(place)


def one_by_one[T](
    search: Callable[[Query], T], prepare: Callable[[Iterable[Query]], object]
) -> GroupSearch[T]:
    """Return a search of groups that gives all their queries to `prepare`, and then runs them in turn.

    It uses no threads, since a search is many short NumPy calls, and threads would only queue for the GIL.
    """

    def search_groups(groups: list[list[Query]]) -> Iterator[list[T]]:
        prepare(chain.from_iterable(groups))
        return ([search(query) for query in group] for group in groups)

    return search_groups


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


def _groups(window: Sequence[Query]) -> Iterator[list[int]]:
    """Yield the places in the window of queries that name the same things."""
    places = defaultdict[object, list[int]](list)
    for place, query in enumerate(window):
        names = sorted(phrase.names for phrase in query.phrases)
        places[tuple(names) or place].append(place)
    for alike in places.values():
        for start in range(0, len(alike), _LARGEST_GROUP):
            yield alike[start : start + _LARGEST_GROUP]
