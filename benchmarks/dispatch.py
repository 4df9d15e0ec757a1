"""How throughput grows from 1 to 16 Ray actors whose model is a fixed delay."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from deixis.indexer.sources.plan import make_plan
from deixis.indexer.sources.scan import Scan
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.photo_dispatch import PhotoDispatcher
from deixis.workers.indexing.photo_worker import ModelConfig, PhotoWorker
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.supervisor import WorkerSupervisor

from .replay import Replay, recorded, write_photos
from .report import Figure, main

DELAY = 0.2  # seconds a photo: a fifth of what a core takes for the real models


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    counts, each = ((1, 2), 10) if quick else ((1, 2, 4, 8, 16), 60)
    model = Replay(recorded(work), DELAY)
    # The actors only sleep, so Ray is told of more cores and memory than there may be.
    ample_memory = {"RAY_OVERRIDE_RESOURCES": json.dumps({"memory": 2**40})}
    with patch.dict(os.environ, ample_memory), connect(None, cpus=max(counts)):
        for actors in counts:
            rate = _rate(work / f"dispatch-{actors}", model, actors, actors * each)
            yield Figure(f"dispatch, {actors} actors", rate, "photos/s", f"linear is {actors / DELAY:g}")
            yield Figure(f"dispatch, {actors} actors, of linear", 100 * rate * DELAY / actors, "%", ">= 90")


def _rate(work: Path, model: Replay, actors: int, photos: int) -> float:
    """Return the photos a second, from when all actors have started until the last photo is committed."""
    from deixis.workers.runtime.actor_pool import ActorPool

    write_photos(work / "photos", range(photos))
    plan = make_plan([Scan(str(work / "photos"))], None, False, lambda *_: None)
    backbones = Backbones.choose()
    pool = ActorPool(PhotoWorker, ModelConfig(backbones, Heads.for_index(work, backbones), model))
    with (
        Writer.open(work / "index", backbones) as writer,
        closing(WorkerSupervisor(pool, actors, 120, print)) as supervisor,
    ):
        while len(supervisor.ready()) < actors:
            supervisor.step()
        began = time.perf_counter()
        PhotoDispatcher(supervisor, CommitBuffer(writer), plan.pending, 60).run(photos, lambda _: None)
        return writer.store.count() / (time.perf_counter() - began)


if __name__ == "__main__":
    main(measure)
