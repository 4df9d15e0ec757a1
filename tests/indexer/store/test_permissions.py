"""An index is its owner's alone until it is shared, and then stays as it was shared."""

import os
import stat

import pytest
from standins import add_photos, index, put_photos

from deixis.indexer.ann import segments
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.own_heads import install_heads
from deixis.indexer.upkeep.source_folders import remove
from deixis.models.heads import Heads


@pytest.fixture(autouse=True, params=[0o022, 0o077], ids=["umask 022", "umask 077"])
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


def modes(folder):
    """The distinct permissions of the folders, and of the files, in an index."""
    paths = [folder, *folder.rglob("*")]
    return [{stat.S_IMODE(p.stat().st_mode) for p in paths if p.is_dir() == kind} for kind in (True, False)]


def share(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o750 if path.is_dir() else 0o640)


def publish_more(folder, name):
    with Writer.open(folder) as writer:
        add_photos(writer, name, segments.SMALLEST + 10)
        segments.publish(writer.store)


@pytest.mark.parametrize("existing", [False, True], ids=["new folder", "empty folder"])
def test_an_index_and_its_backup_are_for_the_owner_alone(tmp_path, existing):
    folder, copy = tmp_path / "index", tmp_path / "copy"
    for path in (folder, copy) if existing else ():
        path.mkdir()
        path.chmod(0o777)
    index(put_photos(tmp_path / "photos", 1), folder)
    publish_more(folder, "/more")
    install_heads(folder, Heads("other backbones"))
    assert modes(folder) == [{0o700}, {0o600}]
    share(folder)
    backup(folder, copy)
    assert list(copy.glob("faiss/*.table")) and modes(copy) == [{0o700}, {0o600}]


def test_later_commands_keep_an_index_shared(tmp_path):
    folder = tmp_path / "index"
    index(put_photos(tmp_path / "photos", 1), folder)
    share(folder)
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    for path in (folder, *folder.iterdir()):
        os.chown(path, *owner)
    index(put_photos(tmp_path / "photos", 2), folder)
    publish_more(folder, "/more")
    install_heads(folder, Heads("other backbones"))
    remove(folder, "/more/0.jpg", prune=True)
    assert list(folder.glob("faiss/*.table")) and modes(folder) == [{0o750}, {0o640}]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")} == {owner}
