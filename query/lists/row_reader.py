"""Reads a list as people save it, a row at a time: text, CSV, TSV, JSON lines or Parquet."""

import io
import json
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import IO, Any

import chardet

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources.locations import reading
from deixis.query.lists.delimited_text import RawRows, column_name, read_delimited, read_plain

_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", "")
# What editors and Excel write in Western, Cyrillic and East Asian locales. More would be confused.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "cp1252",
    "cp1251",
    "cp932",
    "gb18030",
    "cp949",
)
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 (Western Windows)."
_SAMPLE_LINES = 2_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class RowError(DeixisError):
    """One row cannot be used, although the others can."""


@dataclass(frozen=True)
class Row:
    """One entry of a list. A row that could not be read raises RowError from `value` and `text`."""

    place: str  # "queries.csv, line 7"
    line: int  # from 1; in Parquet, the row's number
    fields: dict[str, Any]  # by `column_name`
    problem: str | None = None

    @property
    def id(self) -> str | int:
        """The row's id as it was written, else its line number."""
        given = self.fields.get("id", self.fields.get("query_id", "" if self.problem else str(self.line)))
        if isinstance(given, float) and given.is_integer():  # pandas makes floats of integers with gaps
            return int(given)
        if given is None or given == "":
            return f"line {self.line}"  # a bare number could be another row's id
        return given if isinstance(given, int) else str(given)

    def value(self, name: str) -> Any:
        if self.problem:
            raise self.error(self.problem)
        if self.fields.get(name) is None:
            raise self.error(f'"{name}" is missing')
        return self.fields[name]

    def text(self, name: str) -> str:
        value = self.value(name)
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise self.error(f'"{name}" must be text, not {json.dumps(value, default=str)[:40]}')
        return str(value)

    def texts(self, name: str) -> list[str]:
        """Return a field that is a list, a JSON list in a cell, or one text. An empty cell gives no texts."""
        value = self.value(name) if self.problem or self.fields.get(name) else []
        if isinstance(value, str):
            try:
                value = json.loads(value) if re.match(r'\s*\[\s*["\]]', value) else [value.strip()]
            except ValueError:
                raise self.error(f'"{name}" is not a whole JSON list') from None
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise self.error(f'"{name}" must be a list of texts')
        return value

    def error(self, cause: object) -> RowError:
        """Return an error that names this row's place once, and then the cause."""
        return cause if isinstance(cause, RowError) else RowError(f"{self.place}: {cause}")


def read_rows(path: str, column: str, *aliases: str, encoding: str | None = None) -> Iterator[Row]:
    """Yield the rows of a list that has `column`, or one of its `aliases`, which is then renamed.

    Each line of a plain text file is that column. Blank rows are skipped. Memory does not grow with the list.
    Text is decoded from `encoding`. Without one it is detected, and the list is refused if that is unsure.
    """
    suffix = PurePath(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"{path}: a list must be saved as .txt, .csv, .tsv, .jsonl or .parquet")
    names = (column, *aliases)
    # A copy, since it is read twice, and the source may be a pipe or remote.
    with tempfile.TemporaryFile() as file:
        with reading(path) as source:
            shutil.copyfileobj(source, file)
        file.seek(0)
        if suffix == ".parquet":
            records = _parquet(path, file, names)
        elif suffix in (".jsonl", ".ndjson"):
            records = _json_lines(_lines(path, file, encoding), column)
        elif suffix in (".csv", ".tsv"):
            records = read_delimited(path, _lines(path, file, encoding), names)
        else:
            records = read_plain(path, _lines(path, file, encoding), names)
        for number, fields in records:
            place = f"{path}, {'row' if suffix == '.parquet' else 'line'} {number}"
            if isinstance(fields, str):
                yield Row(place, number, {}, fields)
            elif any(value not in (None, "") for value in fields.values()):
                found = next((fields[name] for name in names if name in fields), None)
                yield Row(place, number, fields | {column: found})


def _lines(path: str, file: IO[bytes], encoding: str | None) -> Iterator[tuple[int, str]]:
    # The first accent, which tells the encodings apart, may lie far down.
    sample = b"".join(
        [file.readline(), *islice((line for line in file if not line.isascii()), _SAMPLE_LINES)]
    )
    if sample.startswith(_WORKBOOKS):
        raise DeixisError(f"{path} is a workbook or an archive, whatever its name: save it as CSV")
    if sample and not encoding:
        detected = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)
        if not (encoding := detected["encoding"]):
            raise DeixisError(f"{path} is not a text file")
        if detected["confidence"] < chardet.MINIMUM_THRESHOLD:
            raise DeixisError(f"{path} is not UTF-8, and its encoding is unsure. {_ENCODING_ADVICE}")
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8")
        text.seek(0)
        deque(text, maxlen=0)  # a bad byte on the last line is found before any work is done
    except LookupError:
        raise UsageError(f"there is no text encoding named {encoding!r}") from None
    except UnicodeError as error:
        raise DeixisError(f"{path} is not all in {encoding}. {_ENCODING_ADVICE}") from error
    text.seek(0)
    for number, line in enumerate(text, 1):
        yield number, line.removeprefix("\ufeff")  # each of several joined files has a byte order mark


def _json_lines(lines: Iterable[tuple[int, str]], column: str) -> RawRows:
    blank: dict[str, None] = {}  # once a line has had an id, one with none has an empty id, as in a table
    for number, line in lines:
        try:
            value = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            yield number, f"not JSON ({getattr(error, 'msg', error)}); each line must be one whole object"
            continue
        if isinstance(value, dict):
            fields = {column_name(name): field for name, field in value.items()}
            blank |= dict.fromkeys(fields.keys() & {"id", "query_id"})
            yield number, blank | fields
        else:
            yield number, blank | {column: value} if isinstance(value, str) else "not a JSON object"


def _parquet(path: str, file: IO[bytes], names: Sequence[str]) -> RawRows:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file)
        columns = [column_name(name) for name in table.schema_arrow.names]
        if not set(columns) & set(names):
            raise DeixisError(f'{path} has no column "{names[0]}", only {", ".join(columns)}')
        rows = (row for batch in table.iter_batches(256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield number, {column_name(name): field for name, field in row.items()}
    except (pa.ArrowException, OSError) as error:
        raise DeixisError(f"{path} is not a whole Parquet file: {error}") from error
