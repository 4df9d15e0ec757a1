"""What a check of a node is run on, and what it reports."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    """The shape of both image towers. The defaults are those of the default backbones."""

    layers: int = 12
    width: int = 768
    detector_side: int = 768  # pixels
    scene_side: int = 224


@dataclass(frozen=True)
class Workload:
    """The photos of one size on which indexing is timed."""

    width: int
    height: int
    on_gpu: int  # how many are indexed there
    per_core: int  # and how many for each core, where there is no GPU


WORKLOADS = (Workload(640, 480, on_gpu=4096, per_core=48), Workload(4000, 3000, on_gpu=1024, per_core=32))


@dataclass(frozen=True)
class Result:
    check: str
    status: Literal["passed", "failed", "skipped", "slow"]
    detail: str
    figures: dict[str, float] = field(default_factory=dict)  # those in `detail`, for programs
