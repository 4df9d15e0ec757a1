"""The query-list job: a list is streamed through a search engine here, or through actors on a cluster."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import Any

from deixis.errors import UsageError
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import exists
from deixis.models.heads import HeadsChoice
from deixis.query.archive.resolver import Resolver
from deixis.query.collection import StageProgress
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.language.limits import check_k
from deixis.query.lists.query_list import BatchSummary, QueryLine, read_queries, write_answers
from deixis.query.options import HitOptions
from deixis.query.parse import parse
from deixis.query.teaching.lexicon import Lexicon
from deixis.workers.searching.actors import Answers, BatchRequest, answer_on_cluster
from deixis.workers.searching.processes import search_in_processes


def batch(
    queries: Location,
    out: Location,
    indexes: Location | Sequence[Location],
    *,
    k: int = 10,
    all: bool = False,
    min_score: float | None = None,
    filters: Filters | None = None,
    encoding: str | None = None,
    heads: HeadsChoice = None,
    address: str | None = None,
    workers: int | None = None,
    progress: Callable[[int], object] = lambda done: None,
    scan_progress: StageProgress | None = None,
    notify: Callable[[str], object] = lambda message: None,
    **options: Any,
) -> BatchSummary:
    """Answer a list of queries, in its order and in flat memory. The list and `out` may be in `s3://`.

    `out` gets a row for each hit, and OUT.summary.EXT a row for each query. They appear only once the list
    is done. A bad line is counted, is told to `notify`, and stops nothing. With `address`, Ray actors search,
    each in those of the indexes that its node holds. `workers` caps those actors, or else the processes.
    `heads` is as for `Engine`. The heads are chosen here, and sent to every node.
    `encoding` is the list's, for when it cannot be detected. `options` are those of `Engine.search`.
    With `all`, each query gets the hits of `Engine.search_all` in place of the best `k`, and that scan
    reports to `scan_progress`.
    """
    check_k(k)
    if all and address:
        raise UsageError("--all scans the index on this machine, so it cannot go with --address")
    queries, out = os.fspath(queries), os.fspath(out)
    folders = [indexes] if isinstance(indexes, str | os.PathLike) else indexes
    request = BatchRequest(
        tuple(Path(folder).absolute() for folder in folders),
        k,
        min_score,
        filters,
        heads,
        HitOptions(**options),
    )
    read = parse if address else _reader(request.indexes)  # a cluster first finds what its shards know
    with (
        write_answers(out, queries) as (record, outcome),
        closing(_read_first_line(read_queries(queries, encoding, read))) as entries,
    ):
        if address:
            answers = answer_on_cluster(entries, request, address, workers, notify)
        else:
            scan, find = (
                partial(_scan_each, request, scan_progress),
                partial(search_in_processes, request, workers),
            )
            search = scan if all else find
            answers = _answer_locally(entries, request, search, workers, notify)
        with closing(answers):
            for entry, hits in answers:
                if entry.error:
                    notify(entry.error)
                record(entry, hits)
                progress(outcome.answered + outcome.refused)
    return outcome


def _reader(indexes: Sequence[Path]) -> Callable[[str], Query]:
    """Return a parser that reads taught words too, so that a line which misuses one is refused alone."""
    if not Lexicon(indexes).words():
        return parse
    return Resolver([Store.open(index) for index in indexes if exists(index)]).with_taught_words


def _read_first_line(entries: Iterator[QueryLine]) -> Generator[QueryLine]:
    """Return all the lines, having read the first, so a wrong file is refused before any model loads."""
    return (entry for entry in chain([next(entries)], entries))


def _answer_locally(
    entries: Iterator[QueryLine],
    request: BatchRequest,
    search: Callable[[Engine, Iterable[Query]], Generator[Iterable[Hit]]],
    threads: int | None,
    notify: Callable[[str], object],
) -> Answers:
    with Engine(request.indexes, threads, heads=request.heads) as engine:
        if engine.notice:
            notify(engine.notice)
        ahead, behind = tee(entries)
        with closing(search(engine, (entry.query for entry in ahead if entry.query))) as found:
            for entry in behind:
                yield entry, next(found) if entry.query else []


def _scan_each(
    request: BatchRequest, progress: StageProgress | None, engine: Engine, queries: Iterable[Query]
) -> Generator[Iterable[Hit]]:
    """Yield an iterator of all the hits of each query."""
    for query in queries:
        yield engine.search_all(
            query, request.min_score, request.filters, progress=progress, **vars(request.options)
        )
