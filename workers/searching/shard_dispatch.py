"""Runs jobs whose every call must reach each shard. A lost actor's shards go to another replica."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from deixis.errors import DeixisError
from deixis.models.heads import Heads, HeadsChoice
from deixis.workers.runtime.supervisor import Call, Task, Worker, WorkerLost, WorkerSupervisor
from deixis.workers.searching.shards import ShardMap

type Replies = dict[frozenset[int], Any]
"""Each actor's reply, by the shards that it answered for. Together they cover all, and they may overlap."""

type Job[T] = Generator[Call, Replies, T]

_JOBS_AHEAD = 4  # for each actor, that may be begun before the oldest is done
_OPEN_SECONDS = 1_800  # a node may have to download and export the text towers


@dataclass
class _Running[T]:
    job: Job[T]
    call: Call
    replies: Replies = field(default_factory=dict)
    asked: dict[Worker, frozenset[int]] = field(default_factory=dict)  # those that have yet to reply
    results: list[T] = field(default_factory=list)  # one, once the job has ended

    def needs(self, shards: frozenset[int]) -> bool:
        return not self.results and bool(shards.difference(*self.replies, *self.asked.values()))


class ShardDispatcher:
    """It gives up on a shard that has had no actor for `wait` seconds."""

    def __init__(
        self, supervisor: WorkerSupervisor, shards: ShardMap, heads: HeadsChoice, wait: float
    ) -> None:
        self._supervisor, self._shards, self._choice, self._wait = supervisor, shards, heads, wait
        self._opened: set[Worker] = set()
        self._notices: set[str] = set()
        self._unserved_seconds = 0.0

    def run[T](self, jobs: Iterator[Job[T]]) -> Iterator[T]:
        """Yield the jobs' results in their order. None begins until every shard has been found."""
        while not self._supervisor.ready():
            self._supervisor.step()
        window: deque[_Running[T]] = deque()
        while True:
            ready = self._supervisor.ready()
            room = max(0, _JOBS_AHEAD * max(1, len(ready)) - len(window))
            window.extend(_Running(job, next(job)) for job in islice(jobs, room))
            if not window:
                return
            # Those that hold more shards choose first, which splits a call into fewer parts.
            for worker in sorted(ready, key=lambda worker: -len(self._held(worker))):
                if worker.tasks:
                    continue
                if worker not in self._opened:
                    self._supervisor.start(worker, self._open(worker))
                elif running := next((one for one in window if one.needs(self._held(worker))), None):
                    self._supervisor.start(worker, self._ask(worker, running))
            began = time.monotonic()
            self._supervisor.step()
            self._require_actors(min(time.monotonic() - began, 1))
            while window and window[0].results:
                yield window.popleft().results[0]

    @cached_property
    def _heads(self) -> Heads:
        """A node's DEIXIS_HEADS, and the heads in its other shards, must not decide, so it is sent these."""
        return self._shards.choose_heads(self._choice)

    def _held(self, worker: Worker) -> frozenset[int]:
        return self._shards.held[worker.slot.node]

    def _require_actors(self, seconds: float) -> None:
        """Raise if a shard's nodes start no actor. Where no node does, the supervisor tells why."""
        ready = self._supervisor.ready()
        unserved = self._shards.all.difference(*map(self._held, ready))
        self._unserved_seconds = self._unserved_seconds + seconds if ready and unserved else 0
        if self._unserved_seconds > self._wait:
            folder = self._shards.folders[min(unserved)]
            raise DeixisError(f"no node that holds {folder} could start a worker in {self._wait:g} seconds")

    def _open(self, worker: Worker) -> Task:
        states = {shard: self._shards.states[shard] for shard in self._held(worker)}
        try:
            reply = yield Call("open", (states, self._heads), _OPEN_SECONDS)
        except WorkerLost as loss:
            self._supervisor.record_failure(worker.slot.node, f"cannot open the index: {loss}")
            return
        if isinstance(reply, DeixisError):
            self._supervisor.dismiss(worker.slot.node, f"cannot search: {reply}")
            return
        self._opened.add(worker)
        if reply and reply not in self._notices:
            self._notices.add(reply)
            self._supervisor.notify(reply)

    def _ask[T](self, worker: Worker, running: _Running[T]) -> Task:
        call, shards = running.call, self._held(worker)
        running.asked[worker] = shards
        try:
            reply = yield call
        except WorkerLost as loss:
            running.asked.pop(worker, None)
            self._supervisor.record_failure(worker.slot.node, f"keeps failing: {loss}")
            return
        self._supervisor.record_success(worker.slot.node)
        if running.asked.pop(worker, None) is None:  # others have covered its shards meanwhile
            return
        running.replies[shards] = reply
        if not self._shards.all.difference(*running.replies):
            replies, running.replies, running.asked = running.replies, {}, {}
            try:
                running.call = running.job.send(replies)
            except StopIteration as ended:
                running.results.append(ended.value)
