"""Publishing the FAISS files: what is built and when, and what survives damage, kills and a full disk."""

import resource
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from standins import add_records, records_for

from deixis.errors import DeixisError
from deixis.indexer.ann import build_placement, entries, segments
from deixis.indexer.ann.manifest import FOLDER, MANIFEST, Manifest
from deixis.indexer.ann.mapped_segment import MappedSegment
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.record import RECORD
from deixis.models.regions import Regions
from deixis.workers.check import check

SMALL = "from deixis.indexer.ann import segments; segments.SMALLEST, segments.LARGEST = 8, 128"


@pytest.fixture
def writer(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SMALLEST", 8)
    monkeypatch.setattr(segments, "LARGEST", 128)
    with Writer.open(tmp_path / "index \udcff", Backbones()) as writer:
        yield writer


def add(writer, count, records=None, folder="photos"):
    paths = [f"/{folder}/{writer.store.end() + row}.jpg" for row in range(count)]
    add_records(writer, paths, records_for(path.encode() for path in paths) if records is None else records)


def spans(store):
    return [(segment.start, segment.stop) for segment in Manifest.read(store).segments]


def files(store):
    return {path.name: path.stat().st_mtime_ns for path in (store.folder / FOLDER).glob("*")}


def published(store):
    """The photos that the FAISS files themselves give back, of files that are sound and all listed."""
    assert segments.verify(store) == []
    mapped = [MappedSegment(store.folder, segment) for segment in Manifest.read(store).segments]
    assert len(files(store)) == 3 * len(mapped) + 1
    found = [
        one.range_search(entries.SCENE_ENTRIES, np.ones(768, np.float32), -1e3, 1)[1]["number"]
        for one in mapped
    ]
    return sorted(number for numbers in found for number in numbers.tolist())


def test_a_few_photos_wait_and_nothing_new_changes_nothing(writer):
    add(writer, 7)
    segments.publish(writer.store)
    assert files(writer.store) == {} and segments.verify(writer.store) == []
    add(writer, 93)
    segments.publish(writer.store)
    before = files(writer.store)
    add(writer, 7)
    segments.publish(writer.store)
    assert files(writer.store) == before and published(writer.store) == list(range(100))
    code = f"""{SMALL}
import sys; from deixis.indexer.store.reader import Store
segments.publish(Store.open(sys.argv[1])); assert "faiss" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code, writer.store.folder], check=True)


def test_small_segments_merge_and_large_ones_stay(writer):
    steps = [
        (200, [(0, 100), (100, 200)]),
        (40, [(0, 100), (100, 200), (200, 240)]),
        (8, [(0, 100), (100, 200), (200, 240), (240, 248)]),
        (8, [(0, 100), (100, 200), (200, 256)]),
        (100, [(0, 100), (100, 200), (200, 278), (278, 356)]),
    ]
    firsts = set()
    for count, expected in steps:
        add(writer, count)
        calls = []
        segments.publish(writer.store, lambda *call, calls=calls: calls.append(call))
        assert spans(writer.store) == expected and calls[-1][0] == calls[-1][1] >= count
        firsts.add(Manifest.read(writer.store).segments[0].files["regions"].name)
    assert len(firsts) == 1 and published(writer.store) == list(range(356))


def test_any_history_leaves_each_photo_in_one_of_few_segments(writer):
    random, store = np.random.default_rng(0), writer.store
    for _ in range(25):
        add(writer, int(random.choice([1, 5, 9, 30, 70])))
        if random.random() < 0.4:
            numbers = store.numbers(int(random.integers(store.end())))[:80]
            writer.edit(numbers[random.random(len(numbers)) < 0.9].tolist(), Edit.drop)
        segments.publish(store)
        held, stored = published(store) if files(store) else [], set(store.numbers().tolist())
        assert len(held) == len(set(held)) <= 2 * len(stored)
        assert len(stored - set(held)) < 8 * (len(spans(store)) + 1)
        assert len(spans(store)) <= store.end() // 64 + 3


def test_pruning_everything_leaves_no_segment(writer):
    add(writer, 50)
    segments.publish(writer.store)
    writer.edit(range(50), Edit.drop)
    segments.publish(writer.store)
    assert published(writer.store) == []


@pytest.mark.parametrize("fill", [0, 0x3C, 0xFF], ids=["empty", "repeated", "not finite"])
def test_degenerate_records_are_built_quietly(writer, fill, capfd):
    add(writer, 30, np.full(30 * RECORD.itemsize, fill, np.uint8).view(RECORD))
    segments.publish(writer.store)
    assert published(writer.store) == list(range(30)) and capfd.readouterr() == ("", "")


def test_the_files_agree_with_the_store(writer):
    add(writer, 100)
    writer.edit(range(0, 100, 3), Edit.drop)
    segments.publish(writer.store)
    mapped, numbers = (
        MappedSegment(writer.store.folder, *Manifest.read(writer.store).segments),
        writer.store.numbers(),
    )
    regions, vector = Regions(writer.store.records(numbers)), np.random.default_rng(0).normal(0, 0.1, 128)
    vector = np.append(vector[:-1], 1).astype(np.float32)
    photos, places, _ = entries.REGION_ENTRIES.entries(regions, entries.REGION_ENTRIES.min_priority(regions))
    exact = regions.logits(vector[None])[:, 0][photos, places]
    known = entries.pack_ids(numbers[photos], regions.records["boxes"][photos, places])
    assert entries.unpack_boxes(known.view(entries.ENTRY_ID)["box"]) == pytest.approx(
        regions.boxes[photos, places], abs=0.002
    )
    by_id = dict(zip(known.tolist(), exact, strict=True))
    logits, ids = mapped.range_search(entries.REGION_ENTRIES, vector, -1e3, 1)
    assert len(ids) == len(exact)
    assert np.corrcoef(logits, [by_id[id] for id in ids.view(np.int64).tolist()])[0, 1] > 0.9
    wanted = regions.scenes[:2]
    assert mapped.cosines(numbers[5:], wanted) == pytest.approx(regions.scenes[5:] @ wanted.T, abs=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's maps")
def test_readers_map_the_files_and_do_not_copy_them(writer):
    add(writer, 20)
    segments.publish(writer.store)
    mapped = MappedSegment(writer.store.folder, *Manifest.read(writer.store).segments)
    maps = Path("/proc/self/maps").read_bytes()
    assert all(file.name.encode() in maps for file in mapped.segment.files.values())


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "half copied": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "one bit": flip,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_found_and_mended(writer, damage):
    add(writer, 20)
    for pattern in ("*.regions", "*.scenes", "*.table", MANIFEST):
        segments.rebuild(writer.store)
        [path] = (writer.store.folder / FOLDER).glob(pattern)
        DAMAGE[damage](path)
        unpublished = (pattern, damage) == (MANIFEST, "deleted")  # which is no fault
        assert [path.name in fault for fault in segments.verify(writer.store)] == [True] * (not unpublished)
        (segments.rebuild if damage == "one bit" else segments.publish)(writer.store)
        assert published(writer.store) == list(range(20))


def test_check_rebuilds_damaged_files(tmp_path):
    with Writer.open(tmp_path, Backbones()) as writer:
        add(writer, segments.SMALLEST)
        segments.publish(writer.store)
    flip(next((tmp_path / FOLDER).glob("*.regions")))
    first, second = check(tmp_path), check(tmp_path)
    assert first.rebuilt and "checksum" in first.faiss[0] and not second.rebuilt and not second.faiss


def test_files_of_another_store_or_of_a_diverged_copy_are_not_used(writer, tmp_path):
    add(writer, 10)
    (tmp_path / "copy").mkdir()
    shutil.copy(writer.store.folder / "store.lmdb", tmp_path / "copy")
    add(writer, 10)
    segments.publish(writer.store)
    for name in ("copy", "other"):
        with Writer.open(tmp_path / name, Backbones()) as second:
            add(second, 20, folder=name)
            shutil.copytree(writer.store.folder / FOLDER, second.store.folder / FOLDER)
            [fault] = segments.verify(second.store)
            assert "another" in fault
            segments.publish(second.store)
            assert published(second.store) == list(range(second.store.end()))


@pytest.mark.parametrize("room", [10_000, 100_000], ids=["in the table", "in FAISS"])
def test_a_full_disk_leaves_the_old_files(writer, room):
    add(writer, 40)
    segments.publish(writer.store)
    before, limits = files(writer.store), resource.getrlimit(resource.RLIMIT_FSIZE)
    add(writer, 60)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DeixisError, match="cannot write the FAISS files"):
            segments.publish(writer.store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(writer.store) == before
    segments.publish(writer.store)
    assert published(writer.store) == list(range(100))


def test_a_kill_at_any_moment_leaves_sound_files(writer):
    add(writer, 200)
    code = f"""{SMALL}
import sys; from deixis.indexer.store.reader import Store
while True: segments.rebuild(Store.open(sys.argv[1])); print(flush=True)"""
    for delay in np.random.default_rng(0).uniform(0, 0.15, 6):
        with subprocess.Popen(
            [sys.executable, "-c", code, writer.store.folder], stdout=subprocess.PIPE
        ) as child:
            assert child.stdout.readline()
            time.sleep(delay)
            assert segments.verify(writer.store) == []
            child.kill()
        assert segments.verify(Store.open(writer.store.folder)) == []
        assert spans(writer.store) == [(0, 100), (100, 200)]
    segments.publish(writer.store)
    assert published(writer.store) == list(range(200))


@pytest.mark.parametrize(
    ("platform", "cause"),
    [("Mac", None), ("good card", None), ("full card", "out of memory"), ("old card", "error 209 (Abort")],
)
def test_the_cpu_builds_what_a_gpu_cannot_and_says_so_once(writer, monkeypatch, caplog, platform, cause):
    monkeypatch.setenv("FAISS_PLATFORM", platform)
    monkeypatch.setattr(build_placement, "_BUILDER", "faiss_platforms:open_and_build")
    monkeypatch.setattr(build_placement, "_gpu_failed", threading.Event())
    monkeypatch.setattr(build_placement, "may_have_gpu", lambda: True)
    add(writer, 130)
    steps = []
    segments.publish(writer.store, lambda *step: steps.append(step))
    assert len(spans(writer.store)) == 2 and published(writer.store) == list(range(130))
    assert steps[-1] == (130, 130)
    assert [cause in message for message in caplog.messages] == ([True] if cause else [])
