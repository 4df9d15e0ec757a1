"""What an indexing run did, or would do."""

from collections.abc import Callable
from dataclasses import dataclass, field

from deixis.indexer.sources.exclusions import Exclusion
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.plan import IgnoredSource, Unavailable
from deixis.indexer.store.reader import Failure

StageProgress = Callable[[str, int, int | None], object]  # takes a stage's name, the amount done, the total

FAILURES_KEPT = 1000  # in memory; the store has them all
VIDEO_STAGE = "Indexing videos"  # its amounts are in bytes

_BYTES_PER_MOMENT = 2 * 10**6  # a guess, for a video that has not been opened


def estimate_moments(video: PendingFile) -> int:
    """Return about how many moments a video's file will give."""
    return 1 + video.size // _BYTES_PER_MOMENT


@dataclass
class RunCounts:
    """The counts that are kept while the workers run."""

    added: int = 0  # files whose features were computed
    videos_added: int = 0  # of those
    moments_added: int = 0
    reused: int = 0  # files with a content that the index had: renamed, copied, retagged, touched or restored
    unchanged: int = 0  # files that were read only for their cells or their metadata
    cells_added: int = 0  # photos that the index had without their cells
    failed: int = 0
    vanished: int = 0  # files that were deleted between the scan and being read
    failures: list[Failure] = field(default_factory=list)
    devices: set[str] = field(default_factory=set)
    dismissed_nodes: dict[str, str] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.added + self.reused + self.unchanged + self.failed + self.vanished

    def extend(self, later: "RunCounts") -> None:
        self.added += later.added
        self.videos_added += later.videos_added
        self.moments_added += later.moments_added
        self.reused += later.reused
        self.unchanged += later.unchanged
        self.cells_added += later.cells_added
        self.failed += later.failed
        self.vanished += later.vanished
        self.failures += later.failures[: FAILURES_KEPT - len(self.failures)]
        self.devices |= later.devices
        self.dismissed_nodes |= later.dismissed_nodes


@dataclass(frozen=True)
class Summary:
    """What a run did. Counts are of files, except `photos`, `videos`, `cells_added` and `pruned`."""

    added: int  # features computed
    videos_added: int  # of those
    moments_added: int  # the frames of videos that were indexed
    reused: int  # renamed, moved, copied, retagged or restored, so the index had their features
    skipped: int  # unchanged since the last run
    cells_added: int  # photos that the index had without their cells
    metadata_read: int  # unchanged files whose sidecars had changed, or whose metadata had not been read
    removed: int  # no longer in the results
    failed: int  # in this run
    failed_before: int  # unchanged since they failed, and not tried again
    vanished: int  # deleted between the scan and being read
    kept: int  # out of reach, and still searchable
    needing_pyav: int  # new and changed videos that were left out, since it is not installed
    pruned: int  # photos and videos whose features were dropped
    photos: int  # searchable now, in the whole index
    videos: int  # likewise
    seconds: float
    rate: float  # files added a second, start-up included
    devices: list[str]  # those that the models ran on
    failures: list[Failure]  # the first thousand of this run
    unsupported: dict[str, int]  # files left out, by extension
    paired: int  # RAW files and Live Photos' clips that are left to a JPEG or HEIC file
    excluded: list[Exclusion]  # those in force in these sources
    ignored: list[IgnoredSource]
    unavailable: list[Unavailable]
    dismissed_nodes: dict[str, str]  # the reason, by the node's name


@dataclass(frozen=True)
class Forecast:
    """What a run would do. Renamed and copied files count as new, so time and disk are upper bounds."""

    to_read: int
    videos_to_read: int  # of those. Their time and disk are guessed from their sizes.
    cells_to_add: int  # unchanged photos that would be read too, for their cells alone
    metadata_to_read: int  # unchanged files that would be read for their metadata alone
    skipped: int
    removed: int
    failed_before: int
    kept: int
    needing_pyav: int
    pruned: int
    videos: int  # searchable before the run
    seconds: float
    rate_measured: bool  # whether the time comes from an earlier run on this index, or from a rule of thumb
    disk_bytes: int
    unsupported: dict[str, int]
    paired: int
    excluded: list[Exclusion]
    ignored: list[IgnoredSource]
    unavailable: list[Unavailable]
