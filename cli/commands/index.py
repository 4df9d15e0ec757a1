"""`deixis index`."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deixis.cli.options import Address, Detector, Index, Report, ReportFormat, SceneModel, Workers
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import (
    by_extension,
    companions,
    counted,
    duration,
    photos_and_videos,
    photos_or_videos,
    print_json,
    printable,
    say,
)
from deixis.cli.stopping import stoppable
from deixis.errors import UsageError
from deixis.indexer.video.formats import INSTALL_HINT

if TYPE_CHECKING:
    from deixis.indexer.sources.plan import IgnoredSource
    from deixis.workers.indexing.summary import Forecast, Summary

_MAX_LISTED = 10

_STOPPED = "Stopped. What was indexed is kept: the same command goes on from here."


def index(
    index: Index,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Folders, files, s3:// prefixes.",
            show_default="those of earlier runs",
        ),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep updating the index as files change.")] = False,
    poll: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How often --watch scans S3 and network sources.")
    ] = 300,
    workers: Workers = None,
    address: Address = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Leave out what matches, as in .gitignore, from now on. May be repeated."
        ),
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Lift an exclusion or a removal that `status` shows. May be repeated."
        ),
    ] = None,
    videos: Annotated[
        bool | None,
        typer.Option(
            "--videos/--no-videos",
            help="Index these sources' videos, or leave them out, from now on.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would happen, with the time and disk it takes.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop the features of photos that have left the results.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again the files that failed before.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long one photo may take to decode.")
    ] = 60,
    wait: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long a cluster may have no worker to offer.")
    ] = 120,
    detector: Detector = None,
    scene_model: SceneModel = None,
    report: ReportFormat = Report.TEXT,
) -> None:
    """Add photos and videos to the index, or bring it up to date. Only what is new is computed."""
    options = {"workers": workers, "prune": prune, "retry_failed": retry_failed}
    options |= {"exclude": exclude or (), "include": include or (), "videos": videos}
    sources = sources or None
    if dry_run and watch:
        raise UsageError("--dry-run changes nothing, so it cannot go with --watch")
    if dry_run:
        from deixis.workers.indexing.job import forecast

        with Progress("Scanning") as progress:
            outcome = forecast(sources, index, progress=progress.stage, **options)
        _print_outcome(outcome, _forecast_lines(outcome), report)
        return
    options |= {"address": address, "timeout": timeout, "wait": wait}
    options |= {"detector": detector, "scene": scene_model}
    if watch:
        _watch(sources, index, report, poll=poll, **options)
        return
    summary = run(sources, index, **options)
    _print_outcome(summary, summary_lines(summary), report)
    if any(place.whole_source for place in summary.unavailable):
        raise typer.Exit(1)


def _print_outcome(outcome: "Summary | Forecast", lines: Iterator[str], report: Report) -> None:
    if report is Report.JSON:
        print_json(asdict(outcome))
    else:
        print(*map(printable, lines), sep="\n")
    sys.stdout.flush()
    for warning in warnings(outcome):
        say(warning)


def run(sources: Sequence[str] | None, folder: Path, **options: Any) -> "Summary":
    """Index with progress on standard error. `options` are those of the library's `index`."""
    from deixis.workers.indexing import job

    with stoppable(_STOPPED), _indexing_progress() as progress:
        return job.index(sources, folder, progress=progress.stage, notify=say, **options)


def _indexing_progress() -> Progress:
    from deixis.workers.indexing.summary import VIDEO_STAGE

    return Progress("Scanning", byte_stages=[VIDEO_STAGE])


def _watch(sources: Sequence[str] | None, folder: Path, report: Report, **options: Any) -> None:
    """Report the first run, and each later one that changes the index or finds other places out of reach."""
    from deixis.workers.indexing.watching import watch

    def show(stage: str, done: int, total: int | None) -> None:
        if progress:
            progress.stage(stage, done, total)

    runs = watch(sources, folder, progress=show, notify=say, **options)
    with stoppable(_STOPPED), closing(runs):
        with _indexing_progress() as progress:
            summary = next(runs)
        progress, away = None, set(summary.unavailable)
        _print_outcome(summary, summary_lines(summary), report)
        say("Watching for changes. Ctrl-C stops.")
        for summary in runs:
            changed = summary.added + summary.reused + summary.removed + summary.failed + summary.pruned
            if changed or summary.metadata_read or not away.issuperset(summary.unavailable):
                _print_outcome(summary, summary_lines(summary), report)
            away.update(summary.unavailable)


