"""The indexing job: scan, compare with the store, compute what is new, commit, and publish."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from deixis.errors import DeixisError, UsageError
from deixis.hardware import confined, core_count
from deixis.indexer.ann import segments
from deixis.indexer.sources.locations import Location, as_strings
from deixis.indexer.sources.plan import Plan, make_plan
from deixis.indexer.sources.remembered import remembered_sources
from deixis.indexer.sources.root import unsupported_under
from deixis.indexer.sources.scan import Scan
from deixis.indexer.sources.settling import settled
from deixis.indexer.sources.stored_files import StoredFiles
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer, exists, require_unused
from deixis.indexer.upkeep.erase import erase_remnants
from deixis.indexer.upkeep.prune import count_prunable, prune_features
from deixis.indexer.upkeep.refresh_categories import refresh_categories
from deixis.indexer.video.formats import is_video
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.workers.indexing.summary import Forecast, RunCounts, StageProgress, Summary, estimate_moments

if TYPE_CHECKING:
    from deixis.workers.indexing.photo_worker import ModelFactory

_BYTES_PER_PHOTO, _BYTES_OF_CELLS = 15_500, 4_100
_TIME_OF_CELLS = 0.35  # as a share of the time that a new photo takes
_PHOTOS_PER_CORE_SECOND = 1.0


def _ignore(*_: object) -> None:
    pass


def index(
    sources: Location | Sequence[Location] | None,
    index_folder: Location,
    *,
    workers: int | None = None,
    address: str | None = None,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    videos: bool | None = None,
    prune: bool = False,
    retry_failed: bool = False,
    detector: str | None = None,
    scene: str | None = None,
    timeout: float = 60,
    wait: float = 120,
    within: Sequence[str] | None = None,
    settle: float = 0,
    progress: StageProgress | None = None,
    notify: Callable[[str], object] | None = None,
    model: "ModelFactory | None" = None,
) -> Summary:
    """Bring an index up to date with folders, files and `s3://` prefixes, creating it if need be.

    With None for the sources, those that the index remembers are updated, or the ones `within` some paths.
    A file that changes in the `settle` seconds after the scan is left for a later run.
    Whatever stops the run, what was committed is searchable, and the next run goes on from there.
    The index remembers the patterns in `exclude`, and `include` lifts an exclusion or a removal.
    With `videos` False, these sources' videos are left out until a run gives True.
    `timeout` is the seconds that a photo may take to decode, and `wait` those that a cluster may offer no
    worker. `notify` hears of nodes that join, leave or fail. `model` stands in for the backbones.
    """
    began, folder, report = time.monotonic(), Path(index_folder).absolute(), progress or _ignore
    if workers is not None and workers < 1:
        raise UsageError("the number of workers must be 1 or more")
    scans, store = _open(sources, folder, within)
    backbones = store.backbones if store and not (detector or scene) else Backbones.choose(detector, scene)
    heads = Heads.for_index(folder, backbones)
    with confined(None if address else workers), Writer.open(folder, backbones, heads.version) as writer:

        def read(part: Plan) -> RunCounts:
            part.pending = settled(part.pending, settle)
            if not (part.pending or part.without_metadata or part.without_cells):
                return RunCounts()
            # Imported late, since the decoders take about as long to import as a rescan takes to run.
            from deixis.workers.indexing.compute import compute
            from deixis.workers.indexing.photo_worker import ModelConfig

            return compute(
                part,
                writer,
                ModelConfig(backbones, heads, model),
                workers=workers,
                address=address,
                timeout=timeout,
                wait=wait,
                progress=report,
                notify=notify or _ignore,
            )

        plan = make_plan(
            scans, writer.store, retry_failed, partial(report, "Scanning"), exclude, include, videos
        )
        # This comes first, so that what is excluded stays out of the results however the run ends.
        writer.store.database.write(plan.remember)
        writer.edit(plan.excluded, Edit.remove)
        writer.edit(plan.dropped_roots, Edit.remove_root)
        refresh_categories(writer, heads, partial(report, "Applying new heads"))
        counts = read(plan)
        companions = plan.resolve_pairs(decoded=StoredFiles(writer.store).is_searchable)
        counts.extend(read(Plan(pending=companions)))
        # This comes last, so that a photo which was moved is never missing from the results.
        writer.edit(plan.gone, Edit.remove)
        pruned = prune_features(writer) if prune else 0
        writer.edit(plan.roots.values(), Edit.set_root)
        if prune:
            erase_remnants(writer, partial(report, "Erasing"))
        segments.publish(writer.store, partial(report, "Publishing"))
        seconds = time.monotonic() - began
        return Summary(
            added=counts.added,
            videos_added=counts.videos_added,
            moments_added=counts.moments_added,
            reused=counts.reused,
            cells_added=counts.cells_added,
            metadata_read=len(plan.without_metadata),
            skipped=plan.unchanged,
            removed=len(plan.gone) + len(plan.excluded),
            failed=counts.failed,
            failed_before=plan.known_failures,
            vanished=counts.vanished,
            kept=plan.kept,
            needing_pyav=plan.needing_pyav,
            pruned=pruned,
            **writer.store.media_counts()._asdict(),
            seconds=round(seconds, 3),
            rate=round(counts.added / seconds, 3),
            devices=sorted(counts.devices),
            failures=counts.failures,
            unsupported=unsupported_under(plan.roots.values()),
            paired=plan.paired.total(),
            excluded=plan.exclusions_in_force(),
            ignored=plan.ignored,
            unavailable=plan.unavailable,
            dismissed_nodes=counts.dismissed_nodes,
        )


def forecast(
    sources: Location | Sequence[Location] | None,
    index_folder: Location,
    *,
    workers: int | None = None,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    videos: bool | None = None,
    prune: bool = False,
    retry_failed: bool = False,
    progress: StageProgress | None = None,
) -> Forecast:
    """Return what `index` would do. Nothing is written, and no model is loaded."""
    scans, store = _open(sources, Path(index_folder).absolute())
    plan = make_plan(
        scans, store, retry_failed, partial(progress or _ignore, "Scanning"), exclude, include, videos
    )
    plan.resolve_pairs(decoded=lambda _: True)
    rate = store and store.meta("rate")
    moments = [estimate_moments(file) for file in plan.pending if is_video(file.path)]
    pictures = len(plan.pending) - len(moments) + sum(moments)
    work = pictures + len(plan.without_cells) * _TIME_OF_CELLS
    return Forecast(
        to_read=len(plan.pending),
        videos_to_read=len(moments),
        cells_to_add=len(plan.without_cells),
        metadata_to_read=len(plan.without_metadata),
        skipped=plan.unchanged,
        removed=len(plan.gone) + len(plan.excluded),
        failed_before=plan.known_failures,
        kept=plan.kept,
        needing_pyav=plan.needing_pyav,
        pruned=count_prunable(store, chain(plan.gone, plan.excluded)) if store and prune else 0,
        videos=store.media_counts().videos if store else 0,
        seconds=round(work / (rate or _PHOTOS_PER_CORE_SECOND * core_count(workers)), 1),
        rate_measured=bool(rate),
        disk_bytes=pictures * _BYTES_PER_PHOTO + len(plan.without_cells) * _BYTES_OF_CELLS,
        unsupported=unsupported_under(plan.roots.values()),
        paired=plan.paired.total(),
        excluded=plan.exclusions_in_force(),
        ignored=plan.ignored,
        unavailable=plan.unavailable,
    )


def _open(
    sources: Location | Sequence[Location] | None, folder: Path, within: Sequence[str] | None = None
) -> tuple[list[Scan], Store | None]:
    """Return a scan of each source, and the store if there is one. Mistakes in either are raised here."""
    if sources is None:
        store = Store.open(folder)
        return [Scan(path, [folder], named=False) for path in remembered_sources(store, within)], store
    store = Store.open(folder) if exists(folder) else None
    scans = [Scan(store.as_stored(path) if store else path, skip=[folder]) for path in as_strings(sources)]
    for scan in scans:
        if scan.error and not (store and store.holds(scan.root)):  # an indexed source may be unmounted
            raise DeixisError(f"cannot index {scan.root}: {scan.error}")
    if store is None:
        require_unused(folder)
    return scans, store
