"""Judged queries: reading them, and finding their photos in a collection."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError, UsageError
from deixis.query.lists.row_reader import Row, RowError, read_rows
from deixis.query.parse import parse
from deixis.training.data.labels import Judged


def read_judged(path: str | os.PathLike[str], encoding: str | None = None) -> list[Judged]:
    """Read a table with the columns `query` and `relevant`, and optionally `unjudged`, `decoys` and `kind`.

    Rows that repeat a query add to it, so a table may give one relevant photo a row.
    """
    found: dict[tuple[str, str], Judged] = {}
    problems = []
    for row in read_rows(os.fspath(path), "query", encoding=encoding):
        try:
            judged = _judged(row)
        except RowError as error:
            problems.append(str(error))
            continue
        if known := found.get(key := (judged.kind, _plain(judged.query.text))):
            judged = judged._replace(
                relevant=judged.relevant | known.relevant,
                unjudged=judged.unjudged | known.unjudged,
                decoys=judged.decoys | known.decoys,
            )
        found[key] = judged
    if not problems and not found:
        raise DeixisError(f"there are no queries in {path}")
    if problems:
        raise DeixisError("\n  ".join([f"cannot use the judged queries in {path}", *problems[:20]]))
    return list(found.values())


class Judgements:
    """Finds photos by their paths or any ends of them, such as "2019/a.jpg" or "a.jpg"."""

    def __init__(self, photos: Sequence[Iterable[str]]) -> None:
        """`photos` holds the paths of each photo, in the order of their rows."""
        self._count = len(photos)
        self._by_name: dict[str, list[tuple[int, tuple[str, ...]]]] = defaultdict(list)
        for row, paths in enumerate(photos):
            for path in map(PurePath, paths):
                self._by_name[path.name].append((row, path.parts))

    def row(self, name: str) -> int:
        parts = PurePath(os.path.normpath(name)).parts
        known = self._by_name.get(PurePath(name).name, ())
        rows = {row for row, path in known if path[-len(parts) :] == parts}
        if not rows:
            raise DeixisError(f"the judged queries name {name}, which is not among the photos")
        if len(rows) > 1:
            raise DeixisError(
                f"the judged queries name {name}, which could be {len(rows)} photos; add its folder"
            )
        return rows.pop()

    def of(self, judged: Judged) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return two masks over the photos: the relevant ones, and the wrong answers."""
        relevant, unjudged = np.zeros((2, self._count), bool)
        relevant[list(map(self.row, judged.relevant))] = True
        unjudged[list(map(self.row, judged.unjudged))] = True
        return relevant, ~relevant & ~unjudged

    def check(self, judged: Judged) -> None:
        for name in sorted(judged.relevant | judged.unjudged | judged.decoys):
            self.row(name)

    def decoys(self, judged: Judged) -> NDArray[np.bool_]:
        return np.isin(np.arange(self._count), list(map(self.row, judged.decoys)))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")


def _judged(row: Row) -> Judged:
    try:
        query = parse(row.text("query"))
    except UsageError as error:
        raise row.error(error) from None
    if "relevant" not in row.fields:
        raise row.error('"relevant" is missing')
    relevant, unjudged, decoys = (
        frozenset(row.texts(column)) for column in ("relevant", "unjudged", "decoys")
    )
    return Judged(query, relevant, unjudged, _plain(str(row.fields.get("kind") or "all")), decoys)