def summary_lines(summary: "Summary") -> Iterator[str]:
    counts = {
        "reused": summary.reused,
        "unchanged": summary.skipped,
        "removed": summary.removed,
        "pruned": summary.pruned,
        "failed": summary.failed,
        "vanished during the run": summary.vanished,
    }
    parts = [f"{summary.added:,} added", *(f"{count:,} {name}" for name, count in counts.items() if count)]
    rate = "" if summary.videos_added else f"{summary.rate:,.2f} photos a second "
    pace = f" ({rate}on {' and '.join(summary.devices)})" if summary.added and summary.devices else ""
    yield f"{', '.join(parts)} in {duration(summary.seconds)}{pace}."
    if summary.videos_added:
        videos = counted(summary.videos_added, "video")
        yield f"Indexed {counted(summary.moments_added, 'moment')} of {videos}."
    if summary.cells_added:
        yield f"Computed the missing cells of {counted(summary.cells_added, 'photo')}."
    if summary.metadata_read:
        yield f"Read the metadata of {counted(summary.metadata_read, 'unchanged file')}."
    yield f"The index has {photos_and_videos(summary.photos, summary.videos, 'searchable')}."
    for failure in summary.failures[:_MAX_LISTED]:
        yield f"Failed: {failure.path}: {failure.reason}"
    if summary.failed > _MAX_LISTED:
        yield f"`deixis status` lists the other {summary.failed - _MAX_LISTED:,}."
    yield from _skipped_lines(summary)


def _forecast_lines(plan: "Forecast") -> Iterator[str]:
    from rich.filesize import decimal

    yield f"Would read {counted(plan.to_read, 'file')}, skip {plan.skipped:,} and remove {plan.removed:,}."
    if plan.cells_to_add:
        yield f"Would compute the missing cells of {counted(plan.cells_to_add, 'photo')}."
    if plan.metadata_to_read:
        yield f"Would read the metadata of {counted(plan.metadata_to_read, 'unchanged file')}."
    if plan.pruned:
        yield f"Would drop the features of {photos_or_videos(plan.pruned, plan.videos > 0)}."
    basis = "the rate of an earlier run" if plan.rate_measured else "a typical rate on this many CPU cores"
    yield f"Time: about {duration(plan.seconds)}, at {basis}. Disk: about {decimal(plan.disk_bytes)}."
    if plan.videos_to_read:
        yield f"The cost of {counted(plan.videos_to_read, 'video')} is a guess, from the size alone."
    if plan.to_read:
        yield "Renamed and copied photos count as new here, and will cost far less."
    yield from _skipped_lines(plan)


def _skipped_lines(outcome: "Summary | Forecast") -> Iterator[str]:
    if outcome.excluded:
        names = list(dict.fromkeys(each.pattern or each.path for each in outcome.excluded))
        yield f"Excluded: {', '.join(names[:_MAX_LISTED])}{', ...' if len(names) > _MAX_LISTED else '.'}"
    if outcome.paired:
        yield f"Left to the JPEG or HEIC file of the same shot: {companions(outcome.paired)}."
    if outcome.unsupported:
        yield f"Not of a supported type: {by_extension(outcome.unsupported)}."
    if outcome.needing_pyav:
        yield f"Left out: {counted(outcome.needing_pyav, 'video')}, since {INSTALL_HINT}."
    if outcome.failed_before:
        yield (
            f"{counted(outcome.failed_before, 'file')} failed before: "
            "`deixis status` says why, and --retry-failed tries again."
        )


def warnings(outcome: "Summary | Forecast") -> Iterator[str]:
    yield from map(_why_ignored, outcome.ignored[:_MAX_LISTED])
    if len(outcome.ignored) > _MAX_LISTED:
        yield f"Nor are {len(outcome.ignored) - _MAX_LISTED:,} more sources; --format json lists them."
    for place in outcome.unavailable[:_MAX_LISTED]:
        yield f"{place.path} is unavailable: {place.reason}"
    if len(outcome.unavailable) > _MAX_LISTED:
        yield f"So are {len(outcome.unavailable) - _MAX_LISTED:,} more places; --format json lists them."
    if outcome.kept:
        yield (
            f"Kept in the index: {photos_or_videos(outcome.kept, outcome.videos > 0)} out of reach. "
            "If the loss is for good, `deixis remove` gives them up."
        )


def _why_ignored(source: "IgnoredSource") -> str:
    if (cause := source.exclusion) is None:
        return f"{source.path} is not indexed: it holds previews or system files. Name it alone to index it."
    folder = cause.path if cause.pattern else source.path
    command = shlex.join(["deixis", "index", folder, "--include", cause.pattern or cause.path])
    state = "was removed" if cause.removed else "is excluded"
    return f"{source.path} is not indexed: {cause} {state}. To lift that: {command}"
