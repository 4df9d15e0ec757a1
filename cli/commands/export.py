"""`deixis export`."""

from typing import Annotated

import typer

from deixis.cli.options import Folder, Indexes, Since, Until
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, say


def export(
    out: Annotated[str, typer.Option(metavar="FILE.parquet", help="Where to write, on disk or in s3://.")],
    indexes: Indexes,
    vectors: Annotated[bool, typer.Option(help="Include the vectors, which are most of the size.")] = True,
    folder: Folder = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write the photos, their boxes and their vectors to Parquet, for pandas, DuckDB and the like."""
    from deixis.indexer.store.filters import Filters
    from deixis.indexer.upkeep.export import export

    with Progress("Exporting") as progress:
        count = export(
            indexes, out, filters=Filters(folder, since, until), vectors=vectors, progress=progress
        )
    say(f"Wrote {counted(count, 'photo')} to {out}.")
