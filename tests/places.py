"""A source on a disk or in a bucket, and its index, for tests that must hold for both."""

import os
import shutil
from pathlib import Path

import pytest
import standins
from servers import s3_client

from deixis.indexer.sources import locations
from deixis.indexer.store.writer import Writer


class Place:
    def __init__(self, root, scratch):
        self.root, self.folder, self._scratch, self._photos = str(root), scratch / "index", scratch, 0

    def __truediv__(self, name):
        return f"{self.root}/{name}"

    def put(self, *names, data=None):
        """Write `data` to each name, or else a photo whose content and size no other has."""
        for name in names:
            self._photos += 1
            photo = standins.put_photo(self._scratch / "new.png", self._photos, width=20 + self._photos)
            if not self.root.startswith("s3://"):
                Path(self / name).parent.mkdir(parents=True, exist_ok=True)
            with locations.writing(self / name) as file:
                file.write(photo.read_bytes() if data is None else data)

    def delete(self, name):
        """Delete a file, or a folder with all that it holds."""
        path = self / name
        is_file = locations.storage(path).stat(path) is not None
        if path.startswith("s3://"):
            (s3_client().delete_file if is_file else s3_client().delete_dir)(path[5:])
        else:
            (os.unlink if is_file else shutil.rmtree)(path)

    def index(self, *sources, **options):
        return standins.index(list(sources) or self.root, self.folder, **options)

    def searchable(self):
        return sorted(path.removeprefix(f"{self.root}/") for path in standins.contents(self.folder))

    def forget_folders(self):
        """Leave the index as the first release wrote it, with no record of any folder."""
        with Writer.open(self.folder) as writer:
            writer.store.database.write(lambda tables: tables.delete("meta", b"folder_records"))


@pytest.fixture
def disk(tmp_path):
    return Place(tmp_path / "p", tmp_path)


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    top = request.getfixturevalue("s3") if request.param == "s3" else tmp_path
    return Place(f"{top}/p", tmp_path)
