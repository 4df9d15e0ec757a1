"""Relocates or removes a folder of an index, without computing any features."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deixis.errors import DeixisError, UsageError
from deixis.indexer.ann import segments
from deixis.indexer.sources import locations
from deixis.indexer.sources.exclusions import Exclusion, ExclusionMatcher, read_exclusions, write_exclusions
from deixis.indexer.sources.folder_records import read_folder_records, write_folder_records
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.paths import is_within
from deixis.indexer.sources.patterns import rebase
from deixis.indexer.sources.root import Root, read_roots
from deixis.indexer.sources.spool import Spool
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.layout import FAILED, FILE, ID, folder_key
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.erase import erase_remnants
from deixis.indexer.upkeep.prune import prune_features

_SAMPLE = 100  # files that are looked for in the new place


def relocate(index: str | os.PathLike[str], old: str, new: str) -> int:
    """Record, in one transaction, that a folder is now somewhere else. Returns the number of its files."""
    old = Store.open(index).as_stored(old)
    source, target = stored_path(old), stored_path(new)

    def moved(path: bytes) -> bytes:
        return target + path[len(source) :]

    def move(tables: Transaction) -> int:
        folders = list(tables.folders_under(source))
        for _, path in folders:
            tables.delete("folder_ids", folder_key(path))
        for folder_id, path in folders:
            if tables.get("folder_ids", folder_key(moved(path))):
                raise DeixisError(
                    f"the index already has photos in {os.fsdecode(moved(path))}. Run `deixis index` on "
                    "the new place, which reuses the features, and `deixis remove` on the old one."
                )
            tables.put("folder_ids", folder_key(moved(path)), folder_id)
            tables.put("folders", folder_id, moved(path))
        edit = Edit(tables)
        roots = _roots_within(tables, source)
        for root in roots:
            edit.remove_root(root.path)
        # A folder that moves out of a source becomes a source itself.
        above = (root.scanned for root in read_roots(tables) if is_within(os.fsdecode(source), root.path))
        for root in roots or [Root(old, max(above, default=""))]:
            edit.set_root(replace(root, path=os.fsdecode(moved(stored_path(root.path))), unavailable=None))
        _move_exclusions_and_records(tables, os.fsdecode(source), os.fsdecode(target))
        return sum(1 for folder_id, _ in folders for _ in tables.items("files", folder_id))

    def sample(tables: Transaction) -> list[tuple[bytes, int]]:
        keys = islice(tables.files_under(source), _SAMPLE)
        return [(moved(tables.path(key)), FILE.unpack_from(tables.require("files", key))[0]) for key in keys]

    with Writer.open(index) as writer:
        _require_held(writer.store, old)
        files = writer.store.database.read(sample)
        if files[0][0] == target:
            raise DeixisError(f"{old} is a file: give the folder that moved")
        if not any(
            (found := locations.try_stat(os.fsdecode(path))) and found[0] == size for path, size in files
        ):
            raise DeixisError(
                f"{new} does not hold the photos of {old}: "
                f"{os.fsdecode(files[0][0])}, for one, is not there or is another file"
            )
        return writer.store.database.write(move)


def remove(
    index: str | os.PathLike[str], source: str, prune: bool = False, progress: segments.Progress | None = None
) -> tuple[int, int]:
    """Take a folder or a file out of the results, and keep it out of later runs.

    Returns the numbers of files, and of photos pruned.
    """
    if not source:
        raise UsageError("the source is an empty string: give a folder, a file or an s3:// prefix")
    with Writer.open(index) as writer:
        files = sum(_remove(writer, path, prune) for path in writer.store.equivalent_paths(source))
        pruned = prune_features(writer) if prune else 0
        if prune:
            erase_remnants(writer, progress)
        segments.publish(writer.store, progress)
    return files, pruned


def _remove(writer: Writer, source: str, prune: bool) -> int:
    """Remove a path and return the number of its files. For pruning, it may have been removed before."""
    top, keys = stored_path(source), Spool[bytes]()
    removal = Exclusion(os.fsdecode(top), removed=True)

    def collect(tables: Transaction) -> list[Root]:
        excluded, linked = ExclusionMatcher([removal]), set[bytes]()
        for key in tables.files_under(top):
            keys.append(key)
            linked.update(_linked_copies(tables, key, excluded, removal.path))
        for key in linked:
            keys.append(key)
        return _roots_within(tables, top)

    def remember(tables: Transaction) -> None:
        write_exclusions(tables, [*read_exclusions(tables), removal])
        records = read_folder_records(tables)
        write_folder_records(
            tables, {path: records[path] for path in records if not is_within(path, removal.path)}
        )

    roots = writer.store.database.read(collect)
    if not roots and not (prune and removal in writer.store.database.read(read_exclusions)):
        _require_held(writer.store, source)
    writer.store.database.write(remember)
    writer.edit(keys, Edit.remove)
    writer.edit((root.path for root in roots), Edit.remove_root)
    return len(keys)


def _move_exclusions_and_records(tables: Transaction, old: str, new: str) -> None:
    """Move a folder's exclusions and records, and give it the patterns that held in it from above."""

    def moved(path: str) -> str:
        return new + path[len(old) :] if is_within(path, old) else path

    exclusions = []
    for each in read_exclusions(tables):
        if each.removed and each.path == new:
            continue  # the folder that was removed from there has given way to this one
        exclusions.append(replace(each, path=moved(each.path)))
        is_above = each.path != old and is_within(old, each.path)
        if is_above and each.pattern and (inherited := rebase(each.pattern, old[len(each.path) :])):
            exclusions.append(Exclusion(new, inherited))
    write_exclusions(tables, exclusions)
    write_folder_records(tables, {moved(path): each for path, each in read_folder_records(tables).items()})


def _linked_copies(tables: Transaction, key: bytes, excluded: ExclusionMatcher, top: str) -> Iterator[bytes]:
    """Yield the keys of the files outside `top` that hold the same photo and are links into `excluded`."""
    number = FILE.unpack_from(tables.require("files", key))[2]
    for link, _ in tables.items("paths", ID.pack(number)) if number != FAILED else ():
        copy = link[ID.size :]
        if (
            copy != key
            and not is_within(path := os.fsdecode(tables.path(copy)), top)
            and excluded.of_file(path)
        ):
            yield copy


def _roots_within(tables: Transaction, top: bytes) -> list[Root]:
    return [root for root in read_roots(tables) if is_within(root.path, os.fsdecode(top))]


def _require_held(store: Store, path: str) -> None:
    if not store.holds(path):
        raise DeixisError(
            f"the index has no photos under {locations.absolute(path)}. `deixis status` lists its sources."
        )
