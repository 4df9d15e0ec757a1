"""Delimited text from spreadsheets and editors: finds the header and delimiter, and isolates bad lines."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from deixis.errors import DeixisError

type _Lines = Iterator[tuple[int, str]]
type RawRows = Iterator[tuple[int, dict[str, Any] | str]]  # line numbers, with fields or an error

_ID_COLUMNS = frozenset({"id", "query_id"})
_PROSE = re.compile("[,;] ")
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # in a single column, a comma is part of the text
_TITLE_LINES = 30  # that may stand above the header


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


def column_name(heading: str) -> str:
    """Return a heading without its case and spacing: "Query ID" is `query_id`."""
    return re.sub(r"[\s_-]+", "_", heading.strip(" \t\n\xa0#\"'").casefold())


def read_plain(path: str, lines: _Lines, names: Sequence[str]) -> RawRows:
    """Return each whole line as the column `names[0]`. A table saved under the wrong name is refused.

    The exception is a spreadsheet's "Text" format, which has headings between tabs and is always a .txt.
    """
    top = list(islice(lines, _TITLE_LINES))
    lines, header = chain(top, lines), _find_header(top, names)
    columns = set(header.columns if header else ())
    has_name, has_ids = names[0] in columns, bool(columns & _ID_COLUMNS)
    if header and header.delimiter == "\t" and (has_name or has_ids):
        return read_delimited(path, lines, names)
    is_table = has_name and has_ids
    if is_table or any(line.startswith('{"') for _, line in top):
        raise DeixisError(
            f"{path} is read as one {names[0]} a line, but it holds {'a table' if is_table else 'JSON'}: "
            f"give it a name that ends in {'.csv' if is_table else '.jsonl'}"
        )
    return ((number, {names[0]: line.strip()}) for number, line in lines)


def read_delimited(path: str, lines: _Lines, names: Sequence[str]) -> RawRows:
    """Yield the rows below the header, which holds one of `names`. A single column needs no header."""
    top = list(islice(lines, _TITLE_LINES))
    header = _find_header(top, names)
    rest = chain([(number, line) for number, line in top if not header or number > header.line], lines)
    if not header and any(_is_tabular(line) for _, line in top):
        raise DeixisError(
            f'{path} has no column headed "{names[0]}". For one {names[0]} a line, use a .txt file'
        )
    _, delimiter, columns = header or _Header(0, ",", [names[0]])
    for number, cells in _csv_records(rest, delimiter if len(columns) > 1 else _NO_DELIMITER):
        if cells is None:
            yield number, "a quotation mark is never closed"
        elif [column_name(cell) for cell in cells] == columns:
            continue  # two lists were joined
        elif any(cell.strip() for cell in cells[len(columns) :]):
            yield (
                number,
                f"{len(cells)} cells under {len(columns)} headings; quote text that holds {delimiter!r}",
            )
        else:
            # Reversed, so that the first of two columns with one name is kept.
            yield number, {name: cell.strip() for name, cell in list(zip(columns, cells, strict=False))[::-1]}


def _find_header(top: Sequence[tuple[int, str]], names: Sequence[str]) -> _Header | None:
    filled = [(number, line) for number, line in top if line.strip()]
    for name in names:
        for at, (number, line) in enumerate(filled):
            for delimiter in _DELIMITERS:
                columns = [column_name(cell) for cell in _cells(line, delimiter)]
                # An alias is an everyday word, and a line such as "a sign, text" is prose.
                alias_fits = _ID_COLUMNS.intersection(columns) or (at == 0 and not _PROSE.search(line))
                trusted = name == names[0] or alias_fits
                if name in columns and trusted:
                    return _Header(number, delimiter, columns)
    return None


def _is_tabular(line: str) -> bool:
    return column_name(line) == "id" or any(len(_cells(line, mark)) > 1 for mark in ",;\t")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def _csv_records(lines: _Lines, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record's line number and cells. An unclosed quote gives None, and costs only its line."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True), None)
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            line = taken[0][1]
            cells = None if line.count('"') % 2 else _cells(line, delimiter)  # typed by hand: "stop" sign
        if not taken:
            return
        yield taken[0][0], cells
