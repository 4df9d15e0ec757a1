"""Finds the photos and videos under a source. Only files whose names say nothing of their type are opened."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deixis.errors import UsageError
from deixis.indexer.decoding import formats
from deixis.indexer.outputs import DRAWN_ENDING
from deixis.indexer.sources import locations
from deixis.indexer.sources.clutter import holds_previews, is_clutter
from deixis.indexer.sources.exclusions import Exclusion, ExclusionMatcher
from deixis.indexer.sources.listing import Listing, SourceError
from deixis.indexer.sources.paths import ancestry
from deixis.indexer.sources.sidecars import SidecarFinder
from deixis.indexer.video.formats import is_video


@dataclass(frozen=True)
class Folder:
    """The photos and videos directly in one folder, each with its size and change stamp."""

    path: str
    identity: int | None  # as in a `Listing`
    photos: dict[str, tuple[int, int]]
    sidecars: SidecarFinder = field(default_factory=SidecarFinder)
    # JPEG and HEIC files that are excluded by name and not by type. Their companions are excluded too.
    withheld: dict[str, tuple[int, int]] = field(default_factory=dict)


class Scan:
    """One pass over a folder, a file or an `s3://` prefix. `skip` holds folders that are never entered.

    After `folders` has run, `unreadable` and `unsupported` say what was skipped.
    """

    def __init__(self, source: str, skip: Sequence[Path] = (), named: bool = True) -> None:
        if not source:
            raise UsageError("the source is an empty string: give a folder, a file or an s3:// prefix")
        self.root = locations.absolute(source)  # the folder, also where the source is a file in it
        self.path = self.root.rstrip("/")  # the source itself
        is_relative = self.root.startswith("/") and not source.startswith(("/", "~"))
        # The folder that a relative source was named from, or else the source itself.
        self.start = locations.absolute(".").rstrip("/") if is_relative else self.path
        self.named = named  # whether it was given for this run, and is not only remembered
        self.error: str | None = None  # why the source itself cannot be reached
        self.unreadable: dict[str, str] = {}  # path: cause
        self.unsupported: Counter[str] = Counter()  # by extension
        self._storage, self._skip = locations.storage(self.root), skip
        self._file: tuple[int, int] | None = None
        try:
            self._file = self._storage.stat(self.root)
        except OSError as error:
            self.error = self.unreadable[self.path] = self._storage.reason(error)
        self.is_file = self._file is not None
        if self.is_file:
            self.root = os.path.split(self.root)[0]
        self.folder = self.root.rstrip("/")

    def exclusion(self, excluded: ExclusionMatcher) -> Exclusion | None:
        """Return the exclusion that covers the source itself, if any does."""
        return excluded.of_file(self.path) if self.is_file else excluded.of_folder(self.path)

    def is_clutter(self) -> bool:
        """Return whether the source is a recycle bin or the like, which a scan of its parent would skip."""
        return is_clutter(self.path.rpartition("/")[2]) or holds_previews(self.folder)

    def folders(self, excluded: ExclusionMatcher) -> Iterator[Folder]:
        """Yield each folder that is entered, once."""

        def wanted(relative: str) -> bool:
            path = f"{self.folder}/{relative}".rstrip("/")
            return not (self._passes_over(path) or excluded.of_folder(path))

        if self._file is not None:
            yield Folder(self.folder, None, {self.path.rpartition("/")[2]: self._file})
        elif self.error is None:
            for listing in self._storage.walk(self.root, wanted, self._skip):
                path = f"{self.folder}/{listing.folder}".rstrip("/")
                for name, cause in listing.unreadable.items():
                    if not name or wanted(listing.folder + name):
                        self.unreadable[f"{path}/{name}" if name else path] = cause
                yield self._sort_files(path, listing, excluded)

    def neighbours(self) -> dict[str, tuple[int, int]]:
        """Return the size and stamp of each file directly in the folder, of a source that is one file."""
        return next(self._storage.walk(self.root, lambda _: False, ())).files

    def covers(self, path: str) -> bool:
        """Return whether the finished scan could look where a file of this source would be."""
        return not self.unreadable or self.unreadable.keys().isdisjoint(ancestry(path))

    def skips_as_previews(self, folder: str) -> bool:
        """Return whether a folder holds a photo manager's previews, and the source is not among them."""
        return holds_previews(folder) and not holds_previews(self.folder)

    def _passes_over(self, folder: str) -> bool:
        name = folder.rpartition("/")[2]
        return name.startswith(".") or is_clutter(name) or self.skips_as_previews(folder)

    def _sort_files(self, path: str, listing: Listing, excluded: ExclusionMatcher) -> Folder:
        """Return the folder's photos, and count its other files."""
        folder, others, any_excluded = (
            Folder(path, listing.identity, {}, SidecarFinder(listing.files)),
            [],
            bool(excluded),
        )
        for name, state in sorted(listing.files.items()):
            if name[0] == "." or name.endswith(DRAWN_ENDING):
                continue
            stem, _, extension = name.lower().rpartition(".")
            file, is_link = f"{path}/{name}", name in listing.links
            if any_excluded and excluded.of_file(file, is_link):
                if extension in formats.PAIRED_WITH_RAW and excluded.by_name.of_file(file, is_link):
                    folder.withheld[name] = state
            elif stem and (extension in formats.DEVELOPED or extension in formats.RAW or is_video(name)):
                folder.photos[name] = state
            elif not is_clutter(name):
                others.append(name)
        in_use = folder.sidecars.belonging_to(folder.photos)
        others = [name for name in others if name not in in_use]
        verdicts = locations.map_files(path, self._is_photo, [f"{path}/{name}" for name in others])
        for name, is_photo in zip(others, verdicts, strict=True):
            if is_photo:
                folder.photos[name] = listing.files[name]
            else:
                self.unsupported[os.path.splitext(name)[1].lower() or "no extension"] += 1  # noqa: PTH122
        return folder

    def _is_photo(self, path: str) -> bool:
        if path.rpartition(".")[2].lower() in formats.SIDECARS_AND_PREVIEWS:
            return False
        try:
            with locations.reading(path) as file:
                return formats.detect_format(file.read(formats.SIGNATURE_BYTES)) is not None
        except SourceError as error:
            self.unreadable[path] = error.reason
            return False
