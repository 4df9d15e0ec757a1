"""Indexes that are written without the image models, and the application in the test's own process."""

import hashlib

import pytest
from fastapi.testclient import TestClient
from standins import put_photo

from deixis.cli.server.access import Access
from deixis.cli.server.app import create_app
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources import locations
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.query.engine import Engine


class Archive:
    """Small files of noise under `folder`, indexed with the features of the gallery's photos."""

    def __init__(self, gallery, folder):
        self._gallery, self._source, self.folder = gallery, Store.open(gallery.index), folder

    def add(self, name, seed, index="index", shows="cat", **metadata):
        """Return the id of a new file. One `seed` makes exact copies, and one `shows` near ones."""
        path, tags = put_photo(self.folder / "photos" / name, seed), Metadata(**metadata)
        [record] = self._source.records(
            [self._source.number_of_id(self._gallery.ids[getattr(self._gallery, shows)])]
        )
        digest, day = hashlib.sha256(path.read_bytes()).digest(), tags.time and tags.time.date()
        result = FileResult(
            str(path), digest, record.tobytes(), day, *locations.stat(str(path)), metadata=tags
        )
        with Writer.open(self.folder / index, self._source.backbones, self._source.heads_version) as writer:
            writer.commit([result])
        return digest.hex()

    def api(self, *indexes, writable=True):
        engine = Engine([self.folder / name for name in indexes or ["index"]])
        return TestClient(create_app(engine, Access(writable=writable)), "http://localhost/api")


@pytest.fixture
def archive(gallery, tmp_path):
    return Archive(gallery, tmp_path)
