"""Times whole commands on 100,000 and a million synthetic photos, to show how each grows with the index."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deixis.indexer.ann import segments
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.sources import locations
from deixis.indexer.store.edit import Edit, FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.overview import disk_bytes
from deixis.query.engine import Engine

from .archives import cache, evict, real, sizes, synthetic
from .filters import tag
from .queries import recurring
from .report import Figure, main
from .search import in_new_process, uncached

_QUERY = "a dog to the left of a bicycle"


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    source = real(work)
    script = Path(__file__).with_name("whole.py")
    stock = _seconds([sys.executable, script, source.backbones.scene.folder(), _QUERY], 3)
    yield Figure("script that loads the stock text tower and encodes a query", stock, "s")
    yield Figure("deixis --help", command_seconds(None, "--help"), "s", "instant")
    cold = command_seconds(source, "search", _QUERY)
    yield Figure(f"cold search, {source.count():,} real photos", cold / stock, "x that script", "<= 0.25")
    for photos in sizes(quick):
        store, name = synthetic(work, photos), f"{photos:,} synthetic photos"
        yield from tag(store)
        cache(store)
        yield Figure(
            f"cold search, {name}",
            command_seconds(store, "search", _QUERY) / stock,
            "x that script",
            "<= 0.25",
        )
        yield Figure(
            f"LMDB and FAISS on disk, {name}", disk_bytes(store.folder) / photos / 1000, "KB/photo", "<= 16"
        )
        yield from _upkeep(store, source, work, name)
    yield from _batch(store, work, 200 if quick else 800)


def _upkeep(store: Store, source: Store, work: Path, name: str) -> Iterator[Figure]:
    """Time adding a hundred real photos and using them, remove them, and time the whole-index commands."""
    numbers, before = source.numbers()[:100], Manifest.read(store).segments
    photos, start = source.photos(numbers), store.end()
    files = [Path(photo.path) for photo in photos]
    sentences, out = work / "sentences.txt", work / "export.parquet"
    sentences.write_text("\n".join(recurring(5)))
    with Writer.open(store.folder) as writer:
        began = time.perf_counter()
        writer.commit(map(_entry, files, source.records(numbers)))
        segments.publish(store)
        yield Figure(f"adding 100 photos' features to {name}", time.perf_counter() - began, "s")
    try:
        yield Figure("- segments built again", len(set(before) - set(Manifest.read(store).segments)), "", "0")
        yield Figure("- deixis ground", command_seconds(store, "ground", files[0], _QUERY), "s")
        yield Figure("- deixis describe", command_seconds(store, "describe", files[0], sentences), "s")
        yield Figure("- deixis status", command_seconds(store, "status"), "s")
    finally:
        with Writer.open(store.folder) as writer:
            writer.edit(range(start, store.end()), Edit.drop)
            segments.publish(store)
    for label, command in {
        "check": ["check"],
        "export --no-vectors": ["export", "--out", out, "--no-vectors"],
        "search --all": ["search", _QUERY, "--all", "--format", "paths"],
    }.items():
        evict(store)
        yield Figure(f"- deixis {label}, from the disk", command_seconds(store, *command, runs=1), "s")
    seconds = command_seconds(store, "export", "--out", out, "--folder", "/synthetic/0/0", runs=1)
    yield Figure("- deixis export of one folder of 2,000, with vectors", seconds, "s")
    out.unlink()


def _entry(file: Path, record: np.void) -> FileResult:
    return FileResult(
        str(file), digest(file.read_bytes()), record.tobytes(), None, *locations.stat(str(file))
    )


def _batch(store: Store, work: Path, length: int) -> Iterator[Figure]:
    texts = recurring(length)
    (work / "list.txt").write_text("\n".join(texts))
    single = 1 / np.mean(in_new_process(_singles, store.folder, texts[:30]))
    rate = length / command_seconds(store, "batch", work / "list.txt", "--out", work / "hits.jsonl", runs=1)
    yield Figure(
        f"single warm searches with no cached phrases, {store.count():,} synthetic photos",
        single,
        "queries/s",
    )
    yield Figure(
        f"deixis batch of {length:,} different queries over 20 nouns, start included", rate, "queries/s"
    )
    yield Figure("- against single searches", rate / single, "x", ">= 4")


def _singles(folder: Path, texts: list[str]) -> list[float]:
    engine = Engine(folder)
    uncached(engine, texts)
    return uncached(engine, texts)["all"]


def command_seconds(store: Store | None, *arguments: object, runs: int = 3) -> float:
    index = ["--index", store.folder] if store else []
    return _seconds([Path(sys.executable).with_name("deixis"), *arguments, *index], runs)


def _seconds(command: list[object], runs: int) -> float:
    """Return the least time of several runs, which is one with the files in the system's cache."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        times.append(time.perf_counter() - began)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr}")
    return min(times)


if __name__ == "__main__":
    main(measure)
