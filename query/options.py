"""The options that order and stack the hits of a search.

Each is declared once, as a field of `HitOptions`. The keywords of `Engine` and `batch`, the command-line
options and the HTTP API's fields are all derived from it.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, get_type_hints

from deixis.errors import UsageError


class Sort(StrEnum):
    SCORE = "score"
    NEWEST = "newest"
    OLDEST = "oldest"


@dataclass(frozen=True)
class HitOptions:
    sort: Annotated[Sort, "The order of all the hits, before the cut to k. Undated photos come last."] = (
        Sort.SCORE
    )
    stack: Annotated[bool, "One hit for each group of near-duplicates."] = False

    def __post_init__(self) -> None:
        if self.sort not in list(Sort):
            raise UsageError(f"sort must be one of {', '.join(Sort)}, not {self.sort!r}")


HIT_OPTIONS: dict[str, tuple[Any, str, Any]] = {
    name: (hint.__origin__, hint.__metadata__[0], getattr(HitOptions, name))
    for name, hint in get_type_hints(HitOptions, include_extras=True).items()
}
"""Each option's type, help and default."""
