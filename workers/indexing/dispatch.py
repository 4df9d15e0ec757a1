"""Taking photos through the workers, and telling a bad photo from a bad node.

A worker that hangs or dies makes suspects of all the photos it held. Each is then tried alone, on a worker
that has proved itself on a trial picture, and is blamed only if it brings that down too.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import Pending, SourceError
from deixis.workers.indexing.backlog import Backlog
from deixis.workers.indexing.commit_buffer import Ledger
from deixis.workers.indexing.photo_worker import Features, Loaded, Problem
from deixis.workers.runtime.supervisor import Call, Crew, Task, Worker, WorkerLost

# Workers that a photo must crash, alone, to be blamed. Anyone may kill one, and most likely in the model.
_CRASHES = {"read": 2, "decode": 2, "extract": 4}
_LOAD_SECONDS = 3600  # a node may have to download the models
_SLOWEST = 1e6  # bytes read or decoded a second: big files get more time
_UNLOADED = Loaded("cpu", 1)


@dataclass
class _Batch:
    worker: Worker
    number: int
    files: dict[int, Pending]  # by row: those that are not settled yet
    alone: bool
    digests: dict[int, bytes] = field(default_factory=dict)  # by row: the contents that it is to compute
    cells_only: set[int] = field(default_factory=set)  # the rows of those that the index has but for cells
    stage: str = "read"


class Dispatch:
    """`timeout` is the time in seconds that one photo may take to decode."""

    def __init__(self, crew: Crew, ledger: Ledger, files: Iterable[Pending], timeout: float) -> None:
        self._crew, self._ledger, self._backlog, self._timeout = crew, ledger, Backlog(files), timeout
        self._numbers = itertools.count()
        self._models: WeakKeyDictionary[Worker, Loaded] = WeakKeyDictionary()
        self._isolating: WeakSet[Worker] = WeakSet()
        self._copies: dict[bytes, list[Pending]] = {}  # by each content under way, other files that hold it
        self._crashes: Counter[tuple[str, str]] = Counter()

    def run(self, total: int, progress: Callable[[int], object]) -> None:
        tally = self._ledger.tally
        try:
            while tally.done < total:
                for worker in self._crew.ready():
                    self._feed(worker)
                self._ledger.commit_if_due()
                self._crew.step()
                progress(tally.done)
        finally:
            self._ledger.commit()

    def _feed(self, worker: Worker) -> None:
        if worker.slot.node in self._crew.dismissed or (worker.tasks and worker in self._isolating):
            return
        self._isolating.discard(worker)
        if self._backlog.suspects and not worker.tasks:
            self._isolating.add(worker)
            self._start(worker, [self._backlog.suspects.popleft()], alone=True)
            return
        size = self._models.get(worker, _UNLOADED).batch
        while len(worker.tasks) < self._depth(worker) and (files := self._backlog.take(size)):
            self._start(worker, files, alone=False)

    def _depth(self, worker: Worker) -> int:
        """The batches that a worker holds: some are read and decoded while the model works on another."""
        if worker in self._isolating:
            return 1
        return 4 if self._models.get(worker, _UNLOADED).device == "cuda" else 2

    def _start(self, worker: Worker, files: list[Pending], alone: bool) -> None:
        self._crew.start(
            worker, self._task(_Batch(worker, next(self._numbers), dict(enumerate(files)), alone))
        )

    def _task(self, batch: _Batch) -> Task:
        try:
            problem = yield from self._compute(batch)
            if problem:
                self._crew.dismiss(batch.worker.slot.node, problem.reason)
        except WorkerLost as loss:
            if batch.worker.slot.node not in self._crew.dismissed:
                self._judge(batch, loss)
        for digest in batch.digests.values():
            self._backlog.returned += self._copies.pop(digest)
        self._backlog.returned += batch.files.values()

    def _compute(self, batch: _Batch) -> Generator[Call, Any, Problem | None]:
        """Settle the batch's files. A problem that is returned is the node's."""

        def call(stage: str, seconds: float, *arguments: object) -> Call:
            batch.stage = stage
            return Call(stage, arguments, seconds)

        worker, files = batch.worker, batch.files.values()
        # The worker's other batches share its threads, and may all be ahead of this one.
        seconds = self._timeout + self._depth(worker) * sum(file.size for file in files) / _SLOWEST
        self._sort(batch, (yield call("read", seconds, batch.number, [file.path for file in files])))
        rows = list(batch.digests)
        # Only now, so that a run of renamed photos loads no model.
        if rows and worker not in self._models:
            loaded = yield call("load", _LOAD_SECONDS, self._crew.losses[worker.slot.node] > 0)
            if isinstance(loaded, Problem):
                return loaded
            if worker.slot.gpu and loaded.device == "cpu" and worker not in self._models:
                self._crew.notify(
                    f"{worker.slot.node.name} has a GPU that PyTorch cannot use: using its cores"
                )
            self._models[worker] = loaded
            self._ledger.tally.devices.add(loaded.device)
        problems = yield call("decode", seconds, batch.number, rows)
        for row, problem in zip(rows, problems, strict=True):
            if problem:
                self._settle(batch, row, problem)
        if rows := list(batch.digests):
            cells_only = [row in batch.cells_only for row in rows]
            outcomes = yield call("extract", 10 * self._timeout, batch.number, cells_only)
            if isinstance(outcomes, Problem):
                return outcomes
            for row, outcome in zip(rows, outcomes, strict=True):
                self._settle(batch, row, outcome)
        return None

    def _sort(self, batch: _Batch, found: list[bytes | Problem]) -> None:
        """Leave in the batch only the contents that are new or lack cells, and are not under way."""
        has_cells = self._ledger.known([digest for digest in found if isinstance(digest, bytes)])
        unread = []
        for row, outcome in enumerate(found):
            if isinstance(outcome, Problem):
                unread.append((batch.files.pop(row), outcome))
            elif has_cells.get(outcome):
                self._ledger.reuse(batch.files.pop(row), outcome)
                self._crew.clear(batch.worker.slot.node)
            elif outcome in self._copies:
                self._copies[outcome].append(batch.files.pop(row))
            else:
                self._copies[outcome], batch.digests[row] = [], outcome
                if outcome in has_cells:
                    batch.cells_only.add(row)
        # What the driver can read and the worker could not is the node's fault.
        if missed := list(itertools.dropwhile(lambda pair: self._settle_unreadable(pair[0]), unread)):
            (file, problem), advice = missed[0], "Every node must see the photos at the same path"
            self._crew.fault(batch.worker.slot.node, f"cannot read {file.path}: {problem.reason}. {advice}")
            self._backlog.returned += (file for file, _ in missed)

    def _settle_unreadable(self, file: Pending) -> bool:
        try:
            locations.read_photo(file.path)
        except SourceError as error:
            if error.missing:
                self._ledger.tally.vanished += 1
            else:
                self._ledger.unreadable(file, error.reason)
            return True
        return False

    def _settle(self, batch: _Batch, row: int, outcome: Features | Problem) -> None:
        file, digest = batch.files.pop(row), batch.digests.pop(row)
        copies = self._copies.pop(digest)
        cells_only = row in batch.cells_only
        if isinstance(outcome, Features):
            self._crew.clear(batch.worker.slot.node)
            (self._ledger.add_cells if cells_only else self._ledger.add)(file, digest, outcome)
        elif cells_only:
            self._ledger.fail_cells(file, digest, outcome.reason)
        else:
            for failed in (file, *copies):
                self._ledger.fail(failed, outcome.reason)
            return
        for copy in copies:
            self._ledger.reuse(copy, digest)

    def _judge(self, batch: _Batch, loss: WorkerLost) -> None:
        node, stage = batch.worker.slot.node, batch.stage
        if stage == "load":
            self._crew.fault(node, f"loses its workers as they load and try the model: {loss}")
        elif batch.alone and batch.files:
            file = batch.files[0]
            self._crashes[file.path, stage] += 1
            proved = loss.hung or self._crashes[file.path, stage] >= _CRASHES[stage]
            if proved and self._crew.pool.answers(node):
                if stage == "read":
                    self._crew.fault(node, f"cannot read {file.path}: {loss}")
                    self._ledger.unreadable(batch.files.pop(0), f"reading it {_harm(loss)}")
                else:
                    part = "decoding it" if stage == "decode" else "running the model on it"
                    self._settle(batch, 0, Problem(f"{part} {_harm(loss)}"))
        self._backlog.suspects += batch.files.values()
        batch.files.clear()


def _harm(loss: WorkerLost) -> str:
    return "hung, and timed out" if loss.hung else "crashed the worker, or ran it out of memory"
