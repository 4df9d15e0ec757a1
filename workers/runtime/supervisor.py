"""Keeping a worker in every slot, and running tasks on them, through hangs, crashes and nodes that leave.

A task is a generator: it yields a `Call` and is sent the result, or thrown `WorkerLost`. All tasks run in
the driver's one thread, so they share their state without locks.
"""

import time
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from deixis.errors import DeixisError
from deixis.workers.runtime.pool import Handle, Node, Pool, Slot

_ARRIVAL_SECONDS = 90  # after which a slot is taken to be held by another job, and others are tried first
_FAULTS = 5  # in a row, after which a node is given up


class Call(NamedTuple):
    method: str
    arguments: tuple[object, ...]
    seconds: float  # after which the worker is killed as hung


Task = Generator[Call, Any, None]


class WorkerLost(Exception):
    def __init__(self, cause: str, hung: bool = False) -> None:
        super().__init__(cause)
        self.hung = hung


@dataclass(eq=False)
class Worker:
    slot: Slot
    handle: Handle
    arrived: bool = False
    tasks: dict[Task, float] = field(default_factory=dict)  # and when the call of each is overdue


class Crew:
    """At most `most` workers. With none for `wait` seconds, or no usable node, `step` raises."""

    def __init__(self, pool: Pool, most: int, wait: float, notify: Callable[[str], object]) -> None:
        self.pool = pool
        self.dismissed: dict[Node, str] = {}  # and why
        self.losses: Counter[Node] = Counter()
        self.notify = notify
        self._most, self._wait = most, wait
        self._workers: dict[Slot, Worker] = {}
        self._answers: SimpleQueue[tuple[Worker, Task, Future[Any]]] = SimpleQueue()
        self._starts: Counter[Slot] = Counter()
        self._faults: Counter[Node] = Counter()
        self._nodes: set[Node] = set()
        self._now = self._staffed = self._next_round = 0.0
        self._ticked = time.monotonic()

    def ready(self) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.arrived]

    def start(self, worker: Worker, task: Task) -> None:
        self._advance(worker, task, None)

    def step(self) -> None:
        """Wait a moment for answers, and take their tasks on."""
        if self._now >= self._next_round:
            self._next_round = self._now + 0.5
            self._kill_overdue()
            self._hire()
        with suppress(Empty):
            self._take(*self._answers.get(timeout=0.1))
            for _ in range(self._answers.qsize()):
                self._take(*self._answers.get())
        # Time in which the driver itself stood still, as after Ctrl-Z, counts against no worker.
        before, self._ticked = self._ticked, time.monotonic()
        self._now += min(self._ticked - before, 1)

    def fault(self, node: Node, reason: str) -> None:
        """Something went wrong that may be the node's doing. Too many in a row dismiss it."""
        self._faults[node] += 1
        if self._faults[node] >= _FAULTS:
            self.dismiss(node, reason)

    def clear(self, node: Node) -> None:
        """The node has just done good work."""
        del self._faults[node]

    def dismiss(self, node: Node, reason: str) -> None:
        self.dismissed.setdefault(node, reason)
        self._next_round = 0

    def broken(self) -> dict[str, str]:
        """The dismissed nodes, and why. One that has left only seemed to fail, and may be replaced."""
        return {node.name: why for node, why in self.dismissed.items() if self.pool.answers(node)}

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].handle.close()

    def _advance(self, worker: Worker, task: Task, result: object) -> None:
        try:
            call = task.send(result)
        except StopIteration:
            return
        worker.tasks[task] = self._now + call.seconds
        future = worker.handle.call(call.method, *call.arguments)
        future.add_done_callback(lambda done: self._answers.put((worker, task, done)))

    def _take(self, worker: Worker, task: Task, future: Future[Any]) -> None:
        if task not in worker.tasks:
            return
        if error := future.exception():
            self._lose(worker, WorkerLost(str(error).strip().rpartition("\n")[2]))
        else:
            del worker.tasks[task]
            self._advance(worker, task, future.result())

    def _lose(self, worker: Worker, loss: WorkerLost) -> None:
        del self._workers[worker.slot]
        worker.handle.close()
        self.losses[worker.slot.node] += worker.arrived
        while worker.tasks:
            with suppress(StopIteration):
                worker.tasks.popitem()[0].throw(loss)

    def _kill_overdue(self) -> None:
        for worker in list(self._workers.values()):
            if any(deadline < self._now for deadline in worker.tasks.values()):
                self._lose(worker, WorkerLost("it stopped answering", hung=True))

    def _hire(self) -> None:
        slots = self.pool.slots(self.dismissed)
        for worker in list(self._workers.values()):
            if worker.slot.node in self.dismissed:
                self._lose(worker, WorkerLost("its node was dismissed"))
        if not slots and (broken := self.broken()):
            raise DeixisError("; ".join(f"{name} {why}" for name, why in broken.items()))
        self._report({slot.node for slot in slots} | {slot.node for slot in self._workers})
        free = sorted((slot for slot in slots if slot not in self._workers), key=self._starts.__getitem__)
        for slot in free[: self._most - len(self._workers)]:
            self._starts[slot] += 1
            worker = self._workers[slot] = Worker(slot, self.pool.start(slot))
            self.start(worker, self._arrive(worker))
        if self.ready():
            self._staffed = self._now
        elif self._now - self._staffed > self._wait:
            causes = [*(f"{node.name} {why}" for node, why in self.dismissed.items()), self.pool.shortage()]
            raise DeixisError(f"no worker could be started in {self._wait:g} seconds: {'; '.join(causes)}")

    def _report(self, nodes: set[Node]) -> None:
        for node in self._nodes - nodes:
            self.notify(f"{node.name} {self.dismissed.get(node, 'has left')}; its work goes to other nodes")
        if self._now:
            for node in nodes - self._nodes:
                self.notify(f"{node.name} has joined")
        elif not nodes:
            self.notify(f"waiting for a node to join: {self.pool.shortage()}")
        self._nodes = nodes

    def _arrive(self, worker: Worker) -> Task:
        try:
            yield Call("arrive", (), _ARRIVAL_SECONDS)
        except WorkerLost as loss:
            if not loss.hung:
                self.fault(worker.slot.node, f"cannot start a worker: {loss}")
        else:
            worker.arrived = True
