"""Example photos to search by: indexed ones, and the last few that were uploaded."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from fastapi import HTTPException

from deixis.cli.server.schema import Example, Like
from deixis.errors import UsageError
from deixis.indexer.decoding.decode import DecodeError, decode
from deixis.indexer.store.layout import digest
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.retrieval.photo_features import PhotoId
from deixis.query.teaching.marks import Mark

_MAX_UPLOADS = 16


class Examples:
    """Makes queries of example photos. Uploads lie in a private folder, and are never served or indexed."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._folder = TemporaryDirectory(prefix="deixis-examples-")
        self._uploads: deque[Path] = deque()
        self._lock = Lock()
        # Cached, since each further page of results repeats the query, and an upload needs the image models.
        self._learn = lru_cache(_MAX_UPLOADS)(engine.learn)
        self.arrangement = lru_cache(_MAX_UPLOADS)(
            lambda id, boxes: engine.arrangement(self._photo(id), boxes or None)
        )

    def learn(self, like: Sequence[Like], unlike: Sequence[Like], words: Query | None) -> Query:
        """Return the query for some examples, and for the words that go with them."""
        marks = [Mark(self._photo(each.photo), each.box) for each in like]
        marks += [Mark(self._photo(each.photo), each.box, right=False) for each in unlike]
        return self._learn(tuple(marks), words and self._engine.read(words))

    def add(self, data: bytes) -> Example:
        try:
            picture = decode(data, 64, fit=True)
        except DecodeError as error:
            raise UsageError(f"the example cannot be read: {error}") from error
        path = Path(self._folder.name, digest(data).hex())
        with self._lock:
            if path in self._uploads:
                self._uploads.remove(path)
            else:
                path.write_bytes(data)
            self._uploads.append(path)
            if len(self._uploads) > _MAX_UPLOADS:
                self._uploads.popleft().unlink()
        return Example(path.name, picture.width, picture.height)

    def close(self) -> None:
        self._folder.cleanup()

    def _photo(self, id: str) -> PhotoId | str:
        if any(store.number_of_id(id) is not None for store in self._engine.stores):
            return PhotoId(id)
        if (path := Path(self._folder.name, id)) in self._uploads:
            return str(path)
        raise HTTPException(404, "no photo has that id; an uploaded example is kept only for a while")
