"""Videos: whether a film's shots are found as its photos are, and the speed and memory of indexing 1080p."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from deixis.indexer.store.reader import Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.exports.cache import prepare
from deixis.query.engine import Engine
from deixis.training.data.judgements import read_judged
from deixis.workers.indexing.job import index

from .archives import DATA, indexed
from .films import make_film, repeat_film, shot_at
from .report import Figure, main

_CORES = 2
_SAMPLING_SECONDS = 2
# The long film repeats a short one. The models must run on every moment, and not reuse a repeated frame's.
_INDEX_WITHOUT_REUSE = """
import sys
from deixis.workers.indexing import commit_buffer, job
commit_buffer.CommitBuffer.record_of_pixels = lambda self, pixels: None
job.index(sys.argv[1], sys.argv[2], workers=int(sys.argv[3]))
"""


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    prepare(Backbones())
    photos = sorted((DATA / "coco-test" / "photos").iterdir())
    yield from _quality(work, photos[:10] if quick else photos, quick)
    yield from _speed(work, photos[:3] if quick else photos[:60], 40 if quick else 3600)


def _quality(work: Path, photos: list[Path], quick: bool) -> Iterator[Figure]:
    """Yield the figures of a film of the photos. A moment in a transition counts for neither of its shots."""
    shots = make_film(photos, work / "coco.mp4", size=(864, 480), rate=12)
    index(work / "coco.mp4", work / "film")
    if quick:
        index(photos, work / "stills")
    film, stills = Store.open(work / "film"), work / "stills" if quick else indexed(work, "coco-test").folder
    times = [moment.time or 0 for moment in film.photos(np.flatnonzero(film.live()))]
    covered = {shot_at(shots, time) for time in times} - {None}
    name = f"a film of {len(shots):,} photos"
    yield Figure(f"{name}: shots that get a moment", 100 * len(covered) / len(shots), "%", ">= 95")
    yield Figure(f"{name}: moments a shot", len(times) / len(shots))

    names = {photo.name for photo in photos}
    captions = [
        each for each in read_judged(DATA / "coco-test" / "captions.jsonl") if names & {*each.relevant}
    ]

    def recall(folder: Path) -> float:
        right = 0
        with Engine(folder) as engine:
            for caption, [hit] in zip(
                captions, engine.search_many([c.query for c in captions], 1, 0), strict=True
            ):
                shot = None if hit.time is None else shot_at(shots, hit.time)
                right += (shot.photo if shot else Path(hit.path)).name in caption.relevant
        return 100 * right / len(captions)

    of_photos = recall(stills)
    yield Figure("a caption finds its photo first", of_photos, "%")
    yield Figure(
        "a caption finds a moment of its shot first", recall(film.folder), "%", f">= {of_photos - 5:.1f}"
    )


def _speed(work: Path, photos: list[Path], seconds: float) -> Iterator[Figure]:
    """Yield the pace of a whole run, with its start, and the private memory of all its processes."""
    path, folder = work / "long.mp4", work / "long"
    shots = make_film(photos, work / "short.mp4", noise=3)
    length = repeat_film(work / "short.mp4", shots, path, seconds)[-1].end
    began, memory = time.perf_counter(), list[int]()
    with psutil.Popen([sys.executable, "-c", _INDEX_WITHOUT_REUSE, path, folder, str(_CORES)]) as run:
        while run.poll() is None:
            memory.append(_private_bytes(run))
            with suppress(psutil.TimeoutExpired):
                run.wait(_SAMPLING_SECONDS)
    spent, store = time.perf_counter() - began, Store.open(folder)
    if store.media_counts().videos != 1:
        raise RuntimeError(f"the film was not indexed: {store.failures()}")
    name = f"{length / 60:.1f} minutes of 1080p at {8e-6 * path.stat().st_size / length:.0f} Mbit/s"
    yield Figure(f"{name}, on {_CORES} cores", length / spent, "x as fast as it plays", ">= 5")
    yield Figure(f"{name}: moments a minute", 60 * len(store.numbers()) / length)
    first, *_, last = (part.max() / 1e6 for part in np.array_split(memory, 4))
    yield Figure("peak private memory, in the first quarter of the run", first, "MB")
    yield Figure("the same, in the last quarter", last, "MB", "flat")


def _private_bytes(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += each.memory_full_info().uss
    return total


if __name__ == "__main__":
    main(measure)
