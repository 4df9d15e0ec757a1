"""The best photos of several indexes, merged and turned into hits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.sources.locations import stored_path
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.indexer.store.unicode_paths import within_any_form
from deixis.models.odds import sigmoid
from deixis.models.record import RECORD, Floats
from deixis.models.regions import Regions
from deixis.query.hit import Hit
from deixis.query.ranking.encoded_query import Encoded
from deixis.query.ranking.matches import bindings, bound_fragments, rounded
from deixis.query.ranking.ranker import Ranker

_CHUNK = 256


class Shortlist:
    """From each index's photo numbers and log-odds, the `size` best of all."""

    def __init__(
        self,
        stores: Sequence[Store],
        found: Sequence[tuple[NDArray[np.int64], Floats]],
        size: int,
        filters: Filters | None,
    ) -> None:
        self._stores, self._folder = stores, filters.folder if filters else None
        best = np.argsort(-np.concatenate([scores for _, scores in found]), kind="stable")
        homes = np.repeat(np.arange(len(found)), [len(numbers) for numbers, _ in found])
        numbers = np.concatenate([numbers for numbers, _ in found])
        places = zip(homes[best].tolist(), numbers[best].tolist(), strict=True)
        self._places = list(islice(self._distinct(places) if len(stores) > 1 else places, size))

    def hits(self, ranker: Ranker, encoded: Encoded, k: int, min_score: float, explain: bool) -> list[Hit]:
        parts = [*ranker.fusion.weights[encoded.kind], *["fragments"] * explain]
        chunks = [self._regions(ranker, start) for start in range(0, len(self._places), _CHUNK)]
        scored = [ranker.score(encoded, regions, parts) for regions in chunks]
        shares = [ranker.fusion.shares(encoded.kind, each.terms) for each in scored]
        logits = np.concatenate([np.zeros(0), *(each.logits for each in scored)])
        scores = sigmoid(logits)
        hits: list[Hit] = []
        for place in np.argsort(-logits, kind="stable").tolist():
            if len(hits) == k or rounded(scores[place]) < min_score:
                break
            photo = self._photo(*self._places[place])
            if not photo.paths:  # removed since it was retrieved
                continue
            chunk, row = divmod(place, _CHUNK)
            width, height = chunks[chunk].sizes[row].tolist()
            path = self._shown(photo)
            hits.append(
                Hit(
                    len(hits) + 1,
                    path,
                    rounded(scores[place]),
                    width,
                    height,
                    *bindings(encoded.query, scored[chunk], row, width, height),
                    id=photo.id,
                    captured=photo.captured and photo.captured.isoformat(),
                    copies=tuple(other for other in photo.paths if other != path),
                    shares={name: rounded(share[row]) for name, share in shares[chunk].items()},
                    fragments=bound_fragments(scored[chunk], row, chunks[chunk].boxes[row], width, height),
                )
            )
        return hits

    def _distinct(self, places: Iterator[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """A photo that two indexes hold is one hit."""
        seen: set[str] = set()
        for home, number in places:
            [photo] = self._stores[home].photos([number])
            if photo.id not in seen:
                seen.add(photo.id)
                yield home, number

    def _regions(self, ranker: Ranker, start: int) -> Regions:
        homes, numbers = np.array(self._places[start : start + _CHUNK]).T
        records = np.empty(len(numbers), RECORD)
        for home, store in enumerate(self._stores):
            own = store.records(numbers[homes == home])
            if store.heads_version != ranker.heads.version:
                ranker.heads.categorise(own)
            records[homes == home] = own
        return Regions(records)

    def _photo(self, home: int, number: int) -> Photo:
        [photo] = self._stores[home].photos([number])
        paths = set(photo.paths)
        for store in self._stores:
            if store is not self._stores[home] and (twin := store.number_of_id(photo.id)) is not None:
                paths.update(store.photos([twin])[0].paths)
        return replace(photo, paths=tuple(sorted(paths)))

    def _shown(self, photo: Photo) -> str:
        """Of several copies, one that lies in the folder that was asked for."""
        if self._folder is None:
            return photo.path
        folder = stored_path(self._folder)
        inside = tuple(path for path in photo.paths if within_any_form(stored_path(path), folder))
        return replace(photo, paths=inside or photo.paths).path
