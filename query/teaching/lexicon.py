"""The words that indexes have been taught. Each is one file in its index's `words` folder.

A file holds the word's vectors and its examples' features. It holds no path, and depends on no heads.
"""

import fcntl
import hashlib
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from deixis.drafts import replacing
from deixis.errors import DeixisError
from deixis.indexer.sources.locations import reported
from deixis.indexer.store.layout import WORDS_FOLDER
from deixis.indexer.store.permissions import create_folder, inherit_permissions
from deixis.models.record import Records
from deixis.query.graph import LearnedWord, Query
from deixis.query.parse import parse
from deixis.query.teaching.names import read_with

_FORMAT = 1


@dataclass(frozen=True)
class TaughtWord:
    """What an index knows of a word."""

    name: str
    right: int  # examples
    wrong: int
    resembles: str  # the common noun that is most like it


class Lexicon:
    """The words of some indexes, as they are at each call. Of two with one name, the first index's counts."""

    def __init__(self, indexes: Sequence[Path]) -> None:
        self._indexes = indexes

    def words(self) -> dict[str, LearnedWord]:
        return {name: word for name, (word, _) in self._entries().items()}

    def summaries(self) -> list[TaughtWord]:
        return [summary for _, (_, summary) in sorted(self._entries().items())]

    def verify(self) -> None:
        """Raise if a word's file is damaged, even in the examples, which a search does not read."""
        for index in self._indexes:
            for name in Lexicon([index]).words():
                WordFile(index, name).examples()

    def home_of(self, name: str | None) -> Path:
        """Return the index whose word of this name counts, or else the first, where a new word is kept."""
        holders = (index for index in self._indexes if name and WordFile(index, name).path.exists())
        return next(holders, self._indexes[0])

    def read(
        self,
        query: str | Query,
        parse: Callable[[str], Query] = parse,
        resolve: Callable[[Query], Query] | None = None,
    ) -> Query:
        """Return the query's graph, whose phrases carry the taught words that they name. See `read_with`."""
        query = parse(query) if isinstance(query, str) else query
        return read_with(words, query, parse, resolve) if (words := self.words()) else query

    def _entries(self) -> dict[str, tuple[LearnedWord, TaughtWord]]:
        entries = {}
        for index in reversed(self._indexes):
            for path in (index / WORDS_FOLDER).glob("*.npz"):
                with suppress(FileNotFoundError):  # it has just been forgotten
                    status = path.stat()
                    word, summary = _load(path, status.st_ino, status.st_mtime_ns)
                    entries[word.name] = word, summary
        return entries


@dataclass(frozen=True)
class WordFile:
    """One word's file, which need not exist yet."""

    index: Path
    name: str

    @property
    def path(self) -> Path:
        """It is named by a digest, since a word may hold any letters."""
        key = hashlib.sha256(self.name.encode(errors="surrogatepass")).hexdigest()[:24]
        return self.index / WORDS_FOLDER / f"{key}.npz"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep others from changing the index's words. Searches and indexing go on."""
        with reported(str(self.path.parent)):
            create_folder(self.path.parent, self.index)
            descriptor = os.open(self.path.parent, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    def examples(self) -> Records:
        with _opened(self.path) as arrays:
            return arrays["examples"]

    def write(self, word: LearnedWord, examples: Records) -> TaughtWord:
        """Replace the file in one step, so that a search sees the old word or the new one."""
        right = int(examples["right"].sum())
        summary = TaughtWord(word.name, right, len(examples) - right, word.resembles)
        vectors = {name: np.array(getattr(word, name), np.float32) for name in ("detector", "scene")}
        with replacing(self.path, 0o600) as file:
            np.savez(file, allow_pickle=False, format=_FORMAT, examples=examples, **vars(summary) | vectors)
        inherit_permissions(self.path, self.index)
        return summary


@lru_cache(4096)
def _load(path: Path, _inode: int, _modified: int) -> tuple[LearnedWord, TaughtWord]:
    with _opened(path) as arrays:
        summary = TaughtWord(*(arrays[name].item() for name in ("name", "right", "wrong", "resembles")))
        detector, scene = (tuple(arrays[name].tolist()) for name in ("detector", "scene"))
    return LearnedWord(summary.name, summary.resembles, detector, scene), summary


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            if arrays["format"] > _FORMAT:
                raise DeixisError(f"the word in {path} was taught by a later version of Deixis. Upgrade.")
            yield arrays
    except PermissionError as error:
        raise DeixisError(f"cannot read the taught word in {path}: {error.strerror}") from error
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DeixisError(
            f"the taught word in {path} is damaged. Restore that file from a backup, or delete it."
        ) from error
