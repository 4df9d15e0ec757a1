"""Starting the workers that suit a list of files, and taking the files through them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from deixis.hardware import core_count, may_have_gpu
from deixis.indexer.sources.plan import Plan
from deixis.indexer.store.writer import Writer
from deixis.models.exports.cache import prepare
from deixis.workers.indexing.commit_buffer import Ledger
from deixis.workers.indexing.dispatch import Dispatch
from deixis.workers.indexing.photo_worker import PhotoWorker, Recipe
from deixis.workers.indexing.publisher import publishing
from deixis.workers.indexing.summary import Stages, Tally
from deixis.workers.runtime.child_pool import ChildPool
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.pool import Pool
from deixis.workers.runtime.supervisor import Crew

HANDFUL = 24  # files that one plain process finishes before Ray would have paid for its start


def compute(
    plan: Plan,
    writer: Writer,
    recipe: Recipe,
    *,
    workers: int | None,
    address: str | None,
    timeout: float,
    wait: float,
    progress: Stages,
    notify: Callable[[str], object],
) -> Tally:
    """Compute what the plan lacks and return the counts. New photos go before missing cells."""
    files, count = chain(plan.pending, plan.without_cells), len(plan.pending) + len(plan.without_cells)
    ledger = Ledger(writer, plan.roots.values())
    if not address and not recipe.factory:
        progress("Preparing the models", 0, None)
        prepare(recipe.backbones, image=not may_have_gpu())  # once and in sight, and not in every worker
    progress("Starting the workers", 0, None)
    with (
        publishing(writer.store) as publish_if_due,  # outermost: a cluster is not held for the last build
        _pool(recipe, count, workers, address) as pool,
        closing(Crew(pool, min(count, workers or count), wait, notify)) as crew,
    ):

        def advance(done: int) -> None:
            publish_if_due()
            progress("Indexing", done, count)

        began = time.monotonic()
        Dispatch(crew, ledger, files, timeout).run(count, advance)
        if ledger.tally.added > HANDFUL and not ledger.tally.cells_added:
            writer.set_meta("rate", ledger.tally.added / (time.monotonic() - began))
        ledger.tally.dismissed_nodes = crew.broken()
    return ledger.tally


@contextmanager
def _pool(recipe: Recipe, files: int, workers: int | None, address: str | None) -> Iterator[Pool]:
    if files <= HANDFUL and not address:
        yield ChildPool(PhotoWorker, recipe, core_count(workers))
        return
    with connect(address, core_count(workers) if workers else None):
        from deixis.workers.runtime.actor_pool import (
            ActorPool,  # imports Ray, whose settings `connect` must make first
        )

        yield ActorPool(PhotoWorker, recipe)
