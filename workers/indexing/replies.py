"""What the indexing workers send back to the driver."""

from dataclasses import dataclass
from typing import Literal

from deixis.indexer.metadata.fields import Metadata

Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class LoadedModel:
    device: Device
    batch: int


@dataclass(frozen=True)
class Features:
    record: bytes  # a RECORD, or a CELL_PART if only the cells were asked for


@dataclass(frozen=True)
class Content:
    """What reading a file gave."""

    digest: bytes
    metadata: Metadata
    sidecars_read: bool  # false if any of its sidecars could not be read


@dataclass(frozen=True)
class VideoHeader:
    """What opening a video gave."""

    metadata: Metadata
    sidecars_read: bool
    duration: float  # seconds
    frame_pixels: int


@dataclass(frozen=True)
class DecodedMoments:
    """The next few moments of a span."""

    times: list[float]
    hashes: list[bytes]  # of their pictures
    is_last: bool
    damage: str | None = None  # why the span ended early


@dataclass(frozen=True)
class Problem:
    """An error, sent as a value so that a call which raises can only mean that the worker is lost."""

    reason: str


@dataclass(frozen=True)
class ReadProblem(Problem):
    """A video's file could not be read, which says nothing against its content."""

    was_open: bool  # if not, the worker's node may not see the file at all


@dataclass(frozen=True)
class NodeProblem(Problem):
    """The worker's node cannot read any video."""
