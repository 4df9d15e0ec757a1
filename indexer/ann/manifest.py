"""The list of an index's FAISS files. Replacing it is the one step that publishes them."""

import json
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from deixis.drafts import copy_permissions, replacing, sync_folder
from deixis.indexer.store.layout import STORE_FILE
from deixis.indexer.store.reader import Store

FOLDER = "faiss"
MANIFEST = "manifest.json"

_FORMAT = 2  # raise it when the files' meaning changes: the next run then builds them again


@dataclass(frozen=True)
class SegmentFile:
    name: str  # a name is never reused, so a reader that has mapped the file is safe
    size: int
    crc: int


@dataclass(frozen=True)
class Segment:
    """The FAISS files of the photos, numbered from `start` up to `stop`, that had a record at build time."""

    start: int
    stop: int
    photos: int
    last: str  # the last photo's hash, which tells this store from a copy that has diverged
    files: dict[str, SegmentFile] = field(hash=False)  # regions, scenes and table

    def fault(self, store: Store) -> str | None:
        """Return why the segment is unusable, as far as can be told without reading its files, or None."""
        if self.stop > store.end() or store.photos([self.stop - 1])[0].id not in (self.last, ""):
            return f"the FAISS files from photo {self.start:,} on were made from another copy of the store"
        for file in self.files.values():
            try:
                size = (store.folder / FOLDER / file.name).stat().st_size
            except OSError as error:
                return f"{FOLDER}/{file.name} cannot be read: {error.strerror}"
            if size != file.size:
                return f"{FOLDER}/{file.name} has {size:,} bytes in place of {file.size:,}"
        return None


@dataclass(frozen=True)
class Manifest:
    segments: tuple[Segment, ...] = ()  # ascending and disjoint; searches scan the photos that are in none
    pruned: int = 0  # how many records the store had dropped when the segments were last counted
    fault: str | None = None  # why the manifest on disk was ignored

    @classmethod
    def read(cls, store: Store) -> "Manifest":
        """Return the index's manifest, or an empty one if it is missing, damaged or from another index."""
        try:
            saved = json.loads((store.folder / FOLDER / MANIFEST).read_bytes())
            if saved["crc"] != _crc(saved["contents"]):
                raise ValueError("it fails its checksum")
            contents = saved["contents"]
            if (contents["format"], contents["store"]) != (_FORMAT, store.id):
                raise ValueError("it belongs to another index, or to another version of Deixis")
            return cls(tuple(map(_segment, contents["segments"])), contents["pruned"])
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, KeyError, TypeError) as error:
            return cls(fault=f"{FOLDER}/{MANIFEST} cannot be used: {error}")

    @classmethod
    def inspect(
        cls, store: Store, fault: Callable[[Segment, Store], str | None] = Segment.fault
    ) -> tuple["Manifest", dict[Segment, str]]:
        """Return the manifest, and the fault of each segment that has one.

        This needs no lock: if a writer replaces the manifest meanwhile, it starts again.
        """
        while True:
            manifest = cls.read(store)
            faults = {segment: found for segment in manifest.segments if (found := fault(segment, store))}
            if not faults or cls.read(store) == manifest:
                return manifest, faults

    def write(self, store: Store) -> None:
        """Replace the manifest. After a crash, either the old one or the new is there, with its files."""
        folder = store.folder / FOLDER
        segments = [asdict(segment) for segment in self.segments]
        contents = {"format": _FORMAT, "store": store.id, "pruned": self.pruned, "segments": segments}
        sync_folder(folder)  # the segments' names must be on the disk before the list that has them
        with replacing(folder / MANIFEST, 0o600) as file:
            copy_permissions(store.folder / STORE_FILE, file.fileno())
            file.write(json.dumps({"contents": contents, "crc": _crc(contents)}, indent=1).encode())
        sync_folder(folder)

    def delete_unlisted(self, store: Store) -> None:
        """Delete the segment files that are not listed: replaced ones, and those that a crash left."""
        listed = {file.name for segment in self.segments for file in segment.files.values()}
        for path in (store.folder / FOLDER).glob("*"):
            if path.suffix in (".regions", ".scenes", ".table", ".new") and path.name not in listed:
                path.unlink()


def _segment(saved: dict[str, Any]) -> Segment:
    files = {part: SegmentFile(**file) for part, file in saved.pop("files").items()}
    return Segment(**saved, files=files)


def _crc(contents: object) -> int:
    return zlib.crc32(json.dumps(contents).encode())
