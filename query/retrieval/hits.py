"""Merges the best photos of several indexes, and turns them into hits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from deixis.indexer.sources.locations import stored_path
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.indexer.store.unicode_paths import within_any_form
from deixis.models.fusion import Fusion
from deixis.models.odds import sigmoid
from deixis.query.hit import Hit
from deixis.query.ranking.matches import fragments_of, matches_of, rounded
from deixis.query.retrieval.retriever import RankedPhoto


def as_hits(
    ranked: Iterable[RankedPhoto],
    stores: Sequence[Store],
    filters: Filters | None,
    fusion: Fusion,
    explain: bool,
) -> Iterator[Hit]:
    """Yield a hit for each photo, in the given order. A photo that several indexes hold is one hit."""
    seen: set[str] = set()
    for each in ranked:
        photo = _with_all_copies(each, stores)
        if not photo.paths or photo.id in seen:  # one with no path was removed during the search
            continue
        seen.add(photo.id)
        scored, path = each.scored, _shown_path(photo, filters)
        width, height = scored.sizes[each.row].tolist()
        yield Hit(
            len(seen),
            path,
            rounded(sigmoid(each.logit).item()),
            width,
            height,
            *matches_of(scored, each.row),
            id=photo.id,
            captured=photo.captured and photo.captured.isoformat(),
            copies=tuple(other for other in photo.paths if other != path),
            shares={name: rounded(share[each.row]) for name, share in scored.shares.items()},
            fragments=fragments_of(scored, each.row, fusion) if explain else (),
        )


def _with_all_copies(ranked: RankedPhoto, stores: Sequence[Store]) -> Photo:
    [photo] = ranked.store.photos([ranked.number])
    paths = set(photo.paths)
    for store in stores:
        if store is not ranked.store and (twin := store.number_of_id(photo.id)) is not None:
            paths.update(store.photos([twin])[0].paths)
    return replace(photo, paths=tuple(sorted(paths)))


def _shown_path(photo: Photo, filters: Filters | None) -> str:
    """Return the path of a copy that lies in the folder that was asked for, if there is one."""
    if filters is None or filters.folder is None:
        return photo.path
    folder = stored_path(filters.folder)
    inside = tuple(path for path in photo.paths if within_any_form(stored_path(path), folder))
    return replace(photo, paths=inside or photo.paths).path
