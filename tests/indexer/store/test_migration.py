"""A whole index that the first release wrote, with its FAISS files and heads of its own.

It holds the three photos of `test_stored_format`, and 260 more under other hashes. It is never made again.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from standins import add_photos, contents, start_reader

from deixis.indexer.ann import segments
from deixis.indexer.store.layout import FORMAT
from deixis.indexer.store.locks import write_lock
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.source_folders import remove
from deixis.query.engine import Engine
from deixis.workers.check import Findings, check

PHOTOS = 262

# Is killed when the new table has been committed, and the new format has not.
KILLED = """
import os, sys
from deixis.indexer.store import migration, writer
migration._from_format_1 = lambda tables: os.kill(os.getpid(), 9)
with writer.Writer.open(sys.argv[1]):
    pass
"""


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / "format-1-whole.tar.xz") as packed:
        packed.extractall(tmp_path / "index", filter="data")
    return tmp_path / "index"


def files(folder, *patterns):
    return {path.name: path.read_bytes() for pattern in patterns for path in folder.glob(pattern)}


def test_it_answers_unchanged_while_another_command_holds_the_write_lock(folder):
    before = files(folder, "store.lmdb", "*/*")
    with write_lock(folder):
        assert Engine(folder).search("a cup", 1, min_score=0)[0].path == "/archive/coffee.jpg"
        assert segments.verify(Store.open(folder)) == []
    assert files(folder, "store.lmdb", "*/*") == before


@pytest.mark.parametrize("with_lock_file", [True, False])
def test_it_is_read_with_no_right_to_write(folder, with_lock_file):
    if not with_lock_file:
        (folder / "store.lmdb-lock").unlink()
    before = files(folder, "*.*")
    with start_reader(folder, read_only=True, figure="store.lacking_cells().sum()") as lacking:
        assert lacking() == PHOTOS
    assert files(folder, "*.*") == before


def test_a_writer_converts_it_and_rewrites_nothing(folder):
    records, derived = contents(folder), files(folder, "*/*")
    size = (folder / "store.lmdb").stat().st_size
    assert check(folder) == Findings(PHOTOS, [], False, [], False)
    assert Store.open(folder).meta("format") == FORMAT
    assert (contents(folder), files(folder, "*/*")) == (records, derived)
    assert (folder / "store.lmdb").stat().st_size - size < 50_000


@pytest.mark.parametrize("read_only", [False, True])
def test_a_running_reader_sees_the_cells_that_come_after_the_conversion(folder, read_only):
    with start_reader(folder, read_only, "store.records([263])['cell_codes'].sum()") as cells:
        assert cells() == 0
        with Writer.open(folder) as writer:
            add_photos(writer, "/later", 1)
        assert cells() == writer.store.records([263])["cell_codes"].sum() > 0


def test_a_conversion_that_is_killed_leaves_it_whole(folder):
    records = contents(folder)
    assert subprocess.run([sys.executable, "-c", KILLED, folder]).returncode == -9
    assert (Store.open(folder).meta("format"), contents(folder)) == (1, records)
    assert check(folder).photos == PHOTOS and Store.open(folder).meta("format") == FORMAT


def test_its_backup_is_converted_and_it_is_not(folder, tmp_path):
    before = files(folder, "store.lmdb", "*/*")
    copy = backup(folder, tmp_path / "copy")
    assert (copy.meta("format"), contents(copy.folder)) == (FORMAT, contents(folder))
    assert files(copy.folder, "heads/*") == files(folder, "heads/*")
    assert files(folder, "store.lmdb", "*/*") == before


def test_pruning_erases_names_from_it(folder):
    assert b"cat.jpg" in (folder / "store.lmdb").read_bytes()
    remove(folder, "/archive/pets", prune=True)
    assert b"cat.jpg" not in (folder / "store.lmdb").read_bytes()
