"""Times the real indexing job, from the files to the commits, and compares it with the stock loop."""

import time
from dataclasses import dataclass
from pathlib import Path

from deixis.models.backbone.checkpoints import Backbones
from deixis.workers.indexing.job import index
from deixis.workers.node_check.settings import Result

GOAL = 4  # times the stock loop's rate


@dataclass(frozen=True)
class Baseline:
    """The stock loop's rate on a folder of photos."""

    folder: Path
    photos: int
    backbones: Backbones
    device: str
    rate: float  # photos a second


def check_speed(check: str, baseline: Baseline) -> Result:
    """Index the baseline's photos. Missing the goal is not a failure, but leaving the device or a photo is.

    The rate is that of the middle half of the photos, when the workers have started and are all busy.
    """
    reached: dict[int, float] = {}  # a count of photos, and when it was first seen
    notices: list[str] = []

    def record(stage: str, done: int, total: int | None) -> None:
        if stage in ("Starting the workers", "Indexing"):
            reached.setdefault(done, time.perf_counter())

    summary = index(
        baseline.folder,
        baseline.folder.with_suffix(".index"),
        detector=baseline.backbones.detector.name,
        scene=baseline.backbones.scene.name,
        progress=record,
        notify=notices.append,
    )
    if (summary.added, summary.devices) != (baseline.photos, [baseline.device]):
        done = f"{summary.added:,} of {baseline.photos:,} were indexed, on {' and '.join(summary.devices)}"
        causes = [*notices, *(failure.reason for failure in summary.failures[:1])]
        return Result(check, "failed", "; ".join([done, *causes]))
    first = max(done for done in reached if done <= baseline.photos / 4)
    last = min(done for done in reached if done >= baseline.photos * 3 / 4)
    rate = (last - first) / (reached[last] - reached[first])
    ratio = rate / baseline.rate
    return Result(
        check,
        "passed" if ratio >= GOAL else "slow",
        f"{rate:,.1f} photos a second on {baseline.device}, {ratio:.1f} times the stock loop's "
        f"{baseline.rate:,.1f} (the goal is {GOAL}); {summary.rate:,.1f} with the start",
        {"rate": rate, "stock_rate": baseline.rate, "ratio": ratio, "rate_with_start": summary.rate},
    )
