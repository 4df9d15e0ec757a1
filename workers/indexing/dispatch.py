"""Sends photos through the workers, and tells a bad photo from a bad node.

When a worker hangs or dies, every photo that it held is a suspect. Each is then tried alone, on a worker that
has passed a trial picture, and is blamed only if that worker is lost too.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile, SourceError
from deixis.indexer.store.layout import UNREAD_SIDECARS
from deixis.workers.indexing.backlog import Backlog
from deixis.workers.indexing.commit_buffer import CommitBuffer, Lacking
from deixis.workers.indexing.photo_worker import Content, Features, LoadedModel, Problem
from deixis.workers.runtime.supervisor import Call, Task, Worker, WorkerLost, WorkerSupervisor

# How many workers a photo must crash, alone, to be blamed, by stage. A worker may also be killed from
# outside, which is likeliest while it runs the model.
_CRASHES_TO_BLAME = {"read": 2, "decode": 2, "extract": 4}
_LOAD_SECONDS = 3600  # a node may have to download the models
_MIN_BYTES_PER_SECOND = 1e6  # read or decoded, so that big files get more time
_UNLOADED = LoadedModel("cpu", 1)


@dataclass
class _Batch:
    worker: Worker
    number: int
    files: dict[int, PendingFile]  # by row, the files that have no result yet
    alone: bool
    digests: dict[int, bytes] = field(default_factory=dict)  # by row, the contents to compute
    lacking: dict[int, Lacking] = field(default_factory=dict)  # by row, of the photos that are indexed
    pixels: dict[int, bytes] = field(default_factory=dict)  # by row, the hash of each decoded picture
    stage: str = "read"


class Dispatcher:
    """Runs batches of files on the workers. `timeout` is the seconds that a photo may take to decode."""

    def __init__(
        self, supervisor: WorkerSupervisor, buffer: CommitBuffer, files: Iterable[PendingFile], timeout: float
    ) -> None:
        self._supervisor, self._buffer = supervisor, buffer
        self._backlog, self._timeout = Backlog(files), timeout
        self._numbers = itertools.count()
        self._models: WeakKeyDictionary[Worker, LoadedModel] = WeakKeyDictionary()
        self._isolating: WeakSet[Worker] = WeakSet()
        self._copies: dict[bytes, list[PendingFile]] = {}  # other files with a content that is under way
        self._crashes: Counter[tuple[str, str]] = Counter()

    def run(self, total: int, progress: Callable[[int], object]) -> None:
        counts = self._buffer.counts
        try:
            while counts.done < total:
                for worker in self._supervisor.ready():
                    self._assign_batches(worker)
                self._buffer.commit_if_due()
                self._supervisor.step()
                progress(counts.done)
        finally:
            self._buffer.commit()

    def _assign_batches(self, worker: Worker) -> None:
        if not self._supervisor.is_usable(worker.slot) or (worker.tasks and worker in self._isolating):
            return
        self._isolating.discard(worker)
        if self._backlog.suspects and not worker.tasks:
            self._isolating.add(worker)
            self._start(worker, [self._backlog.suspects.popleft()], alone=True)
            return
        size = self._models.get(worker, _UNLOADED).batch
        while len(worker.tasks) < self._max_batches(worker) and (files := self._backlog.take(size)):
            self._start(worker, files, alone=False)

    def _max_batches(self, worker: Worker) -> int:
        """Return how many batches a worker may hold, so that decoding can run ahead of the model."""
        if worker in self._isolating:
            return 1
        return 4 if self._models.get(worker, _UNLOADED).device == "cuda" else 2

    def _start(self, worker: Worker, files: list[PendingFile], alone: bool) -> None:
        batch = _Batch(worker, next(self._numbers), dict(enumerate(files)), alone)
        self._supervisor.start(worker, self._task(batch))

    def _task(self, batch: _Batch) -> Task:
        try:
            problem = yield from self._compute(batch)
            if problem:
                self._supervisor.reject(batch.worker, problem.reason)
        except WorkerLost as loss:
            if self._supervisor.is_usable(batch.worker.slot):
                self._attribute_loss(batch, loss)
        for digest in batch.digests.values():
            self._backlog.returned += self._copies.pop(digest)
        self._backlog.returned += batch.files.values()

    def _compute(self, batch: _Batch) -> Generator[Call, Any, Problem | None]:
        """Read, decode and extract the batch, and record the results. Return the node's problem, if any."""

        def call(stage: str, seconds: float, *arguments: object) -> Call:
            batch.stage = stage
            return Call(stage, arguments, seconds)

        worker, files = batch.worker, batch.files.values()
        # The worker's other batches share its threads, and may all be ahead of this one.
        seconds = (
            self._timeout
            + self._max_batches(worker) * sum(file.size for file in files) / _MIN_BYTES_PER_SECOND
        )
        self._drop_known(batch, (yield call("read", seconds, batch.number, list(files))))
        rows = list(batch.digests)
        # The model is loaded only here, so that a run of renamed photos loads none.
        if rows and worker not in self._models:
            loaded = yield call("load", _LOAD_SECONDS, self._supervisor.losses[worker.slot.node] > 0)
            if isinstance(loaded, Problem):
                return loaded
            self._models[worker] = loaded
            self._buffer.counts.devices.add(loaded.device)
        hashes = yield call("decode", seconds, batch.number, rows)
        for row, outcome in zip(rows, hashes, strict=True):
            if isinstance(outcome, Problem):
                self._settle(batch, row, outcome)
            else:
                batch.pixels[row] = outcome
                self._reuse_known_pixels(batch, row)
        if batch.pixels:
            rows = list(batch.digests)
            cells_only = [row in batch.lacking if row in batch.digests else None for row in batch.pixels]
            outcomes = yield call("extract", 10 * self._timeout, batch.number, cells_only)
            if isinstance(outcomes, Problem):
                return outcomes
            for row, outcome in zip(rows, outcomes, strict=True):
                self._settle(batch, row, outcome)
        return None

    def _drop_known(self, batch: _Batch, found: list[Content | Problem]) -> None:
        """Leave in the batch only the contents that are new or lack a part, and are not under way."""
        known = self._buffer.known([one.digest for one in found if isinstance(one, Content)])
        unread = []
        for row, outcome in enumerate(found):
            if isinstance(outcome, Problem):
                unread.append((batch.files.pop(row), outcome))
                continue
            digest, batch.files[row] = outcome.digest, _with_metadata(batch.files[row], outcome)
            if digest in known and known[digest] is None:
                self._buffer.reuse(batch.files.pop(row), digest)
                self._supervisor.record_success(batch.worker.slot.node)
            elif digest in self._copies:
                self._copies[digest].append(batch.files.pop(row))
            else:
                self._copies[digest], batch.digests[row] = [], digest
                if digest in known:
                    batch.lacking[row] = known[digest]
        # What the driver can read and the worker could not is the node's fault.
        if missed := list(itertools.dropwhile(lambda pair: self._settle_unreadable(pair[0]), unread)):
            (file, problem), advice = missed[0], "Every node must see the photos at the same path"
            self._supervisor.record_failure(
                batch.worker.slot.node, f"cannot read {file.path}: {problem.reason}. {advice}"
            )
            self._backlog.returned += (file for file, _ in missed)

    def _reuse_known_pixels(self, batch: _Batch, row: int) -> None:
        """Settle a decoded file if no model need run: it lacked only its hash, or only its tags are new."""
        record = None if row in batch.lacking else self._buffer.record_of_pixels(batch.pixels[row])
        if record or batch.lacking.get(row) == "pixel hash":
            digest = batch.digests.pop(row)
            self._supervisor.record_success(batch.worker.slot.node)
            self._buffer.reuse(batch.files.pop(row), digest, pixels=batch.pixels[row], record=record)
            for copy in self._copies.pop(digest):
                self._buffer.reuse(copy, digest)

    def _settle_unreadable(self, file: PendingFile) -> bool:
        try:
            locations.read_photo(file.path)
        except SourceError as error:
            if error.missing:
                self._buffer.counts.vanished += 1
            else:
                self._buffer.unreadable(file, error.reason)
            return True
        return False

    def _settle(self, batch: _Batch, row: int, outcome: Features | Problem) -> None:
        file, digest = batch.files.pop(row), batch.digests.pop(row)
        copies = self._copies.pop(digest)
        lacking = batch.lacking.get(row)
        if isinstance(outcome, Features):
            self._supervisor.record_success(batch.worker.slot.node)
            (self._buffer.add_cells if lacking else self._buffer.add)(
                file, digest, batch.pixels[row], outcome
            )
        elif lacking == "pixel hash":  # which only saves work later
            self._buffer.reuse(file, digest)
        elif lacking:
            self._buffer.fail_cells(file, digest, outcome.reason)
        else:
            for failed in (file, *copies):
                self._buffer.fail(failed, outcome.reason)
            return
        for copy in copies:
            self._buffer.reuse(copy, digest)

    def _attribute_loss(self, batch: _Batch, loss: WorkerLost) -> None:
        node, stage = batch.worker.slot.node, batch.stage
        if stage == "load":
            reason = f"loses its workers as they load and try the model: {loss}"
            self._supervisor.record_load_failure(batch.worker, reason)
        elif batch.alone and batch.files:
            file = batch.files[0]
            self._crashes[file.path, stage] += 1
            proved = loss.hung or self._crashes[file.path, stage] >= _CRASHES_TO_BLAME[stage]
            if proved and self._supervisor.pool.is_reachable(node):
                if stage == "read":
                    self._supervisor.record_failure(node, f"cannot read {file.path}: {loss}")
                    self._buffer.unreadable(batch.files.pop(0), f"reading it {_describe_loss(loss)}")
                else:
                    part = "decoding it" if stage == "decode" else "running the model on it"
                    self._settle(batch, 0, Problem(f"{part} {_describe_loss(loss)}"))
        self._backlog.suspects += batch.files.values()
        batch.files.clear()


def _with_metadata(file: PendingFile, content: Content) -> PendingFile:
    sidecars = file.sidecars if content.sidecars_read else file.sidecars._replace(stamp=UNREAD_SIDECARS)
    return file._replace(metadata=content.metadata, sidecars=sidecars)


def _describe_loss(loss: WorkerLost) -> str:
    return "hung, and timed out" if loss.hung else "crashed the worker, or ran it out of memory"
