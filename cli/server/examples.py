"""Example photos to search by: indexed ones, and the last few that were uploaded."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.schema import UPLOAD_PREFIX, Arrangement, Example, Like
from deixis.errors import UsageError
from deixis.indexer.decoding.decode import DecodeError, decode
from deixis.indexer.store.layout import digest
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.retrieval.photo_features import PhotoBytes, PhotoId
from deixis.query.teaching.marks import Mark

MAX_UPLOAD_BYTES = 64 * 2**20
_KEPT_UPLOADS, _KEPT_BYTES = 16, 256 * 2**20
_KEPT_QUERIES = 16


class Upload(NamedTuple):
    example: Example
    data: bytes


class Examples:
    """Makes queries of example photos. Uploads are held in memory, so none outlives the process."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, Lock()
        self._uploads = LRUCache[str, Upload](
            _KEPT_BYTES, lambda upload: max(len(upload.data), _KEPT_BYTES // _KEPT_UPLOADS)
        )
        # Cached, since each further page of results repeats the query, and an upload needs the image models.
        self._learned = lru_cache(_KEPT_QUERIES)(
            lambda like, unlike, words: engine.learn(self.marks(like, unlike), words)
        )
        self._arranged = lru_cache(_KEPT_QUERIES)(
            lambda id, boxes, keep: engine.arrangement(self._photo(id), boxes, keep)
        )

    def add(self, data: bytes) -> Example:
        try:
            picture = decode(data, 64, fit=True)
        except DecodeError as error:
            raise UsageError(f"the example cannot be read: {error}") from error
        example = Example(UPLOAD_PREFIX + digest(data).hex(), picture.width, picture.height)
        with self._lock:
            self._uploads[example.id] = Upload(example, data)
        return example

    def upload(self, id: str) -> Upload:
        with self._lock:
            if upload := self._uploads.get(id):
                return upload
        message = "the uploaded photo has expired, since uploads are kept only for a while. Choose it again"
        raise RefusedError("upload_expired", message)

    def marks(self, like: Sequence[Like], unlike: Sequence[Like]) -> list[Mark]:
        return [
            Mark(self._photo(each.photo), each.box, right)
            for examples, right in ((like, True), (unlike, False))
            for each in examples
        ]

    def learn(self, like: Sequence[Like], unlike: Sequence[Like], words: Query | None) -> Query:
        """Return the query for some examples, and for the words that go with them."""
        self.marks(like, unlike)  # a photo that has gone is refused, even if its query is cached
        return self._learned(tuple(like), tuple(unlike), words and self._engine.read(words))

    def arrangement(self, request: Arrangement) -> Query:
        self._photo(request.photo)
        keep = tuple((thing.label, thing.box) for thing in request.keep)
        return self._arranged(request.photo, tuple(request.boxes), keep)

    def _photo(self, id: str) -> PhotoId | PhotoBytes:
        if id.startswith(UPLOAD_PREFIX):
            return PhotoBytes(self.upload(id).data)
        if any(store.number_of_id(id) is not None for store in self._engine.stores):
            return PhotoId(id)
        raise RefusedError("not_found", "no photo has that id")
