"""Starts the workers that suit a list of files, and runs the files through them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from deixis.hardware import core_count, may_have_gpu
from deixis.indexer.sources.plan import Plan
from deixis.indexer.store.writer import Writer
from deixis.models.exports.cache import prepare
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.dispatch import Dispatcher
from deixis.workers.indexing.photo_worker import ModelConfig, PhotoWorker
from deixis.workers.indexing.publisher import publishing
from deixis.workers.indexing.summary import RunCounts, StageProgress
from deixis.workers.runtime.child_pool import ChildPool
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.pool import Pool
from deixis.workers.runtime.supervisor import WorkerSupervisor

MAX_FILES_WITHOUT_RAY = 24  # one plain process finishes this many before Ray would have paid for its start


def compute(
    plan: Plan,
    writer: Writer,
    config: ModelConfig,
    *,
    workers: int | None,
    address: str | None,
    timeout: float,
    wait: float,
    progress: StageProgress,
    notify: Callable[[str], object],
) -> RunCounts:
    """Compute what the plan lacks and return the counts. New photos go first, and missing cells last."""
    parts = plan.pending, plan.without_metadata, plan.without_cells
    files, count = chain(*parts), sum(map(len, parts))
    buffer = CommitBuffer(writer, plan.roots.values())
    if not address and not config.factory:
        progress("Preparing the models", 0, None)
        # Prepare the models once, with progress shown, rather than in every worker.
        prepare(config.backbones, image=not may_have_gpu())
    progress("Starting the workers", 0, None)
    with (
        publishing(writer.store) as publish_if_due,  # outermost: a cluster is not held for the last build
        _pool(config, count, workers, address) as pool,
        closing(WorkerSupervisor(pool, min(count, workers or count), wait, notify)) as supervisor,
    ):

        def advance(done: int) -> None:
            publish_if_due()
            progress("Indexing", done, count)

        began = time.monotonic()
        Dispatcher(supervisor, buffer, files, timeout).run(count, advance)
        if buffer.counts.added > MAX_FILES_WITHOUT_RAY and not buffer.counts.unchanged:
            writer.set_meta("rate", buffer.counts.added / (time.monotonic() - began))
        buffer.counts.dismissed_nodes = supervisor.failed_nodes()
    return buffer.counts


@contextmanager
def _pool(config: ModelConfig, files: int, workers: int | None, address: str | None) -> Iterator[Pool]:
    if files <= MAX_FILES_WITHOUT_RAY and not address:
        yield ChildPool(PhotoWorker, config, core_count(workers))
        return
    with connect(address, core_count(workers) if workers else None):
        # Imported late, since it imports Ray, whose settings `connect` must make first.
        from deixis.workers.runtime.actor_pool import ActorPool

        yield ActorPool(PhotoWorker, config)
