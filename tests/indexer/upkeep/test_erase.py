"""Pruning leaves no trace in an index's files, whoever is reading them and whenever it is killed."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest
from standins import add_photos, contents, index, put_photos, start_reader

from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.store.edit import Edit, FileResult
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep import erase
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.prune import prune_features
from deixis.indexer.upkeep.source_folders import remove
from deixis.models.backbone.checkpoints import Backbones
from deixis.workers.check import check

KEPT, SECRET = 300, 100

# Prunes, and is killed just before the rename with the given number.
KILLED = """
import itertools, os, sys
from deixis.indexer.upkeep.source_folders import remove
renames, fatal = itertools.count(), int(sys.argv[2])
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == fatal and os.kill(os.getpid(), 9))
remove(sys.argv[1], "/p/secret", prune=True)
"""


@pytest.fixture
def folder(tmp_path):
    with Writer.open(tmp_path / "index", Backbones.choose()) as writer:
        add_photos(writer, "/p/secret/diagnosis", SECRET)
        writer.commit([FileResult("/p/secret/diagnosis.jpg", failure="the file is empty")])
        add_photos(writer, "/p/kept", KEPT)
        segments.publish(writer.store)
    return tmp_path / "index"


@pytest.fixture
def traces(folder):
    """The secret photos' names, hashes and features, all of which can be found at first."""
    store = Store.open(folder)
    found = [b"diagnosis", *(bytes.fromhex(photo.id) for photo in store.photos(range(SECRET)))]
    for record in store.records(range(SECRET)):
        found += [record["scene"].tobytes()[:32], record.tobytes()[-32:]]
    assert left(folder, found) == found
    return found


def left(folder, traces):
    data = b"".join(
        path.read_bytes() for path in folder.rglob("*") if path.is_file() and "-lock" not in path.name
    )
    return [trace for trace in traces if trace in data]


def test_remove_with_prune_leaves_no_trace(folder, traces):
    kept = {path: record for path, record in contents(folder).items() if "kept" in path}
    remove(folder, "/p/secret", prune=True)
    assert left(folder, traces) == []
    assert contents(folder) == kept
    assert list(folder.glob("faiss/*.table")) and not check(folder).rebuilt


def test_index_with_prune_leaves_no_trace_and_rewrites_nothing_the_next_time(tmp_path):
    photos, folder = tmp_path / "photos", tmp_path / "index"
    secret = put_photos(photos, 3)[0].rename(photos / "diagnosis.png")
    index(photos, folder)
    secret.unlink()
    index(photos, folder, prune=True)
    assert left(folder, [b"diagnosis"]) == []
    store_file = (folder / "store.lmdb").stat().st_ino
    index(photos, folder, prune=True)
    assert (folder / "store.lmdb").stat().st_ino == store_file


def test_a_backup_has_no_trace_of_what_was_dropped(folder, traces, tmp_path):
    with Writer.open(folder) as writer:
        writer.edit(writer.store.database.read(lambda t: list(t.files_under(b"/p/secret"))), Edit.remove)
        prune_features(writer)
    assert left(backup(folder, tmp_path / "copy").folder, traces) == []


def test_threads_that_read_meanwhile_move_to_the_new_store(folder):
    store, finished = Store.open(folder), Event()
    kept = range(SECRET, SECRET + KEPT)
    wanted, generation = store.records(kept).tobytes(), store.generation()

    def read():
        while not finished.wait(0.001):
            assert store.records(kept).tobytes() == wanted

    with ThreadPoolExecutor(2) as threads:
        reads = [threads.submit(read) for _ in range(2)]
        try:
            remove(folder, "/p/secret", prune=True)
            with Writer.open(folder) as writer:
                add_photos(writer, "/p/later", 1)
        finally:
            finished.set()
    assert [read.result() for read in reads] == [None, None]
    assert store.count() == KEPT + 1 and store.generation() > generation


@pytest.mark.parametrize("read_only", [False, True], ids=["reader", "reader with no right to write"])
def test_another_process_follows_one_replacement_after_another(folder, read_only):
    with start_reader(folder, read_only) as count:
        assert count() == KEPT + SECRET
        for path in ("/p/secret", "/p/kept/0.jpg", "/p/kept/1.jpg"):
            remove(folder, path, prune=True)
        assert count() == KEPT - 2


@pytest.mark.parametrize("rename", range(4))
def test_a_kill_leaves_a_whole_index_and_the_same_command_finishes(folder, traces, rename):
    """The renames are two of the FAISS manifest, that of the store, and that of its lock file."""
    running = Store.open(folder)
    done = subprocess.run([sys.executable, "-c", KILLED, folder, str(rename)])
    assert done.returncode == -signal.SIGKILL
    with Writer.open(folder) as writer:
        add_photos(writer, "/p/later", 1)
    remove(folder, "/p/secret", prune=True)
    assert running.count() == check(folder).photos == KEPT + 1
    assert left(folder, traces) == [] and not list(folder.glob("*.new*"))


def test_with_too_little_room_it_says_so_before_copying(folder, monkeypatch):
    monkeypatch.setattr(erase.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(DeixisError, match=r"photos are pruned.*MB of free space"):
        remove(folder, "/p/secret", prune=True)
    assert len(Store.open(folder).numbers()) == KEPT


def test_a_reader_does_not_mistake_another_index_for_its_own(folder, tmp_path):
    store = Store.open(folder)
    folder.rename(tmp_path / "moved")
    assert store.count() == KEPT + SECRET
    with Writer.open(folder, Backbones.choose()), pytest.raises(DeixisError, match="replaced by another"):
        store.count()
