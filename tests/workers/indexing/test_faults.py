"""Whatever stops a run, committed photos stay, no process stays, and the next run finishes the job."""

import json
import os
import resource
import signal
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import standins
from standins import StandIn, contents, expected, index, put_photos

from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.locks import between_commits
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep.backup import backup
from deixis.workers.check import check
from deixis.workers.indexing import publisher
from deixis.workers.indexing.compute import MAX_FILES_WITHOUT_RAY


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def committed(folder):
    with suppress(DeixisError):
        return Store.open(folder).count()
    return 0


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def under_way(tmp_path, count):
    """A run that has committed its first photos, and its processes, none of which may outlive the block."""
    put_photos(tmp_path / "photos", count)
    command = ("index", tmp_path / "photos", "--index", tmp_path / "index", "--format", "json")
    with standins.start(*command, delay=0.3) as driver:
        try:
            wait_until(lambda: committed(tmp_path / "index") or driver.poll() is not None)
            assert driver.poll() is None, driver.stderr.read()
            family = psutil.Process(driver.pid).children(recursive=True)
            yield driver, family
            wait_until(lambda: not any(map(running, family)))
        finally:
            driver.kill()


def assert_recovers(tmp_path):
    folder, wanted = tmp_path / "index", expected(sorted((tmp_path / "photos").iterdir()))
    kept = contents(folder)
    assert 0 < len(kept) < len(wanted)
    assert kept.items() <= wanted.items()
    assert check(folder).corrupt == []
    assert [root.path for root in Store.open(folder).roots()] == [str(tmp_path / "photos")]
    summary = index(tmp_path / "photos", folder)
    assert (summary.skipped, summary.added) == (len(kept), len(wanted) - len(kept))
    assert contents(folder) == wanted


@pytest.mark.parametrize(
    ("count", "stop", "status"),
    [
        (MAX_FILES_WITHOUT_RAY + 1, signal.SIGINT, 130),
        (MAX_FILES_WITHOUT_RAY + 1, signal.SIGKILL, -signal.SIGKILL),
        (MAX_FILES_WITHOUT_RAY, signal.SIGTERM, 130),
        (MAX_FILES_WITHOUT_RAY, signal.SIGKILL, -signal.SIGKILL),
    ],
    ids=["ray-ctrl-c", "ray-kill", "child-term", "child-kill"],
)
def test_a_stopped_driver(tmp_path, count, stop, status):
    with under_way(tmp_path, count) as (driver, family):
        assert any(process.name() == "raylet" for process in family) == (count > MAX_FILES_WITHOUT_RAY)
        (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)  # a terminal signals the group
        output, messages = driver.communicate()
    assert (driver.returncode, output) == (status, "")
    assert "Traceback" not in messages
    assert_recovers(tmp_path)


def test_a_killed_first_use_leaves_no_process_and_no_half_made_models(tmp_path):
    with standins.start("prepare", env=os.environ | {"DEIXIS_CACHE": str(tmp_path)}) as driver:
        wait_until(psutil.Process(driver.pid).children)
        (builder,) = psutil.Process(driver.pid).children()
        driver.kill()
        wait_until(lambda: not running(builder))
    assert list(tmp_path.glob("*/*/sentence.onnx")) == []


def test_killed_actors_cost_no_photo(tmp_path):
    with under_way(tmp_path, MAX_FILES_WITHOUT_RAY + 1) as (driver, family):
        actors = [one for one in filter(running, family) if one.cmdline()[0].startswith("ray::PhotoWorker")]
        assert actors
        for actor in actors:
            actor.kill()
        summary = json.loads(driver.communicate()[0])
    assert (driver.returncode, summary["added"], summary["failed"]) == (0, MAX_FILES_WITHOUT_RAY + 1, 0)
    assert contents(tmp_path / "index") == expected(sorted((tmp_path / "photos").iterdir()))


def test_a_full_disk(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    put_photos(tmp_path / "photos", MAX_FILES_WITHOUT_RAY)
    command = ("index", tmp_path / "photos", "--index", tmp_path / "index")
    driver = standins.start(*command, delay=0.3, preexec_fn=small_disk)
    messages = driver.communicate()[1]
    assert driver.returncode == 1
    assert "the disk is full" in messages and "Traceback" not in messages
    assert_recovers(tmp_path)


def test_during_a_run_readers_and_backups_work_and_a_second_writer_is_refused(tmp_path):
    with under_way(tmp_path, MAX_FILES_WITHOUT_RAY) as (driver, _):
        with between_commits(tmp_path / "index"):
            driver.send_signal(signal.SIGSTOP)  # so that it cannot finish first
            wait_until(lambda: psutil.Process(driver.pid).status() == psutil.STATUS_STOPPED)
        seen = contents(tmp_path / "index")
        with pytest.raises(DeixisError, match="another command is writing"):
            index(tmp_path / "photos", tmp_path / "index")
        backup(tmp_path / "index", tmp_path / "copy")
        driver.send_signal(signal.SIGCONT)
        assert driver.wait() == 0
    wanted = expected(sorted((tmp_path / "photos").iterdir()))
    assert seen and seen.items() < wanted.items()
    assert (contents(tmp_path / "copy"), contents(tmp_path / "index")) == (seen, wanted)
    assert check(tmp_path / "copy").rebuilt is False


def test_a_long_run_publishes_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "INTERVAL", 0)
    monkeypatch.setattr(segments, "SMALLEST", 4)
    put_photos(tmp_path / "photos", MAX_FILES_WITHOUT_RAY)

    def stop_once_published(stage, done, total):
        if stage == "Indexing" and Manifest.read(Store.open(tmp_path / "index")).segments:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(tmp_path / "photos", tmp_path / "index", model=StandIn(delay=1), progress=stop_once_published)
    assert_recovers(tmp_path)
