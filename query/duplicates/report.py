"""Lists the groups of duplicate files in some indexes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from deixis.indexer.sources import locations
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.filters import Filters
from deixis.query.collection import StageProgress, matching_photos, with_all_copies
from deixis.query.duplicates.grouping import group_copies
from deixis.query.engine import Engine


@dataclass(frozen=True)
class DuplicateGroup:
    """Files that show one photo, the best copy first."""

    paths: tuple[str, ...]
    ids: tuple[str, ...]  # one for each path; files with the same bytes have the same id


def duplicates(
    indexes: Location | Sequence[Location],
    *,
    filters: Filters | None = None,
    progress: StageProgress | None = None,
) -> list[DuplicateGroup]:
    """Return the groups of exact and near copies among the photos that pass the filters, by first path."""
    with Engine(indexes) as engine:
        return find_duplicates(engine, filters, progress)


def find_duplicates(
    engine: Engine, filters: Filters | None, progress: StageProgress | None = None
) -> list[DuplicateGroup]:
    """Return what `duplicates` does, for indexes that are open."""
    photos = matching_photos(engine.stores, filters)

    def files(rows: Iterable[int]) -> dict[str, str]:
        found = (with_all_copies(photos[row], engine.stores) for row in rows)
        ids = {path: photo.id for photo in found for path in photo.paths}
        return _without_links(ids) if len(ids) > 1 else ids

    groups = group_copies(photos, engine.ranker.text, progress)
    grouped = set(chain.from_iterable(groups))
    # A photo that is like no other may still be in several files.
    alone = ([row] for row in range(len(photos)) if row not in grouped)
    found: list[DuplicateGroup] = []
    listed: set[str] = set()  # a photo that two indexes hold comes up twice
    for ids in map(files, chain(groups, alone)):
        if len(ids) > 1 and listed.isdisjoint(ids):
            found.append(DuplicateGroup(tuple(ids), tuple(ids.values())))
            listed.update(ids)
    return sorted(found, key=lambda group: group.paths)


def _without_links(ids: dict[str, str]) -> dict[str, str]:
    """Keep one path to each file, since deleting what a link leads to would lose the photo."""
    chosen: dict[str, str] = {}
    for path in ids:
        real = os.path.realpath(path) if locations.is_local(path) else path
        if real not in chosen or path == real:
            chosen[real] = path
    return {path: ids[path] for path in chosen.values()}
