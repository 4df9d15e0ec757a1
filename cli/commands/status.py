"""`deixis status`."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING

from deixis.cli.options import Index, Report, ReportFormat
from deixis.cli.output.terminal import (
    by_extension,
    companions,
    counted,
    photos_and_videos,
    print_json,
    printable,
)
from deixis.indexer.video import formats

if TYPE_CHECKING:
    from deixis.indexer.upkeep.overview import Overview

_MAX_VALUES = 10  # of each field; --format json has them all


def status(index: Index, report: ReportFormat = Report.TEXT) -> None:
    """Show what the index holds, and which files failed and why."""
    from deixis.indexer.store.reader import Store
    from deixis.indexer.upkeep.overview import overview

    found = overview(Store.open(index))
    if report is Report.JSON:
        print_json(asdict(found))
    else:
        for label, text in _rows(found):
            print(f"{label:<12}{printable(text)}")


def _listed(counts: dict[str, int], most: int) -> str:
    shown = ", ".join(f"{value} ({count:,})" for value, count in islice(counts.items(), most))
    return shown + (f", and {len(counts) - most:,} more" if len(counts) > most else "")


def _rows(found: "Overview") -> Iterator[tuple[str, str]]:
    from rich.filesize import decimal

    yield "Index", f"{found.index} ({decimal(found.disk_bytes)})"
    yield "Models", found.models
    yield "Heads", str(found.heads) + "; `deixis untrain` goes back" * (found.heads.origin == "own")
    if found.heads.outdated:
        yield (
            "",
            f"{', '.join(found.heads.outdated)} are from an earlier release, and need `deixis train` again",
        )
    yield "Photos", f"{found.photos:,} searchable, in {counted(found.files - found.video_files, 'file')}"
    if found.videos:
        yield "Videos", f"{found.videos:,} searchable, in {counted(found.video_files, 'file')}"
    if found.unfinished_videos:
        count = counted(found.unfinished_videos, "video")
        yield "Unfinished", f"{count}, not searchable: `deixis index` goes on with any that it can"
    if found.without_cells:
        yield "Cells", f"missing for {counted(found.without_cells, 'photo')}: `deixis index` computes them"
    if found.without_metadata:
        yield "Metadata", f"unread for {counted(found.without_metadata, 'file')}: `deixis index` reads it"
    if found.years:
        yield "Years", _listed(found.years, len(found.years))
    for label in ("Places", "People", "Cameras", "Keywords"):
        if counts := getattr(found, label.lower()):
            yield label, _listed(counts, _MAX_VALUES)
    if found.prunable:
        gone = photos_and_videos(found.prunable - found.prunable_videos, found.prunable_videos)
        yield "Gone", f"{gone}, with features kept until `deixis index --prune`"
    for root in found.sources:
        state = f"unavailable at {root.scanned}: {root.unavailable}" if root.unavailable else ""
        yield "Source", f"{root.path} ({state or (f'scanned {root.scanned}' if root.scanned else 'in part')})"
    for exclusion in found.excluded:
        yield "Removed" if exclusion.removed else "Excluded", str(exclusion)
    if found.excluded:
        yield "", "`deixis index SOURCE --include PATTERN` lifts one, and takes a path too"
    if found.paired:
        yield "Paired", f"{companions(found.paired)}, left to the JPEG or HEIC file of the same shot"
    if found.unsupported:
        yield "Unsupported", by_extension(found.unsupported)
    if any(map(formats.is_video, found.unsupported)):
        yield "", "`deixis index` reads the videos" if formats.available() else formats.INSTALL_HINT
    yield "Failed", counted(len(found.failed), "file")
    for failure in found.failed:
        yield "", f"{failure.path}: {failure.reason}"
