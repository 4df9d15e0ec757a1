"""What the ranker reads of photos, in a form that can be computed once and used by many queries."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from deixis.models.regions import Regions

type Columns = dict[str, NDArray[Any]]
"""Named arrays with a row for each photo."""

type Readers = Mapping[Any, Callable[[Regions], Columns]]
"""Functions of photos' records. A photo's row depends only on its own record and on the function's key."""


class PhotoSource(Protocol):
    def read(self, readers: Readers) -> dict[Hashable, Columns]:
        """Return each reader's columns for all of the photos."""
        ...


@dataclass(frozen=True)
class PhotosInMemory:
    photos: Regions

    def read(self, readers: Readers) -> dict[Hashable, Columns]:
        return {key: reader(self.photos) for key, reader in readers.items()}
