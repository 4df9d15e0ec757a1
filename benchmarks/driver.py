"""The driver alone: its commit rate and memory up to a million photos, a rescan, and the disk used."""

import os
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import psutil

from deixis.indexer.ann import segments
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.plan import make_plan
from deixis.indexer.sources.scan import Scan
from deixis.indexer.sources.spool import Spool
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import STORE_FILE, digest
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.overview import disk_bytes
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.record import Records
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.job import index
from deixis.workers.indexing.photo_dispatch import PhotoDispatcher
from deixis.workers.indexing.replies import Content, Features, LoadedModel
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.supervisor import WorkerSupervisor

from .replay import recorded
from .report import Figure, main

FOLDER = 200  # photos

_METADATA = Metadata("2024-06-30T12:00:00", camera="Canon EOS R5")


class ReplayWorker:
    """Stands in for a GPU's worker. It returns recorded features at once, for files that need not exist."""

    def __init__(self, records: Records, gpu: bool, threads: int) -> None:
        self._records = [record.tobytes() for record in records]
        self._files: dict[int, Sequence[PendingFile]] = {}

    def ping(self) -> None:
        pass

    def wake_gpu(self) -> None:
        pass

    def load(self, trial: bool) -> LoadedModel:
        return LoadedModel("cuda", 64)

    def read(self, batch: int, files: Sequence[PendingFile]) -> list[Content]:
        self._files[batch] = files
        return [Content(digest(file.path.encode()), _METADATA, True) for file in files]

    def decode(self, batch: int, rows: Sequence[int]) -> list[bytes]:
        return [digest(self._files[batch][row].path.encode()) for row in rows]

    def extract(self, batch: int, cells_only: Sequence[bool]) -> list[Features]:
        # Copies, or pickle would send each record once.
        rows = range(len(self._files.pop(batch)))
        return [Features(bytes(bytearray(self._records[row % len(self._records)]))) for row in rows]


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    records = recorded(work)
    yield from _commits(work / "commits", records, 30_000 if quick else 1_000_000)
    yield from _rescan(work / "rescan", records, 4_000 if quick else 100_000)


def _name(number: int) -> str:
    return f"{number // FOLDER // 50}/{number // FOLDER}/IMG_{number:07}.jpg"


def _commits(folder: Path, records: Records, photos: int) -> Iterator[Figure]:
    """Measure the driver's commit rate and memory through Ray, with the actor on the same cores."""
    pending, peaks, process = Spool[PendingFile](), {}, psutil.Process()
    for number in range(photos):
        pending.append(PendingFile(f"/archive/{_name(number)}", 3_000_000, 1, False))

    def watch(done: int) -> None:
        memory, mark = process.memory_info(), 10_000 if done <= 10_000 else photos
        peaks[mark] = max(peaks.get(mark, 0), memory.rss - memory.shared)  # less the mapped store

    with connect(None), Writer.open(folder, Backbones.choose()) as writer:
        from deixis.workers.runtime.actor_pool import ActorPool

        with closing(WorkerSupervisor(ActorPool(ReplayWorker, records), 1, 120, print)) as supervisor:
            while not supervisor.ready():
                supervisor.step()
            began = time.perf_counter()
            PhotoDispatcher(supervisor, CommitBuffer(writer), pending, 60).run(photos, watch)
            rate = writer.store.count() / (time.perf_counter() - began)
    yield Figure(f"driver, commits of {photos:,} replayed photos", rate, "photos/s", ">= 5,000")
    for mark, peak in peaks.items():
        yield Figure(f"driver, peak private memory to {mark:,} photos", peak / 1e6, "MB", "flat")
    yield Figure("LMDB on disk", (folder / STORE_FILE).stat().st_size / photos / 1000, "KB/photo", "")
    shutil.rmtree(folder)


def _rescan(work: Path, records: Records, photos: int) -> Iterator[Figure]:
    root, folder, backbones = work / "photos", work / "index", Backbones.choose()
    for path in (root / _name(number) for number in range(photos)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    files = make_plan([Scan(str(root))], None, False, lambda *_: None).pending
    with Writer.open(folder, backbones, Heads.for_index(folder, backbones).version) as writer:
        writer.commit(
            FileResult(
                path,
                digest(path.encode()),
                records[row % len(records)].tobytes(),
                None,
                size,
                stamp,
                metadata=_METADATA,
            )
            for row, (path, size, stamp, *_) in enumerate(files)
        )
        segments.publish(writer.store)
    yield Figure(
        f"LMDB and FAISS on disk, {photos:,} photos", disk_bytes(folder) / photos / 1000, "KB/photo", "<= 12"
    )

    def walk() -> None:
        for parent, _, names in os.walk(root):
            for name in names:
                os.stat(f"{parent}/{name}")  # noqa: PTH116

    def rescan() -> None:
        if index(root, folder).skipped != photos:
            raise RuntimeError("the rescan found changes")

    def command() -> None:
        arguments = [Path(sys.executable).with_name("deixis"), "index", root, "--index", folder]
        subprocess.run(arguments, check=True, capture_output=True)

    bare, ours, whole = (min(timeit.repeat(job, number=1, repeat=5)) for job in (walk, rescan, command))
    yield Figure(f"bare walk that stats {photos:,} files", bare, "s", "")
    yield Figure("rescan", ours / bare, "x the bare walk", "<= 3")
    yield Figure("rescan, with the start of the command", whole / bare, "x the bare walk", "")
    shutil.rmtree(work)


if __name__ == "__main__":
    main(measure)
