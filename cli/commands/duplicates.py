"""`deixis duplicates`."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from deixis.cli.filter_options import say_if_none_passes, with_filter_options
from deixis.cli.options import Indexes
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, photos_and_videos, print_json, printable, say
from deixis.indexer.store.filters import Filters
from deixis.indexer.video.formats import is_video


class GroupFormat(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


@with_filter_options
def duplicates(
    *,
    indexes: Indexes,
    output: Annotated[
        GroupFormat, typer.Option("--format", help="For people, or for programs.")
    ] = GroupFormat.TEXT,
    filters: Filters,
) -> None:
    """List the exact and the edited copies of each photo, the best first. Nothing is deleted."""
    from deixis.query.duplicates.report import duplicates

    with Progress("Reading") as progress:
        groups = duplicates(indexes, filters=filters, progress=progress.stage)
    for group in groups:
        if output is GroupFormat.JSONL:
            print_json(asdict(group))
        else:
            print(*map(printable, group.paths), sep="\n  ")
    if not groups:
        say_if_none_passes(indexes, filters)
    spare = sum(len(group.paths) - 1 for group in groups)
    videos = sum(is_video(group.paths[0]) for group in groups)
    say(
        f"Found {counted(spare, 'duplicate')} of {photos_and_videos(len(groups) - videos, videos)}."
        if groups
        else "Found no duplicates."
    )
