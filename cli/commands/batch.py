"""`deixis batch`."""

from typing import Annotated

import typer

from deixis.cli.filter_options import say_if_none_passes, with_filter_options
from deixis.cli.hit_options import with_hit_options
from deixis.cli.options import Address, All, Encoding, Indexes, K, MinScore
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, say
from deixis.indexer.store.filters import Filters
from deixis.query.options import HitOptions


@with_filter_options
@with_hit_options
def batch(
    queries: Annotated[
        str,
        typer.Argument(help="A .txt, .csv, .tsv, .jsonl or .parquet list (id, query), on disk or in s3://."),
    ],
    *,
    out: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl, .csv or .parquet file for the hits.")],
    indexes: Indexes,
    k: K = 10,
    every: All = False,
    min_score: MinScore = None,
    filters: Filters,
    options: HitOptions,
    encoding: Encoding = None,
    address: Address = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most cores to use.", show_default="8, or a whole cluster")
    ] = None,
) -> None:
    """Answer a list of queries. A bad line is reported, and the others are answered."""
    from deixis.workers.batch import batch

    answered = 0

    def count_queries(done: int) -> None:
        nonlocal answered
        answered = done

    # A scan may take minutes, so with --all the photos of each are counted.
    with Progress("Searching", "photos" if every else "queries") as progress:
        outcome = batch(
            queries,
            out,
            indexes,
            k=k,
            all=every,
            min_score=min_score,
            filters=filters,
            encoding=encoding,
            address=address,
            workers=workers,
            progress=count_queries if every else progress,
            scan_progress=lambda stage, *counts: progress.stage(f"Query {answered + 1:,}: {stage}", *counts),
            notify=say,
            **vars(options),
        )
    noun = "query" if outcome.answered == 1 else "queries"
    say(f"Answered {outcome.answered:,} {noun} with {counted(outcome.hits, 'hit')}, in {out}.")
    if outcome.empty:
        ids = ", ".join(map(str, outcome.first_empty)) + ", ..." * (outcome.empty > len(outcome.first_empty))
        say(f"{outcome.empty:,} found nothing (id {ids}).")
    if not outcome.hits and not address:  # a cluster's driver need not hold the indexes
        say_if_none_passes(indexes, filters)
    if outcome.refused:
        say(f"{counted(outcome.refused, 'line')} could not be read.")
    say(f"Every query is accounted for in {outcome.summary}.")
    raise typer.Exit(1 if outcome.refused else 0)
