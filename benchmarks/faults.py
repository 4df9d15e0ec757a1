"""Kills a hundred indexing runs at seeded random moments, and checks that the next run finishes each.

Half of the runs create an index. The others update one, and take it to the size at which FAISS files are
built. Ray takes seconds to start, so most runs are of the size that a plain worker process handles;
dispatch, commits and publishing are the same for both.
"""

import os
import pickle
import random
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np
import psutil

from deixis.indexer.ann import segments
from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer, exists
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.query.engine import Engine
from deixis.workers.indexing.compute import MAX_FILES_WITHOUT_RAY
from deixis.workers.indexing.job import index

from .replay import Replay, recorded, write_photos
from .report import Figure, main

KILL, CTRL_C, WORKER = "kill -9 of the driver", "Ctrl-C", "kill -9 of a worker"
KILLS = {
    (KILL, "a plain worker"): 54,
    (CTRL_C, "a plain worker"): 14,
    (WORKER, "a plain worker"): 14,
    (KILL, "Ray"): 8,
    (CTRL_C, "Ray"): 4,
    (WORKER, "Ray"): 6,
}
HARMS = (
    "processes left",
    "a damaged store",
    "committed photos lost or wrong",
    "committed photos that a search missed",
    "other final results",
)
DRIVER = """
import pickle, signal, sys
import deixis.workers.indexing.compute, deixis.workers.indexing.job
from deixis.cli.commands.index import run
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
model = pickle.load(sys.stdin.buffer)
print(flush=True)
run([sys.argv[1]], sys.argv[2], model=model)
"""


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    records, chance, harms = recorded(work), random.Random(0), Counter[str]()
    sizes = {"a plain worker": MAX_FILES_WITHOUT_RAY - 4, "Ray": MAX_FILES_WITHOUT_RAY + 8}
    trials = {
        mode: [
            Trial(work / f"faults-{size}-{update}", size, Replay(records), update) for update in (True, False)
        ]
        for mode, size in sizes.items()
    }
    for (kill, mode), count in KILLS.items():
        sound = 0
        for number in range(count := 1 if quick else count):
            while (found := trials[mode][number % 2].run(kill, chance.random())) is None:
                pass
            harms.update(found)
            sound += not found
        yield Figure(f"{kill}, on {mode}: runs that recovered", sound, "", f"{count} of {count}")
    for harm in HARMS:
        yield Figure(f"kills with {harm}", harms[harm], "", "0")


class Trial:
    """Photos to index, an earlier index of them if it is an update, and the result of an undisturbed run."""

    def __init__(self, work: Path, photos: int, model: Replay, update: bool) -> None:
        self.root, self.before, self.folder = work / "photos", work / "before", work / "index"
        self.model, self.slow_model = model, Replay(model.records, delay=0.05)  # so that it commits in parts
        if update:
            write_photos(self.root, range(photos, photos + 4))
            index(self.root, self.before, model=model)
            others = np.arange(segments.SMALLEST - 8)
            with Writer.open(self.before) as writer:
                writer.commit(
                    FileResult(f"/other/{n}.jpg", digest(b"/other/%d.jpg" % n), record.tobytes())
                    for n, record in enumerate(model.records[others % len(model.records)])
                )
            (self.root / f"{photos}.png").unlink()
            (self.root / f"{photos + 1}.png").rename(self.root / "renamed.png")
        write_photos(self.root, range(photos))
        with self._start() as driver:
            began = time.monotonic()
            driver.wait()
        self.seconds, self.wanted = time.monotonic() - began, _contents(self.folder)
        self.answers, self.published = _answers(self.folder), _published(self.folder)
        if driver.returncode or bool(self.published) != update:
            raise RuntimeError("the undisturbed run failed")

    def run(self, kill: str, moment: float) -> list[str] | None:
        """Kill a run and return the `HARMS` that it did, or None if by then there was nothing to kill."""
        with self._start() as driver:
            time.sleep(moment * self.seconds)
            victims = self._workers(driver) if kill == WORKER else [driver]
            committed = _contents(self.folder).items() & self.wanted.items()
            if not victims or driver.poll() is not None:
                return None
            with suppress(psutil.NoSuchProcess):
                if kill == CTRL_C:
                    os.killpg(driver.pid, signal.SIGINT)
                else:
                    victims[0].kill()
        if kill != WORKER and driver.returncode == 0:
            return None
        leftovers, kept = self._leftovers(), _contents(self.folder)
        damaged = exists(self.folder) and audit(Store.open(self.folder)) != Audit([], [])
        lost = not committed <= kept.items() <= self.wanted.items() | _contents(self.before).items()
        unfound = _answers(self.folder).keys() != kept.keys()
        if kill != WORKER:  # a run must survive the loss of a worker without being started again
            index(self.root, self.folder, model=self.model)
        store = Store.open(self.folder)
        final = _contents(self.folder), _answers(self.folder), _published(self.folder)
        other = (
            final != (self.wanted, self.answers, self.published) or store.failures() or segments.verify(store)
        )
        return list(compress(HARMS, (leftovers, damaged, lost, unfound, other)))

    def _start(self) -> psutil.Popen:
        """Start a run and wait for its imports. A mark in its environment lets orphans be found."""
        shutil.rmtree(self.folder, ignore_errors=True)
        if exists(self.before):
            shutil.copytree(self.before, self.folder)
        self.mark = secrets.token_hex()
        driver = psutil.Popen(
            [sys.executable, "-c", DRIVER, self.root, self.folder],
            env=os.environ | {"FAULT_RUN": self.mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        driver.stdin.write(pickle.dumps(self.slow_model))
        driver.stdin.close()
        driver.stdout.readline()
        return driver

    def _workers(self, driver: psutil.Popen) -> list[psutil.Process]:
        """Wait for the driver's worker processes and return them, or none if the driver ends first."""
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = {process: " ".join(process.cmdline()) for process in driver.children(recursive=True)}
                if found := [
                    one for one, line in family.items() if "ray::Photo" in line or "child_pool" in line
                ]:
                    return found
            time.sleep(0.05)
        return []

    def _leftovers(self) -> bool:
        for _ in range(200):
            marks = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
            if all(mark.get("FAULT_RUN") != self.mark for mark in marks):
                return False
            time.sleep(0.1)
        return True


def _contents(folder: Path) -> dict[str, bytes]:
    if not exists(folder):
        return {}
    store = Store.open(folder)
    numbers = np.flatnonzero(store.live())
    records = store.records(numbers)
    return {
        path: records[row].tobytes()
        for row, photo in enumerate(store.photos(numbers))
        for path in photo.paths
    }


def _answers(folder: Path) -> dict[str, float]:
    """Return the score of every file that a search finds."""
    hits = Engine(folder).search("a spoon right of a cup", 1000, min_score=0) if exists(folder) else []
    return {path: round(hit.score, 3) for hit in hits for path in (hit.path, *hit.copies)}


def _published(folder: Path) -> int:
    return sum(segment.photos for segment in Manifest.read(Store.open(folder)).segments)


if __name__ == "__main__":
    main(measure)
