"""Sends photos through the workers, in batches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import dropwhile

from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile
from deixis.workers.indexing.backlog import Backlog
from deixis.workers.indexing.commit_buffer import CommitBuffer, Lacking
from deixis.workers.indexing.dispatch import MIN_BYTES_PER_SECOND, Attempt, Dispatcher, Steps, with_metadata
from deixis.workers.indexing.replies import Content, Features, Problem
from deixis.workers.runtime.supervisor import Task, Worker, WorkerLost, WorkerSupervisor


@dataclass
class _Batch:
    worker: Worker
    files: dict[int, PendingFile]  # by row, the files that have no result yet
    digests: dict[int, bytes] = field(default_factory=dict)  # by row, the contents to compute
    lacking: dict[int, Lacking] = field(default_factory=dict)  # by row, of the photos that are indexed
    pixels: dict[int, bytes] = field(default_factory=dict)  # by row, the hash of each decoded picture


class PhotoDispatcher(Dispatcher[list[PendingFile]]):
    def __init__(
        self, supervisor: WorkerSupervisor, buffer: CommitBuffer, files: Iterable[PendingFile], timeout: float
    ) -> None:
        super().__init__(supervisor, buffer, timeout)
        self._backlog = Backlog(files)
        self._copies: dict[bytes, list[PendingFile]] = {}  # other files with a content that is under way

    def _take(self, worker: Worker) -> list[PendingFile]:
        return self._backlog.take(self._model_of(worker).batch)

    def _task(self, attempt: Attempt, work: list[PendingFile]) -> Task:
        batch = _Batch(attempt.worker, dict(enumerate(work)))
        interruption = yield from self._run_steps(attempt, self._compute(attempt, batch))
        if isinstance(interruption, WorkerLost):
            self._attribute_loss(attempt, batch, interruption)
        for digest in batch.digests.values():
            self._backlog.returned += self._copies.pop(digest)
        self._backlog.returned += batch.files.values()

    def _compute(self, attempt: Attempt, batch: _Batch) -> Steps:
        """Read, decode and extract the batch, and record the results."""
        worker, files = batch.worker, batch.files.values()
        # The worker's other batches share its threads, and may all be ahead of this one.
        seconds = (
            self._timeout + self._max_tasks(worker) * sum(file.size for file in files) / MIN_BYTES_PER_SECOND
        )
        self._drop_known(batch, (yield attempt.call("read", "read", seconds, attempt.number, list(files))))
        rows = list(batch.digests)
        # The model is loaded only here, so that a run of renamed photos loads none.
        if rows and (problem := (yield from self._load_model(attempt))):
            return problem
        hashes = yield attempt.call("decode", "decode", seconds, attempt.number, rows)
        for row, outcome in zip(rows, hashes, strict=True):
            if isinstance(outcome, Problem):
                self._settle(batch, row, outcome)
            else:
                batch.pixels[row] = outcome
                self._reuse_known_pixels(batch, row)
        if batch.pixels:
            rows = list(batch.digests)
            cells_only = [row in batch.lacking if row in batch.digests else None for row in batch.pixels]
            outcomes = yield attempt.call(
                "extract", "extract", 10 * self._timeout, attempt.number, cells_only
            )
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
            digest, batch.files[row] = outcome.digest, with_metadata(batch.files[row], outcome)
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
        missed = list(dropwhile(lambda pair: self._settle_unreadable(pair[0], locations.read_photo), unread))
        if missed:
            self._blame_node(batch.worker, *missed[0])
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

    def _attribute_loss(self, attempt: Attempt, batch: _Batch, loss: WorkerLost) -> None:
        if attempt.alone and batch.files and (reason := self._blame(attempt, loss, batch.files[0].path)):
            if attempt.stage == "read":
                self._buffer.unreadable(batch.files.pop(0), reason)
            else:
                self._settle(batch, 0, Problem(reason))
        self._suspects += ([file] for file in batch.files.values())
        batch.files.clear()
