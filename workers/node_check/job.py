"""The job that checks a node. Each part runs in a child process, so that a crash is one failed check."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from deixis.child_process import call_in_child
from deixis.errors import DeixisError
from deixis.workers.node_check.settings import WORKLOADS, Architecture, Result, Workload

_DEFAULT_BACKBONES = Architecture()


def check_node(
    *,
    require_gpu: bool = False,
    workloads: Sequence[Workload] = WORKLOADS,
    architecture: Architecture = _DEFAULT_BACKBONES,
    report: Callable[[Result], object] = lambda result: None,
    stage: Callable[[str], object] = lambda name: None,
) -> list[Result]:
    """Check the first visible GPU, or else the cores, and return the results. Nothing is downloaded or kept.

    A machine with no GPU fails only with `require_gpu`. `report` hears each result as soon as it is known.
    """
    results: list[Result] = []

    def record(result: Result) -> None:
        results.append(result)
        report(result)

    with tempfile.TemporaryDirectory(prefix="deixis-check-node-") as temporary:
        folder = Path(temporary)
        environment = {
            "DEIXIS_CACHE": str(folder / "cache"),
            # One card, for indexing as for the stock loop.
            "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0],
        }

        def run(check: str, function: str, *arguments: object, **keywords: Any) -> Any:
            """Return what a function of this package returns, or record that the check failed."""
            try:
                return call_in_child(
                    f"{__package__}.{function}", *arguments, environment=environment, **keywords
                )
            except (DeixisError, OSError) as error:
                record(Result(check, "failed", str(error)))
                return None

        def run_check(check: str, function: str, argument: object) -> None:
            stage(check)
            if result := run(check, function, check, argument):
                record(result)

        given = folder, architecture, workloads, require_gpu
        baselines = run("Models", "model_checks:check_models", *given, report=record, stage=stage)
        run_check("FAISS", "faiss_check:check_faiss", folder / "faiss-index")
        for baseline in baselines or []:
            if baseline.device == "cpu":
                environment["CUDA_VISIBLE_DEVICES"] = ""
            run_check(f"Indexing {baseline.folder.name}", "speed:check_speed", baseline)
    return results
