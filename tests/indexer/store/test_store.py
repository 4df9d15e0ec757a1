import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standins import add_records, contents, records_for, start_reader

from deixis.errors import DeixisError
from deixis.indexer.sources import spool
from deixis.indexer.store import environment
from deixis.indexer.store.edit import Edit, FileResult
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.indexer.upkeep.prune import prune_features
from deixis.indexer.upkeep.refresh_categories import refresh_categories
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.record import REGION_PART

PATHS = [
    "/a.jpg",
    "/p/a.jpg",
    "/p/q/a.jpg",
    "/pq/a.jpg",
    os.fsdecode(b"/p/\xff\n.jpg"),
    "s3://bucket/p/a.jpg",
    *(f"/p/{'long/' * 200}{end}/{'n' * 600}{end}.jpg" for end in "ab"),  # past LMDB's limit on keys
]
SEEDS = [b"0", b"1", b"2"]
DAYS = {b"0": None, b"1": date(2020, 1, 31), b"2": date(2020, 2, 1)}


@pytest.fixture
def writer(tmp_path):
    with Writer.open(tmp_path / "index", Backbones.choose()) as writer:
        yield writer


def add(writer, numbers):
    add_records(
        writer, [f"/p/{number}.jpg" for number in numbers], records_for(b"%d" % number for number in numbers)
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.tuples(st.sampled_from(PATHS), st.sampled_from([*SEEDS, "fail", "remove"])))))
def test_the_store_behaves_as_a_dictionary_of_paths(transactions):
    def apply(edit, change):
        path, what = change
        if what == "fail":
            edit.put(FileResult(path, failure="why"))
        elif what != "remove":
            edit.put(FileResult(path, digest(what), records_for([what]).tobytes(), DAYS[what]))
        elif key := edit.tables.file_key(os.fsencode(path)):
            edit.remove(key)

    with tempfile.TemporaryDirectory() as folder, Writer.open(folder, Backbones.choose()) as writer:
        store, state = writer.store, {}
        for number, changes in enumerate(transactions):
            writer.edit(changes, apply)
            state.update(changes)
            if number % 2:
                prune_features(writer)
        live = {path: seed for path, seed in state.items() if seed in SEEDS}
        assert contents(folder) == {path: records_for([seed]).tobytes() for path, seed in live.items()}
        assert store.count() == len(set(live.values()))
        assert {failure.path for failure in store.failures()} == {p for p in state if state[p] == "fail"}
        assert audit(store) == Audit([], [])
        for filters, seeds in [
            (Filters(folder="/p"), {seed for path, seed in live.items() if path.startswith("/p/")}),
            (Filters(since=date(2020, 2, 1)), {b"2"} & set(live.values())),
            (Filters(until=date(2020, 1, 31)), {b"1"} & set(live.values())),
        ]:
            found = store.photos(np.flatnonzero(store.matching(filters)))
            assert {photo.id for photo in found} == {digest(seed).hex() for seed in seeds}


def test_the_map_grows_under_threads_that_read(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "HEADROOM", 1 << 20)
    with Writer.open(tmp_path, Backbones.choose()) as writer, ThreadPoolExecutor(2) as readers:
        reads = []
        for start in range(0, 1200, 200):
            add(writer, range(start, start + 200))
            reads += [readers.submit(writer.store.records, range(start + 200)) for _ in range(2)]
        everything = records_for(b"%d" % number for number in range(1200)).tobytes()
        assert all(everything.startswith(read.result().tobytes()) for read in reads)


def test_a_reader_follows_another_process_past_the_end_of_its_map(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "HEADROOM", 1 << 20)
    with Writer.open(tmp_path, Backbones.choose()) as writer:
        store = writer.store
    script = (
        "import sys, standins; from deixis.indexer.store.writer import Writer\n"
        "with Writer.open(sys.argv[1]) as writer:\n"
        "    records = standins.records_for(b'%d' % n for n in range(600))\n"
        "    standins.add_records(writer, [f'/{n}' for n in range(600)], records)"
    )
    generation = store.generation()
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert store.generation() > generation
    assert store.records([599]).tobytes() == records_for([b"599"]).tobytes()


