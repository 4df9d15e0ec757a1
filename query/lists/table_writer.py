"""Writes rows as JSON lines, CSV or Parquet, on disk or in S3. The file appears whole, or not at all."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any, BinaryIO

from deixis.errors import UsageError
from deixis.indexer.outputs import OutputKind, check_output
from deixis.indexer.sources.locations import writing

type Columns = Mapping[str, Any]
"""Each column's type: `str`, `int`, `float`, `bool`, `[type]` for a list, or `{name: type}` for an object.

`bytes` marks a path, given as text. Parquet adds a column NAME_bytes, for names that are not UTF-8.
"""
type Write = Callable[[Mapping[str, Any]], object]

_GROUP_ROWS = 4_096  # held in memory for one Parquet row group
_IDENTIFYING_COLUMNS = 5  # the first ones, by which a table is recognised
_LONGEST_ROW = 8 * 2**20  # bytes
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@contextmanager
def write_rows(path: str, columns: Columns, name: str, source: str | None) -> Iterator[Write]:
    """Yield a function that writes one row. The path's suffix chooses the format. Any value may be None.

    It replaces only a table with these columns, which is called `name`, and never the list at `source`.
    """
    if (suffix := PurePath(path).suffix.lower()) not in _FORMATS:
        raise UsageError(f"{path}: the output's name must end in .jsonl, .csv or .parquet")
    writer, read_columns = _FORMATS[suffix]
    check_output(path, OutputKind(name, partial(_has_columns, columns, read_columns)), {"list": [source]})
    with writing(path) as file, writer(file, columns) as write:
        yield write


def _has_columns(columns: Columns, read_columns: Callable[[BinaryIO], list[str]], file: BinaryIO) -> bool:
    """Return whether a file is an earlier output with these columns.

    An earlier version may have written fewer. A table with any other column holds someone's own work.
    """
    try:
        found = read_columns(file)
    except (ValueError, TypeError, RecursionError):
        return False
    known = {*columns, *(f"{name}_bytes" for name in columns)}
    return found[:_IDENTIFYING_COLUMNS] == list(columns)[:_IDENTIFYING_COLUMNS] and known.issuperset(found)


def _first_line(file: BinaryIO) -> str:
    return file.read(_LONGEST_ROW).partition(b"\n")[0].decode("utf-8-sig").strip()


def _json_columns(file: BinaryIO) -> list[str]:
    return list(json.loads(_first_line(file)))


def _csv_columns(file: BinaryIO) -> list[str]:
    return _first_line(file).split(",")


def _parquet_columns(file: BinaryIO) -> list[str]:
    from pyarrow.parquet import read_schema

    return read_schema(file).names


@contextmanager
def _json_lines(file: BinaryIO, columns: Columns) -> Iterator[Write]:
    # Escaped to ASCII, which keeps names that are not UTF-8, and keeps U+2028 from ending a line.
    yield lambda row: file.write(json.dumps({name: row.get(name) for name in columns}).encode() + b"\n")


@contextmanager
def write_csv(file: BinaryIO, columns: Columns) -> Iterator[Write]:
    """Yield a function that writes one row, in which a spreadsheet takes no text for a formula."""
    # Excel reads UTF-8 only after a byte order mark.
    text = io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape", newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    try:
        yield lambda row: writer.writerow([_cell(row.get(name), kind) for name, kind in columns.items()])
    finally:
        text.detach()


def _cell(value: Any, kind: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    text = value if kind is bytes else _escape_surrogates(value)
    return "'" + text if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS) else text


@contextmanager
def _parquet(file: BinaryIO, columns: Columns) -> Iterator[Write]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    from deixis.indexer.arrow_types import arrow_type

    paths = [name for name, kind in columns.items() if kind is bytes]
    types = {name: arrow_type(kind) for name, kind in columns.items()}
    schema = pa.schema(types | {f"{name}_bytes": pa.binary() for name in paths})
    group: list[dict[str, Any]] = []

    def flush() -> None:
        writer.write_table(pa.Table.from_pylist(group, schema))
        group.clear()

    def write(row: Mapping[str, Any]) -> None:
        exact = {
            f"{name}_bytes": row[name].encode(errors="surrogateescape") for name in paths if row.get(name)
        }
        group.append(_for_arrow(row, columns) | exact)
        if len(group) == _GROUP_ROWS:
            flush()

    with ParquetWriter(file, schema, compression="zstd") as writer:
        yield write
        flush()


def _for_arrow(value: Any, kind: Any) -> Any:
    if value is None or kind in (int, float, bool):
        return value
    if isinstance(kind, list):
        return [_for_arrow(item, kind[0]) for item in value]
    if isinstance(kind, Mapping):
        return {name: _for_arrow(value.get(name), inner) for name, inner in kind.items()}
    return _escape_surrogates(str(value))


def _escape_surrogates(text: str) -> str:
    """Return the text with whatever UTF-8 cannot hold written as an escape."""
    return text.encode(errors="backslashreplace").decode()


_FORMATS = {
    ".jsonl": (_json_lines, _json_columns),
    ".ndjson": (_json_lines, _json_columns),
    ".csv": (write_csv, _csv_columns),
    ".parquet": (_parquet, _parquet_columns),
}
