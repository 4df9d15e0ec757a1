"""An index updates the sources that it remembers, once or as they change."""

import json
import shutil
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import standins

from deixis.errors import DeixisError
from deixis.indexer.sources import changes, settling
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep import source_folders
from deixis.workers.indexing.watching import watch


def update(place):
    return standins.index(None, place.folder)


@contextmanager
def watching(place, sources=None, **options):
    """Give a function that lets the watcher run until exactly these photos are searchable."""
    stop = threading.Event()
    runs = watch(sources, place.folder, model=standins.StandIn(), stop=stop, settle=0.05, **options)
    (deadline := threading.Timer(120, stop.set)).start()

    def until(*names):
        assert any(place.searchable() == sorted(names) for _ in runs), place.searchable()

    try:
        yield until
    finally:
        deadline.cancel()
        runs.close()


def test_no_source_updates_what_was_asked_for_and_nothing_else(place):
    place.put("a/1.png", "a/private/2.png", "b/3.png", "loose/4.png", "loose/5.png", "@eaDir/6.png")
    place.index(place / "a", place / "b", place / "loose/4.png", exclude=["private"])
    place.index(place / "@eaDir")
    source_folders.remove(place.folder, place / "b")
    place.put("a/7.png", "a/private/8.png", "b/9.png", "loose/4.png")
    assert update(place).added == 2
    assert place.searchable() == ["@eaDir/6.png", "a/1.png", "a/7.png", "loose/4.png"]


def test_a_source_that_is_away_is_kept_and_a_deleted_inner_one_is_not(disk):
    disk.put("a/1.png", "a/inner/2.png", "b/3.png")
    Path(disk / "empty").mkdir()
    disk.index(disk / "a", disk / "a/inner", disk / "b", disk / "empty")
    for name in ("a/inner", "b", "empty"):
        disk.delete(name)
    assert {place.path for place in update(disk).unavailable} == {disk / "b", disk / "empty"}
    assert disk.searchable() == ["a/1.png", "b/3.png"]


def test_a_folder_that_moved_out_of_its_source_is_still_updated(disk):
    disk.put("a/1.png", "a/trip/2.png")
    disk.index(disk / "a")
    shutil.move(disk / "a/trip", disk / "trip")
    source_folders.relocate(disk.folder, disk / "a/trip", disk / "trip")
    disk.put("trip/3.png")
    update(disk)
    assert disk.searchable() == ["a/1.png", "trip/2.png", "trip/3.png"]


def test_no_source_needs_an_index(disk):
    with pytest.raises(DeixisError, match="there is no index"):
        update(disk)


def test_a_file_that_is_still_being_copied_is_left_for_later(disk, monkeypatch):
    disk.put("1.png", "2.png")
    whole = Path(disk / "2.png").read_bytes()
    disk.put("2.png", data=whole[:100])
    with monkeypatch.context() as patch:
        patch.setattr(settling, "sleep", lambda _: disk.put("2.png", data=whole[:200]))
        assert disk.index(settle=1).failed == 0
    assert disk.searchable() == ["1.png"]


def test_watching_follows_files_and_sources(disk):
    disk.put("a/1.png", "b/2.png", "c/3.png")
    with watching(disk, [disk / "a", disk / "b"]) as until:
        until("a/1.png", "b/2.png")
        until("a/1.png", "b/2.png")  # it is listening from here on
        disk.put("a/new/4.png", "a/caf\udce9.png")
        disk.delete("a/1.png")
        until("a/caf\udce9.png", "a/new/4.png", "b/2.png")
        source_folders.remove(disk.folder, disk / "b")  # which needs the write lock
        disk.put("b/5.png")
        shutil.move(disk / "a", disk / "elsewhere")
        until("a/caf\udce9.png", "a/new/4.png")
        disk.put("elsewhere/6.png")
        shutil.move(disk / "elsewhere", disk / "a")
        until("a/6.png", "a/caf\udce9.png", "a/new/4.png")


def test_a_bucket_is_polled_and_another_writer_is_waited_for(s3, disk):
    disk.root = f"{s3}/p"
    disk.put("1.png")
    disk.index()
    with watching(disk, poll=0.1) as until:
        until("1.png")
        disk.put("2.png")
        (writing := Writer.open(disk.folder)).__enter__()
        threading.Timer(2, writing.__exit__, [None] * 3).start()
        until("1.png", "2.png")


def test_changes_that_a_scan_would_pass_over_start_no_run(disk):
    disk.put("1.png", ".git/2.png", "index/3.png", "@eaDir/4.png")
    listener = changes.ChangeListener([disk.root], Path(disk / "index"), pytest.fail)
    for name in (".git/2.png", "index/3.png", "@eaDir/4.png"):
        Path(disk / name).write_bytes(b"")
    assert listener.wait(changes.ExclusionMatcher()) == set()
    Path(disk / "1.png").write_bytes(b"")
    assert listener.wait(changes.ExclusionMatcher()) == {disk.root}
    listener.close()


def test_sources_on_or_around_a_network_mount_are_polled(tmp_path):
    mounted = {"": "ext4", f"{tmp_path}/nas": "nfs4"}
    polled = [name for name in ("", "/nas/a", "/b") if changes.identity(f"{tmp_path}{name}", mounted) is None]
    assert polled == ["", "/nas/a"]


def test_the_command_reports_each_change_and_stops_on_sigterm(disk):
    disk.put("1.png")
    disk.index()
    with standins.start("index", "--watch", "--index", disk.folder, "--format", "json") as command:
        try:
            assert json.loads(command.stdout.readline())["skipped"] == 1
            disk.put("2.png")
            assert json.loads(command.stdout.readline())["added"] == 1
        finally:
            command.send_signal(signal.SIGTERM)
        assert command.wait(60) == 130
