"""The folders of indexes as a tree, a level at a time, with their counts of photos."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from deixis.indexer.metadata.terms import fold
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.paths import ancestry
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import ID
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.unicode_paths import equivalent_paths


@dataclass(frozen=True)
class Folder:
    path: str
    name: str
    photos: int  # in it and below it. Copies count once, unless they are in different indexes.
    has_folders: bool  # whether any of those photos is in a subfolder


Branches = Iterable[tuple[bytes, str, str]]
"""For each stored folder: its id, its path, and the path of the listed folder that it lies in."""


def subfolders(stores: Sequence[Store], parent: str | None, filters: Filters) -> list[Folder]:
    """Return, by name, the folders in `parent` that hold photos which pass the filters.

    With no parent, return the outermost sources, and the folders of any files that were indexed singly.
    """
    if parent is None:
        sources = {root.path.rstrip("/") for store in stores for root in store.roots()}
        known = {path for store in stores for path in store.database.read(_folder_paths).values()}
        branches = partial(_under_outermost, sources | known)
    else:
        branches = partial(_under_parent, stored_path(parent))
    counts, nested = Counter[str](), set[str]()
    for store in stores:
        own_counts, own_nested = store.database.read(partial(_count, branches, filters))
        counts.update(own_counts)
        nested |= own_nested
    folders = (
        Folder(path or "/", path.rpartition("/")[2] or "/", count, path in nested)
        for path, count in counts.items()
    )
    return sorted(folders, key=lambda folder: (fold(folder.name), folder.path))


def _folder_paths(tables: Transaction) -> dict[bytes, str]:
    return {folder_id: os.fsdecode(path) for folder_id, path in tables.items("folders")}


def _under_outermost(tops: set[str], tables: Transaction) -> Branches:
    for folder_id, path in _folder_paths(tables).items():
        yield folder_id, path, min(tops.intersection(ancestry(path)), key=len, default=path)


def _under_parent(parent: bytes, tables: Transaction) -> Branches:
    for top in equivalent_paths(tables, parent):
        for folder_id, path in tables.folders_under(top):
            if name := path[len(top) + 1 :].partition(b"/")[0]:
                yield folder_id, os.fsdecode(path), os.fsdecode(top + b"/" + name)


def _count(
    branches: Callable[[Transaction], Branches], filters: Filters, tables: Transaction
) -> tuple[dict[str, int], set[str]]:
    """Return each listed folder's count of photos, if it has any, and which have some in subfolders."""
    listed: dict[str, int] = {}
    # By folder id: the listed folder that it lies in, or -1, and whether it lies below that one.
    rows, is_below = np.full(tables.meta("next_folder"), -1), np.zeros(tables.meta("next_folder"), bool)
    for folder_id, path, top in branches(tables):
        [folder] = ID.unpack(folder_id)
        rows[folder], is_below[folder] = listed.setdefault(top, len(listed)), path != top
    places = tables.places()
    kept = filters.select(places, tables) & (rows[places["folder"]] >= 0)
    folders, numbers = places["folder"][kept], places["number"][kept]
    pairs = np.sort(rows[folders] << 32 | numbers)
    counts = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=len(listed))
    nested = np.bincount(rows[folders[is_below[folders]]], minlength=len(listed))
    return (
        {path: int(counts[row]) for path, row in listed.items() if counts[row]},
        {path for path, row in listed.items() if nested[row]},
    )
