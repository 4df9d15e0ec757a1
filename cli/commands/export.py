"""`deixis export`."""

from typing import Annotated

import typer

from deixis.cli.filter_options import say_if_none_passes, with_filter_options
from deixis.cli.options import Indexes
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, say
from deixis.indexer.store.filters import Filters


@with_filter_options
def export(
    *,
    out: Annotated[str, typer.Option(metavar="FILE.parquet", help="Where to write, on disk or in s3://.")],
    indexes: Indexes,
    vectors: Annotated[bool, typer.Option(help="Include the vectors, which are most of the size.")] = True,
    filters: Filters,
) -> None:
    """Write the photos, their metadata, boxes and vectors to Parquet, for pandas, DuckDB and the like."""
    from deixis.indexer.store.reader import Store, media_counts
    from deixis.indexer.upkeep.export import export

    with Progress("Exporting") as progress:
        count = export(indexes, out, filters=filters, vectors=vectors, progress=progress)
    with_videos = filters.media != "photos" and media_counts(map(Store.open, indexes)).videos
    rows = (
        f"{counted(count, 'row')}, one for each photo or moment," if with_videos else counted(count, "photo")
    )
    say(f"Wrote {rows} to {out}.")
    if not count:
        say_if_none_passes(indexes, filters)
