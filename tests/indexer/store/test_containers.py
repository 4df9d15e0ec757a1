"""Processes in PID namespaces of their own, each of them process 1, share an index."""

import json
import select
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from standins import add_photos

from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.models.backbone.checkpoints import Backbones

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
PHOTOS = 40

# Evaluates each line of its input, and prints the value. `hold` stays in one snapshot until the next line.
PROCESS = """
import hashlib, json, os, sys
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.source_folders import remove

folder = sys.argv[1]
store = Store.open(folder)

def say(value):
    print(json.dumps(value), flush=True)

def content(tables):
    return digest(b"".join(value for _, value in tables.items("records"))).hex()

def hold():
    return store.database.read(lambda tables: [say(content(tables)), input(), content(tables)][-1])

def hold_long():
    with store.database.long_reads():
        return hold()

def overwrite(times):
    def flip(tables):
        for key, value in list(tables.items("records")):
            tables.put("records", key, value[::-1])

    with Writer.open(folder) as writer:
        for _ in range(times):
            writer.store.database.write(flip)

say(os.getpid())
for line in sys.stdin:
    try:
        say(eval(line))
    except Exception as error:
        say(str(error))
"""


class Process:
    def __init__(self, folder, prefix, setup=""):
        command = [*prefix, sys.executable, "-c", setup + PROCESS, folder]
        self.popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def send(self, expression=""):
        self.popen.stdin.write(f"{expression}\n".encode())

    def is_waiting(self, seconds=0.4):
        return not select.select([self.popen.stdout], [], [], seconds)[0]

    def answer(self):
        assert not self.is_waiting(60)
        return json.loads(self.popen.stdout.readline())

    def __call__(self, expression=""):
        self.send(expression)
        return self.answer()


@pytest.fixture
def folder(tmp_path):
    with Writer.open(tmp_path / "index", Backbones.choose()) as writer:
        add_photos(writer, "/p", PHOTOS)
    return tmp_path / "index"


@pytest.fixture
def start(folder):
    """Starts processes that have the index open: process 1 of a new namespace, or else one of this one."""
    with ExitStack() as stack:

        def start(*contained, setup=""):
            if any(contained) and (not shutil.which("unshare") or subprocess.call([*UNSHARE, "true"])):
                pytest.skip("PID namespaces cannot be made here")
            started = [Process(folder, UNSHARE if each else [], setup) for each in contained]
            for process in started:
                stack.enter_context(process.popen)
                stack.callback(process.popen.kill)
            assert tuple(process.answer() == 1 for process in started) == contained
            return started

        yield start


def test_equal_ids_read_commit_and_prune_together(folder, start):
    writer, *readers = start(True, True, True)
    before = [reader("hold()") for reader in readers]
    assert writer("overwrite(1)") is None
    writer.send("overwrite(5)")
    for reader, content in zip(readers, before, strict=True):
        assert writer.is_waiting()
        assert reader() == content
        assert reader("store.count()") == PHOTOS  # a writer that waits holds up no reader
    assert writer.answer() is None

    held = readers[0]("hold()")
    writer.send("bool(remove(folder, '/p/0.jpg', prune=True))")
    assert readers[0]() == held
    assert writer.answer() is True
    assert [reader("len(store.numbers())") for reader in readers] == [PHOTOS - 1] * 2
    assert audit(Store.open(folder)) == Audit([], [])


def test_a_long_read_holds_up_only_a_writer_with_its_id_and_outlasts_a_prune(folder, start):
    reader, twin, other = start(True, True, False)
    before = reader("hold_long()")
    assert twin("hold_long()") == twin() == before  # its failure to join the table must not free the slot
    assert other("overwrite(6)") is None
    twin.send("overwrite(2)")
    assert twin.is_waiting()
    assert reader() == before
    assert twin.answer() is None

    before = reader("hold_long()")
    assert other("[remove(folder, '/p/0.jpg', prune=True), overwrite(6)][-1]") is None
    assert twin("overwrite(6)") is None  # the new store has a table of its own
    assert reader() == before
    assert reader("len(store.numbers())") == PHOTOS - 1
    assert audit(Store.open(folder)) == Audit([], [])


def test_killed_readers_hold_up_nothing_and_keep_no_pages(folder, start):
    *readers, writer = start(True, True, True)
    for reader, read in zip(readers, ["hold_long()", "hold()"], strict=True):
        reader(read)
        reader.popen.kill()
    assert writer("overwrite(6)") is None
    size = (folder / "store.lmdb").stat().st_size
    assert writer("overwrite(6)") is None
    assert (folder / "store.lmdb").stat().st_size < 1.2 * size


@pytest.mark.parametrize("change", ["moved", "without lock files"])
def test_a_snapshot_is_safe_in_an_index_that_is(change, folder, start):
    reader, writer = start(False, False)
    if change == "moved":
        writer(f"globals().update(store=None, folder={str(folder.rename(folder.with_name('moved')))!r})")
    else:
        for lock in folder.glob("*lock"):
            lock.unlink()
    before = reader("hold()")
    writer.send("overwrite(6)")
    assert writer.is_waiting()
    assert (reader(), writer.answer()) == (before, None)


def test_a_read_over_the_network_fails_if_a_writer_has_overtaken_it(folder, start):
    [reader] = start(False, setup="import deixis.indexer.store.disks as d; d.remote_type = lambda _: 'nfs'")
    with Writer.open(folder) as writer:
        before = reader("hold()")
        writer.set_meta("rate", 1)
        assert reader() == before
        reader("hold()")
        writer.set_meta("rate", 2)
        writer.set_meta("rate", 3)
        assert "changed while it was being read over the network" in reader()
