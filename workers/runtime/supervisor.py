"""Keeps a worker in every slot and runs tasks on them, through hangs, crashes and nodes that leave.

A task is a generator: it yields a `Call`, and is sent the result or thrown `WorkerLost`. All tasks run in the
driver's one thread, so they share their state without locks.

A GPU that fails is given up for the rest of the run. When a node has no other, its cores take over.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from deixis.errors import DeixisError
from deixis.workers.runtime.pool import Node, Pool, Slot, WorkerHandle

_START_SECONDS = 90  # after this, the slot is assumed to be held by another job, and others go first
_MAX_FAILURES = 5  # a node is dismissed, or a GPU given up, after this many in a row


class Call(NamedTuple):
    method: str
    arguments: tuple[object, ...]
    seconds: float  # if the call takes longer, the worker is killed as hung


Task = Generator[Call, Any, None]


class WorkerLost(Exception):
    def __init__(self, cause: str, hung: bool = False) -> None:
        super().__init__(cause)
        self.hung = hung  # whether it was this task's own call that took too long


@dataclass(eq=False)
class Worker:
    slot: Slot
    handle: WorkerHandle
    started: bool = False
    tasks: dict[Task, float] = field(default_factory=dict)  # the deadline of each task's current call


class WorkerSupervisor:
    """Starts up to `max_workers` workers, replaces those that are lost, and runs tasks on them."""

    def __init__(
        self, pool: Pool, max_workers: int | Callable[[], int], wait: float, notify: Callable[[str], object]
    ) -> None:
        self.pool = pool
        self.dismissed: dict[Node, str] = {}  # nodes that get no more work, each with the reason
        self.losses: Counter[Node] = Counter()
        self.notify = notify
        self._max_workers = max_workers if callable(max_workers) else lambda: max_workers
        self._wait = wait
        self._workers: dict[Slot, Worker] = {}
        self._replies: SimpleQueue[tuple[Worker, Task, Future[Any]]] = SimpleQueue()
        self._starts: Counter[Slot] = Counter()  # since a worker last answered there
        self._failures: Counter[Node] = Counter()
        self._gpu_failures: Counter[Slot] = Counter()
        self._failed_gpus: dict[Slot, str] = {}  # each with the reason
        self._gpu_holders: list[Worker] = []  # idle, so that Ray gives their failed GPUs to no other worker
        self._nodes: set[Node] = set()
        self._now = self._last_ready = self._next_check = 0.0
        self._last_step = time.monotonic()

    def ready(self) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.started]

    def start(self, worker: Worker, task: Task) -> None:
        self._advance(worker, task, None)

    def step(self) -> None:
        """Wait briefly for replies, and resume the tasks that they belong to.

        Raise DeixisError if no usable node is left, or if there has been no worker for `wait` seconds.
        """
        if self._now >= self._next_check:
            self._next_check = self._now + 0.5
            self._kill_overdue()
            self._fill_slots()
        with suppress(Empty):
            self._handle_reply(*self._replies.get(timeout=0.1))
            for _ in range(self._replies.qsize()):
                self._handle_reply(*self._replies.get())
        # Time in which the driver itself stood still, as after Ctrl-Z, counts against no worker.
        before, self._last_step = self._last_step, time.monotonic()
        self._now += min(self._last_step - before, 1)

    def record_failure(self, node: Node, reason: str) -> None:
        """Count a failure that may be the node's fault. Too many in a row dismiss the node."""
        self._failures[node] += 1
        if self._failures[node] >= _MAX_FAILURES:
            self.dismiss(node, reason)

    def record_success(self, node: Node) -> None:
        """Reset the node's count of failures in a row."""
        del self._failures[node]

    def record_load_failure(self, worker: Worker, reason: str) -> None:
        """Count the loss of a worker that was loading its model, against its GPU or else against its node."""
        if not worker.slot.gpu:
            self.record_failure(worker.slot.node, reason)
            return
        self._gpu_failures[worker.slot] += 1
        if self._gpu_failures[worker.slot] >= _MAX_FAILURES:
            self.reject(worker, reason)

    def reject(self, worker: Worker, reason: str) -> None:
        """Give up the GPU of a worker that cannot work, or its node if it ran on the cores."""
        slot = worker.slot
        if not slot.gpu:
            self.dismiss(slot.node, reason)
            return
        if slot in self._failed_gpus:
            return
        is_first = all(failed.node != slot.node for failed in self._failed_gpus)
        self._failed_gpus[slot], self._next_check = reason, 0
        self.pool.give_up_gpu(slot)
        left = [other for other in self.pool.slots(()) if other.node == slot.node]
        if not left:
            self.dismiss(slot.node, reason)
        elif is_first:
            successors = "other GPUs take over, or else its cores" if left[0].gpu else "cores take over"
            self.notify(f"on a GPU, {slot.node.name} {reason.rstrip('.')}; its {successors}")

    def is_usable(self, slot: Slot) -> bool:
        return slot.node not in self.dismissed and slot not in self._failed_gpus

    def dismiss(self, node: Node, reason: str) -> None:
        self.dismissed.setdefault(node, reason)
        self._next_check = 0

    def failed_nodes(self) -> dict[str, str]:
        """Return why each dismissed node failed, omitting those that only seemed to because they left."""
        return {node.name: why for node, why in self.dismissed.items() if self.pool.is_reachable(node)}

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].handle.close()
        self._release_gpus(keep=set())

    def _advance(self, worker: Worker, task: Task, result: object) -> None:
        try:
            call = task.send(result)
        except StopIteration:
            return
        worker.tasks[task] = self._now + call.seconds
        future = worker.handle.call(call.method, *call.arguments)
        future.add_done_callback(lambda done: self._replies.put((worker, task, done)))

    def _handle_reply(self, worker: Worker, task: Task, future: Future[Any]) -> None:
        if task not in worker.tasks:
            return
        if error := future.exception():
            self._drop_worker(worker, str(error).strip().rpartition("\n")[2])
        else:
            del worker.tasks[task]
            self._advance(worker, task, future.result())

    def _drop_worker(self, worker: Worker, cause: str, overdue: Collection[Task] = ()) -> None:
        del self._workers[worker.slot]
        if worker.slot in self._failed_gpus:
            self._gpu_holders.append(worker)
        else:
            worker.handle.close()
        self.losses[worker.slot.node] += worker.started
        while worker.tasks:
            task, _ = worker.tasks.popitem()
            with suppress(StopIteration):
                task.throw(WorkerLost(cause, hung=task in overdue))

    def _kill_overdue(self) -> None:
        for worker in list(self._workers.values()):
            if overdue := [task for task, deadline in worker.tasks.items() if deadline < self._now]:
                self._drop_worker(worker, "it stopped answering", overdue)

    def _fill_slots(self) -> None:
        slots = self.pool.slots(self.dismissed)
        for worker in list(self._workers.values()):
            if not self.is_usable(worker.slot):
                self._drop_worker(worker, "its node or its GPU was given up")
        self._release_gpus(keep={slot.node for slot in slots if slot.gpu})
        if not slots and (failed_nodes := self.failed_nodes()):
            raise DeixisError("; ".join(f"{name} {why}" for name, why in failed_nodes.items()))
        self._report_node_changes({slot.node for slot in slots} | {slot.node for slot in self._workers})
        free = [slot for slot in slots if slot not in self._workers]
        free.sort(key=lambda slot: (self._starts[slot], not slot.gpu))
        for slot in free[: self._max_workers() - len(self._workers)]:
            self._starts[slot] += 1
            worker = self._workers[slot] = Worker(slot, self.pool.start(slot))
            self.start(worker, self._await_start(worker))
        if self.ready():
            self._last_ready = self._now
        elif self._now - self._last_ready > self._wait:
            causes = [
                *(f"{node.name} {why}" for node, why in self.dismissed.items()),
                self.pool.describe_shortage(),
            ]
            raise DeixisError(f"no worker could be started in {self._wait:g} seconds: {'; '.join(causes)}")

    def _release_gpus(self, keep: set[Node]) -> None:
        """Close the workers that hold failed GPUs, except on the nodes in `keep`."""
        for holder in [holder for holder in self._gpu_holders if holder.slot.node not in keep]:
            self._gpu_holders.remove(holder)
            holder.handle.close()

    def _report_node_changes(self, nodes: set[Node]) -> None:
        for node in self._nodes - nodes:
            self.notify(f"{node.name} {self.dismissed.get(node, 'has left')}; its work goes to other nodes")
        if self._now:
            for node in nodes - self._nodes:
                self.notify(f"{node.name} has joined")
        elif not nodes:
            self.notify(f"waiting for a node to join: {self.pool.describe_shortage()}")
        self._nodes = nodes

    def _await_start(self, worker: Worker) -> Task:
        try:
            yield Call("ping", (), _START_SECONDS)
        except WorkerLost as loss:
            if not loss.hung:
                self.record_failure(worker.slot.node, f"cannot start a worker: {loss}")
        else:
            worker.started = True
            del self._starts[worker.slot]
