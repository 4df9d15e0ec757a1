"""Keeps the workers busy, and tells a bad file from a bad node. Photos and videos each have a subclass.

When a worker hangs or dies, all the work that it held is suspect. Each piece is then tried alone, on a worker
that has passed a trial picture, and its file is blamed only if that worker is lost too.
"""

import itertools
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from deixis.indexer.sources.listing import PendingFile, SourceError
from deixis.indexer.store.layout import UNREAD_SIDECARS
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.replies import Content, LoadedModel, Problem, VideoHeader
from deixis.workers.runtime.supervisor import Call, Task, Worker, WorkerLost, WorkerSupervisor

type Steps = Generator[Call, Any, Problem | None]
"""The calls of one attempt. It returns the problem of the worker's node, if it meets one."""

MIN_BYTES_PER_SECOND = 1e6  # read or decoded, so that big files get more time

# How many workers a file must crash, alone, to be blamed, by stage. A worker may also be killed from
# outside, which is likeliest while it runs the model.
_CRASHES_TO_BLAME = {"read": 2, "decode": 2, "extract": 4}
_ACTIVITIES = {"read": "reading it", "decode": "decoding it", "extract": "running the model on it"}
_LOAD_SECONDS = 3600  # a node may have to download the models
_GPU_SECONDS = 300  # to import PyTorch, perhaps from a network disk, and run a first kernel
_UNLOADED = LoadedModel("cpu", 1)


@dataclass
class Attempt:
    """One try at a piece of work, on one worker."""

    worker: Worker
    alone: bool  # whether the worker has nothing else to do
    number: int = field(default_factory=itertools.count().__next__)  # under which the worker holds its data
    stage: str = "read"

    def call(self, stage: str, method: str, seconds: float, *arguments: object) -> Call:
        self.stage = stage
        return Call(method, arguments, seconds)


class Dispatcher[W](ABC):
    """Runs pieces of work, of type W, on the workers. `timeout` is the seconds to decode one picture."""

    def __init__(self, supervisor: WorkerSupervisor, buffer: CommitBuffer, timeout: float) -> None:
        self._supervisor, self._buffer, self._timeout = supervisor, buffer, timeout
        self._suspects: deque[W] = deque()  # held by a worker when it was lost
        self._models: WeakKeyDictionary[Worker, LoadedModel] = WeakKeyDictionary()
        self._isolating: WeakSet[Worker] = WeakSet()
        self._crashes: Counter[tuple[object, str]] = Counter()

    def run(self, total: int, progress: Callable[[int], object]) -> None:
        """Work until `total` more files have a result. `progress` is given how many have."""
        counts = self._buffer.counts
        before = counts.done
        try:
            while counts.done - before < total:
                for worker in self._supervisor.ready():
                    self._assign(worker)
                self._buffer.commit_if_due()
                self._supervisor.step()
                progress(counts.done - before)
        finally:
            self._buffer.commit()

    @abstractmethod
    def _take(self, worker: Worker) -> W | None:
        """Return the next work for a worker, or None if none is waiting."""

    @abstractmethod
    def _task(self, attempt: Attempt, work: W) -> Task:
        """Do the work. What is left of it must be handed back, or added to the suspects."""

    def _assign(self, worker: Worker) -> None:
        if not self._supervisor.is_usable(worker.slot) or (worker.tasks and worker in self._isolating):
            return
        self._isolating.discard(worker)
        if self._suspects and not worker.tasks:
            self._isolating.add(worker)
            self._supervisor.start(worker, self._task(Attempt(worker, alone=True), self._suspects.popleft()))
            return
        while len(worker.tasks) < self._max_tasks(worker) and (work := self._take(worker)):
            self._supervisor.start(worker, self._task(Attempt(worker, alone=False), work))

    def _max_tasks(self, worker: Worker) -> int:
        """Return how many tasks a worker may hold, so that decoding can run ahead of the model."""
        if worker in self._isolating:
            return 1
        return 4 if self._model_of(worker).device == "cuda" else 2

    def _model_of(self, worker: Worker) -> LoadedModel:
        return self._models.get(worker, _UNLOADED)

    def _load_model(self, attempt: Attempt) -> Steps:
        worker = attempt.worker
        if worker not in self._models:
            if worker.slot.gpu:
                yield attempt.call("load", "wake_gpu", _GPU_SECONDS)
            trial = self._supervisor.losses[worker.slot.node] > 0
            loaded = yield attempt.call("load", "load", _LOAD_SECONDS, trial)
            if isinstance(loaded, Problem):
                return loaded
            self._models[worker] = loaded
            self._buffer.counts.devices.add(loaded.device)
        return None

    def _run_steps(self, attempt: Attempt, steps: Steps) -> Generator[Call, Any, WorkerLost | Problem | None]:
        """Run the steps, and return what cut them short: a node's problem, or a loss that makes suspects."""
        worker = attempt.worker
        try:
            if problem := (yield from steps):
                self._supervisor.reject(worker, problem.reason)
        except WorkerLost as loss:
            if not self._supervisor.is_usable(worker.slot):
                return Problem(str(loss))
            if attempt.stage == "load" and loss.hung and worker.slot.gpu:  # it would only hang again
                self._supervisor.reject(worker, "hangs as it loads and tries the model")
            elif attempt.stage == "load":
                reason = f"loses its workers as they load and try the model: {loss}"
                self._supervisor.record_load_failure(worker, reason)
            return loss
        return problem

    def _blame(self, attempt: Attempt, loss: WorkerLost, path: str, part: object = None) -> str | None:
        """Count a loss against a part of a file. If that shows the file to be at fault, return why."""
        node, stage = attempt.worker.slot.node, attempt.stage
        if not attempt.alone or stage == "load":
            return None
        self._crashes[(path, part), stage] += 1
        is_proved = loss.hung or self._crashes[(path, part), stage] >= _CRASHES_TO_BLAME[stage]
        if not (is_proved and self._supervisor.pool.is_reachable(node)):
            return None
        if stage == "read":
            self._supervisor.record_failure(node, f"cannot read {path}: {loss}")
        effect = "hung, and timed out" if loss.hung else "crashed the worker, or ran it out of memory"
        return f"{_ACTIVITIES[stage]} {effect}"

    def _settle_unreadable(self, file: PendingFile, read: Callable[[str], object]) -> bool:
        """Try here a file that a worker could not read. If this fails too, record that and return True."""
        try:
            read(file.path)
        except SourceError as error:
            if error.missing:
                self._buffer.counts.vanished += 1
            else:
                self._buffer.unreadable(file, error.reason)
            return True
        return False

    def _blame_node(self, worker: Worker, file: PendingFile, problem: Problem) -> None:
        """Count against a node that it could not read a file which the driver can."""
        advice = "Every node must see the photos at the same path"
        self._supervisor.record_failure(
            worker.slot.node, f"cannot read {file.path}: {problem.reason}. {advice}"
        )


def with_metadata(file: PendingFile, content: Content | VideoHeader) -> PendingFile:
    sidecars = file.sidecars if content.sidecars_read else file.sidecars._replace(stamp=UNREAD_SIDECARS)
    return file._replace(metadata=content.metadata, sidecars=sidecars)
