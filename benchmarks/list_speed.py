"""`deixis batch` on coco-test's spatial queries, beside a stock script that batches the same texts."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deixis.models.regions import Regions

from .archives import DATA, indexed
from .report import Figure, main


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    store, queries, vectors = indexed(work, "coco-test"), work / "spatial.txt", work / "scenes.npy"
    lines = (DATA / "coco-test" / "spatial.jsonl").read_text().splitlines()[: 64 if quick else None]
    queries.write_text("\n".join(json.loads(line)["query"] for line in lines))
    np.save(vectors, Regions(store.records(store.numbers(), cells=False)).scenes)
    script, model = Path(__file__).with_name("whole.py"), store.backbones.scene.folder()
    deixis = Path(sys.executable).with_name("deixis")
    stock = _seconds(sys.executable, script, model, queries, vectors, work / "stock.jsonl")
    ours = _seconds(deixis, "batch", queries, "--out", work / "spatial-hits.jsonl", "--index", store.folder)
    for clock, target in (("elapsed", ">= 6"), ("CPU", "")):
        yield Figure(
            f"stock script, {len(lines)} queries on {store.count():,} photos, {clock}", stock[clock], "s"
        )
        yield Figure(f"deixis batch of the same, {clock}", ours[clock], "s")
        yield Figure("- speed", stock[clock] / ours[clock], "x the stock script", target)


def _seconds(*command: object) -> dict[str, float]:
    """Return a whole command's elapsed time and its CPU time."""

    def clocks() -> dict[str, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {"elapsed": time.perf_counter(), "CPU": usage.ru_utime + usage.ru_stime}

    began = clocks()
    subprocess.run(list(map(str, command)), check=True)
    return {clock: now - began[clock] for clock, now in clocks().items()}


if __name__ == "__main__":
    main(measure)
