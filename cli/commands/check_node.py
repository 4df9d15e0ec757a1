"""`deixis check-node`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.cli.options import Report, ReportFormat
from deixis.cli.output.terminal import print_json, printable, say
from deixis.cli.stopping import stoppable
from deixis.errors import DeixisError

if TYPE_CHECKING:
    from deixis.workers.node_check.settings import Result


def check_node(
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Fail if there is no GPU.")] = False,
    timing: Annotated[bool, typer.Option(help="Time indexing beside a stock transformers loop.")] = True,
    report: ReportFormat = Report.TEXT,
) -> None:
    """Check and time this machine's GPU, or else its cores, on seeded models. Nothing is downloaded."""
    from deixis.workers.node_check import job, settings

    def show(result: "Result") -> None:
        if report is Report.TEXT:
            print(printable(f"{result.status:<8} {result.check}: {result.detail}"), flush=True)

    with stoppable("Stopped."):
        results = job.check_node(
            require_gpu=require_gpu,
            workloads=settings.WORKLOADS if timing else (),
            report=show,
            stage=lambda name: say(f"{name}..."),
        )
    if report is Report.JSON:
        print_json([asdict(result) for result in results])
    if failed := [result.check for result in results if result.status == "failed"]:
        raise DeixisError(f"this node failed these checks: {', '.join(failed)}")
