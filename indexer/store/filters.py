"""Which photos a search may return."""

from dataclasses import dataclass
from datetime import date

from deixis.errors import UsageError


@dataclass(frozen=True)
class Filters:
    """Conditions on a photo, all of which must hold. Photos with no capture date fail either date."""

    folder: str | None = None  # local or s3://; its subfolders count
    since: date | None = None  # the first day of capture
    until: date | None = None  # the last day, included

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"the first date ({self.since}) is after the last ({self.until})")
