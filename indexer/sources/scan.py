"""Finding the photos under a source, without opening them."""

import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from deixis.errors import UsageError
from deixis.indexer.decoding.formats import COMPANIONS, DEVELOPED, RAW, RAW_TWINS, SIGNATURE_BYTES, identify
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import Listing, SourceError
from deixis.indexer.sources.outputs import DRAWN_ENDING

# Thumbnails, recycle bins and snapshots that NAS boxes and desktops leave among photos, in lower case.
_CLUTTER = frozenset(
    {
        *("@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx", "lost+found"),
        *("$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini"),
    }
)
_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()  # `os.fsencode`, without its cost


class Scan:
    """One pass over a folder, a file or an `s3://` prefix.

    Iterating yields (path relative to `root`, size, change stamp) for each photo, a folder at a time.
    Afterwards the attributes say what was passed over. `exclude` holds patterns as in `.gitignore`, and
    `skip` folders that are never entered.
    """

    def __init__(self, source: str, exclude: Sequence[str] = (), skip: Sequence[Path] = ()) -> None:
        if not source:
            raise UsageError("the source is an empty string: give a folder, a file or an s3:// prefix")
        self.root = locations.absolute(source)
        self.only: bytes | None = None  # the name, where the source is a single file in `root`
        self.error: str | None = None  # why the source itself cannot be reached
        self.unreadable: dict[bytes, str] = {}  # relative path (empty for the root): cause
        self.unsupported: Counter[str] = Counter()  # by extension
        self.paired = 0  # RAW files left to the JPEG beside them
        self._storage, self._skip = locations.storage(self.root), skip
        self._file: tuple[int, int] | None = None
        try:
            self._file = self._storage.stat(self.root)
        except OSError as error:
            self.error = self.unreadable[b""] = self._storage.reason(error)
        if self._file is not None:
            self.root, name = os.path.split(self.root)
            self.only = os.fsencode(name)
        self._excluded = _patterns(exclude, self.root) if exclude else None

    def __iter__(self) -> Iterator[tuple[bytes, int, int]]:
        if self.only is not None and self._file is not None:
            yield self.only, *self._file  # asked for by name, so no rule passes over it
        elif self.error is None:
            for listing in self._storage.walk(self.root, self._wanted, self._skip):
                for name, cause in listing.unreadable.items():
                    if not name or self._wanted(listing.folder + name):
                        self.unreadable[os.fsencode((listing.folder + name).rstrip("/"))] = cause
                files = listing.files
                for name in self._photos(listing):
                    yield (listing.folder + name).encode(*_ENCODING), *files[name]

    def covers(self, relative: bytes) -> bool:
        """Whether the finished scan looked where this file would be, so that not finding it means it went."""
        if self.only is not None:
            return relative == self.only
        while relative not in self.unreadable:
            if not relative or not self.unreadable:
                return True
            relative = relative.rpartition(b"/")[0]
        return False

    def _wanted(self, relative: str) -> bool:
        name = relative.rstrip("/").rpartition("/")[2]
        if name.startswith(".") or name.lower() in _CLUTTER:
            return False
        return not (self._excluded and self._excluded.match_file(_fold(relative)))

    def _photos(self, listing: Listing) -> list[str]:
        photos, raws, others = [], [], []
        for name in sorted(listing.files):
            if name[0] == "." or (self._excluded and not self._wanted(listing.folder + name)):
                continue
            if name.endswith(DRAWN_ENDING):
                continue
            stem, _, extension = name.lower().rpartition(".")
            if stem and extension in DEVELOPED:
                photos.append(name)
            elif stem and extension in RAW:
                raws.append(name)
            elif name.lower() not in _CLUTTER:
                others.append(name)
        if others:
            photos += self._misnamed(listing.folder, others)
        if not raws:
            return photos
        parts = (name.lower().rpartition(".") for name in photos if listing.files[name][0])
        twins = {stem for stem, _, extension in parts if extension in RAW_TWINS}
        alone = [name for name in raws if name.lower().rpartition(".")[0] not in twins]
        self.paired += len(raws) - len(alone)
        return sorted(photos + alone)

    def _misnamed(self, folder: str, names: list[str]) -> list[str]:
        """The files that are photos despite their names. The others are counted."""
        photos = []
        verdicts = self._storage.each(self._is_photo, [folder + name for name in names])
        for name, is_photo in zip(names, verdicts, strict=True):
            if is_photo:
                photos.append(name)
            else:
                self.unsupported[os.path.splitext(name)[1].lower() or "no extension"] += 1  # noqa: PTH122
        return photos

    def _is_photo(self, relative: str) -> bool:
        if relative.rpartition(".")[2].lower() in COMPANIONS:
            return False
        encoded = os.fsencode(relative)
        try:
            with locations.reading(locations.join(self.root, encoded)) as file:
                return identify(file.read(SIGNATURE_BYTES)) is not None
        except SourceError as error:
            self.unreadable[encoded] = error.reason
            return False


def _patterns(exclude: Sequence[str], root: str) -> GitIgnoreSpec:
    """Each pattern, and also what it means as a path, since that is what a shell completes."""
    lines, inside = [], root.rstrip("/") + "/"
    for pattern in filter(None, exclude):
        spellings = [pattern]
        if "/" in pattern and (path := locations.absolute(pattern)).startswith(inside):
            spellings.append("/" + path.removeprefix(inside))
        for spelling in spellings:
            # A folder may really be called "[old]" or "#1".
            lines += [spelling, spelling.replace("[", r"\[").replace("#", r"\#")]
    try:
        return GitIgnoreSpec.from_lines(map(_fold, lines))
    except ValueError as error:
        raise UsageError(f"cannot exclude: {error}") from error


def _fold(text: str) -> str:
    """Patterns ignore case, and whether an accent is a character of its own, as macOS once stored it."""
    return unicodedata.normalize("NFC", text).lower()
