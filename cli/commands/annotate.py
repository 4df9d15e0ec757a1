"""`deixis annotate`."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from deixis.cli.filter_options import with_filter_options
from deixis.cli.options import Indexes, Report, ReportFormat
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, print_json, say
from deixis.indexer.store.filters import Filters


@with_filter_options
def annotate(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help='The things to find, such as dog "red car".')
    ],
    *,
    out: Annotated[
        str,
        typer.Option(metavar="FILE", help="A .json file (COCO), .yaml (YOLO), .parquet, .csv or .jsonl."),
    ],
    indexes: Indexes,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Drop boxes that score less.", show_default="0.01, or 0.3 for YOLO"),
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the photos that match this query.")
    ] = None,
    query_min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The cut-off of --query.", show_default="plausible hits only"),
    ] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="Only the best photo of each group of near-duplicates.")
    ] = False,
    report: ReportFormat = Report.TEXT,
    filters: Filters,
) -> None:
    """Write a box for every instance of some things, as a data set, and print a table of counts."""
    from deixis.query.annotation.job import LIKELY, annotate

    with Progress("Scanning") as progress:
        summary = annotate(
            names,
            out,
            indexes,
            min_score=min_score,
            query=query,
            query_min_score=query_min_score,
            filters=filters,
            stack=stack,
            progress=progress.stage,
            notify=say,
        )
    if report is Report.JSON:
        print_json(asdict(summary))
    else:
        headings = "Instances", "Photos", f"Scoring {LIKELY} or more"
        table = Table("Name", *(Column(each, justify="right") for each in headings), box=None, pad_edge=False)
        for name, count in summary.counts.items():
            table.add_row(Text(name), f"{count.instances:,}", f"{count.photos:,}", f"{count.likely:,}")
        Console().print(table)
    instances = sum(count.instances for count in summary.counts.values())
    say(
        f"Wrote {counted(instances, 'instance')} with a score of {summary.min_score:g} or more, "
        f"from {counted(summary.photos, 'photo')}, to {out}."
    )
