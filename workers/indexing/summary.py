"""What an indexing run did, or would do."""

from collections.abc import Callable
from dataclasses import dataclass, field

from deixis.indexer.sources.exclusions import Exclusion
from deixis.indexer.sources.plan import IgnoredSource, Unavailable
from deixis.indexer.store.reader import Failure

StageProgress = Callable[[str, int, int | None], object]  # takes a stage's name, the amount done, the total

FAILURES_KEPT = 1000  # in memory; the store has them all


@dataclass
class RunCounts:
    """The counts that are kept while the workers run."""

    added: int = 0  # files whose features were computed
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
    """What a run did. Counts are of files, except `photos`, `cells_added` and `pruned`: distinct photos."""

    added: int  # features computed
    reused: int  # renamed, moved, copied, retagged or restored, so the index had their features
    skipped: int  # unchanged since the last run
    cells_added: int  # photos that the index had without their cells
    metadata_read: int  # unchanged files whose sidecars had changed, or whose metadata had not been read
    removed: int  # no longer in the results
    failed: int  # in this run
    failed_before: int  # unchanged since they failed, and not tried again
    vanished: int  # deleted between the scan and being read
    kept: int  # out of reach, and still searchable
    pruned: int  # photos whose features were dropped
    photos: int  # searchable now, in the whole index
    seconds: float
    rate: float  # files added a second, start-up included
    devices: list[str]  # those that the models ran on
    failures: list[Failure]  # the first thousand of this run
    unsupported: dict[str, int]  # files left out, by extension
    paired: int  # RAW files that are skipped in favour of a JPEG or HEIC file of the same shot
    excluded: list[Exclusion]  # those in force in these sources
    ignored: list[IgnoredSource]
    unavailable: list[Unavailable]
    dismissed_nodes: dict[str, str]  # the reason, by the node's name


@dataclass(frozen=True)
class Forecast:
    """What a run would do. Renamed and copied files count as new, so time and disk are upper bounds."""

    to_read: int
    cells_to_add: int  # unchanged photos that would be read too, for their cells alone
    metadata_to_read: int  # unchanged files that would be read for their metadata alone
    skipped: int
    removed: int
    failed_before: int
    kept: int
    pruned: int
    seconds: float
    rate_measured: bool  # whether the time comes from an earlier run on this index, or from a rule of thumb
    disk_bytes: int
    unsupported: dict[str, int]
    paired: int
    excluded: list[Exclusion]
    ignored: list[IgnoredSource]
    unavailable: list[Unavailable]
