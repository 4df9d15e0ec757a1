"""A query list: each line is parsed or refused, and its answer is written in the order of the list."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from deixis.errors import DeixisError, UsageError
from deixis.indexer.metadata import fields
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.lists.row_reader import Row, read_rows
from deixis.query.lists.table_writer import Columns, write_rows
from deixis.query.parse import parse

HIT_COLUMNS: Columns = {
    "query_id": str,
    "query": str,
    "rank": int,
    "path": bytes,
    "score": float,
    "width": int,
    "height": int,
    "matches": [{"phrase": str, "box": [float], "score": float, "phrase_index": int}],
    "relations": [{"subject": int, "relation": str, "object": int, "score": float}],
    "id": str,
    "captured": str,
    "copies": [str],
    "duplicates": [str],
    "metadata": fields.COLUMNS,
    "time": float,
    "duration": float,
    "moments": [{"id": str, "time": float, "score": float}],
}
SUMMARY_COLUMNS: Columns = {"query_id": str, "query": str, "line": int, "hits": int, "error": str}

_ALIASES = ("queries", "query_text", "text", "search", "prompt")
_LISTED_IDS = 5


@dataclass(frozen=True)
class QueryLine:
    """One line of a list. It has either a `query` or an `error`."""

    id: str | int
    line: int
    text: str
    query: Query | None = None
    error: str | None = None  # names the file and the line


@dataclass
class BatchSummary:
    """The counts of a list's results. The file at `summary` has a row for each query."""

    summary: str
    answered: int = 0  # queries, with hits or none
    hits: int = 0
    empty: int = 0  # queries with no hit
    refused: int = 0  # bad lines
    first_empty: list[str | int] = field(default_factory=list)  # the ids of a few


def read_queries(
    path: str, encoding: str | None = None, read: Callable[[str], Query] = parse
) -> Iterator[QueryLine]:
    """Yield each line, parsed or with its error. Raise only if the list is unreadable or empty."""
    # With no name the database is a temporary file, so the ids seen so far take no memory.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, line INTEGER) WITHOUT ROWID")
        for row in read_rows(path, "query", *_ALIASES, encoding=encoding):
            key = str(row.id).encode(errors="surrogatepass")
            seen.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (key, row.line))
            yield _entry(row, read, *seen.execute("SELECT line FROM ids WHERE id = ?", (key,)).fetchone())
        if not seen.total_changes:
            raise UsageError(f"{path} holds no queries")


def _entry(row: Row, read: Callable[[str], Query], first_use: int) -> QueryLine:
    text = ""
    try:
        text = row.text("query").strip()
        if first_use != row.line:
            raise UsageError(f"line {first_use} has the same id, {row.id!r}")
        return QueryLine(row.id, row.line, text, read(text))
    except DeixisError as error:
        return QueryLine(row.id, row.line, text, error=str(row.error(error)))


@contextmanager
def write_answers(
    out: str, queries: str | None = None
) -> Iterator[tuple[Callable[[QueryLine, Iterable[Hit]], None], BatchSummary]]:
    """Yield a function that records one line's hits, and the counts that it keeps.

    Every row of `out` is a hit, so a query with none shows only in the summary file beside it.
    Neither file may replace the list at `queries`.
    """
    suffix = PurePath(out).suffix
    outcome = BatchSummary(f"{out.removesuffix(suffix)}.summary{suffix}")

    def record(entry: QueryLine, hits: Iterable[Hit]) -> None:
        about = {"query_id": entry.id, "query": entry.text}
        count = 0
        for hit in hits:
            count += 1
            nested = {name: _as_dicts(getattr(hit, name)) for name in ("matches", "relations", "moments")}
            write_hit(vars(hit) | nested | about | {"metadata": hit.metadata.as_dict()})
        write_summary(
            about | {"line": entry.line, "hits": None if entry.error else count, "error": entry.error}
        )
        outcome.refused += bool(entry.error)
        outcome.answered += not entry.error
        outcome.hits += count
        if not count and not entry.error:
            outcome.empty += 1
            outcome.first_empty = [*outcome.first_empty, entry.id][:_LISTED_IDS]

    with (
        write_rows(out, HIT_COLUMNS, "a table of hits", queries) as write_hit,
        write_rows(outcome.summary, SUMMARY_COLUMNS, "a summary of queries", queries) as write_summary,
    ):
        yield record, outcome


def _as_dicts(parts: Iterable[object]) -> list[dict[str, object]]:
    return [vars(part) for part in parts]  # `asdict` copies every number, at ten times the cost