def test_a_reader_with_no_right_to_write_keeps_its_snapshot_while_the_writer_waits(writer):
    add(writer, range(2))
    # Its transaction lasts until it is asked again.
    figure = "store.database.read(lambda t: [print(0, flush=True), input(), t.count('photos')][-1])"
    with ThreadPoolExecutor(1) as thread, start_reader(writer.store.folder, True, figure) as ask:
        ask()
        add(writer, [2])  # LMDB keeps the last two commits whole
        commit = thread.submit(add, writer, [3])
        assert not wait([commit], timeout=0.5).done
        assert ask() == 2
        commit.result()
    assert writer.store.count() == 4


def test_a_photo_takes_three_pages_and_little_more(writer):
    add(writer, range(3000))
    assert (writer.store.folder / "store.lmdb").stat().st_size / 3000 < 12_800


@pytest.mark.skipif(sys.platform != "linux", reason="needs posix_fallocate")
def test_the_mapped_lock_file_has_no_holes_for_a_full_disk_to_crash_on(writer):
    add(writer, [0])
    lock = (writer.store.folder / "store.lmdb-lock").stat()
    assert lock.st_blocks * 512 >= lock.st_size > 0


def test_cells_are_left_out_on_request_and_zero_cells_count_as_missing(writer):
    add(writer, [0])
    whole, bare = writer.store.records([0]).tobytes(), writer.store.records([0], cells=False)
    assert bare.tobytes() == whole[: REGION_PART.itemsize].ljust(len(whole), b"\0") != whole
    add_records(writer, ["/bare.jpg"], bare)
    assert writer.store.lacking_cells().tolist() == [False, True]


def test_numbers_are_not_used_again(writer):
    add(writer, range(2))
    writer.edit([1], Edit.drop)
    add(writer, [1])
    assert writer.store.numbers().tolist() == [0, 2]


def test_a_later_format_is_refused_with_what_to_do(writer):
    writer.set_meta("format", 99)
    with pytest.raises(DeixisError, match="Upgrade Deixis"):
        Store.open(writer.store.folder)


def test_an_index_is_never_made_among_other_things(tmp_path):
    (tmp_path / "thesis.tex").touch()
    for place, message in [(tmp_path, "holds other things"), (tmp_path / "thesis.tex", "Not a directory")]:
        with pytest.raises(DeixisError, match=message), Writer.open(place, Backbones.choose()):
            pass
    assert list(tmp_path.iterdir()) == [tmp_path / "thesis.tex"]


def test_a_creation_that_was_killed_is_begun_again(tmp_path):
    Path(tmp_path, "store.lmdb.new").write_bytes(b"half")
    with Writer.open(tmp_path, Backbones.choose()) as writer:
        assert writer.store.count() == 0


class Heads:
    version = "new"

    def categorise(self, records):
        records["categories"] = records["size"][:, :1, None] % 251


def test_new_heads_refresh_every_record_and_an_unfinished_refresh_is_not_trusted(writer):
    def interrupt(done, total):
        raise KeyboardInterrupt

    add(writer, range(300))
    writer.set_meta("heads", "old")
    wanted = writer.store.records(range(300))
    Heads().categorise(wanted)
    with pytest.raises(KeyboardInterrupt):
        refresh_categories(writer, Heads(), interrupt)
    assert writer.store.heads_version == ""
    refresh_categories(writer, Heads())
    assert writer.store.heads_version == "new"
    assert writer.store.records(range(300)).tobytes() == wanted.tobytes()
    assert audit(writer.store) == Audit([], [])


@pytest.mark.parametrize("length", [0, 3, 4096, 10_000])
def test_a_spool_gives_back_what_it_took(length):
    items = spool.Spool()
    for item in range(length):
        items.append(item)
    assert (len(items), list(items), list(items)) == (length, list(range(length)), list(range(length)))
