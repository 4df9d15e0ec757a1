"""The labelled photos of one training run, with their features."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.exports.cache import cache_folder
from deixis.models.record import RECORD, Records
from deixis.training.data.judgements import Judgements
from deixis.training.data.labels import Judged, Labelled
from deixis.training.fitting import Trainer
from deixis.workers.indexing.job import index


@dataclass(frozen=True)
class Corpus:
    photos: Sequence[Labelled]
    records: Records

    def judgements(self) -> Judgements:
        return Judgements([[os.fspath(photo.path)] for photo in self.photos])


def split(photos: Sequence[Labelled], queries: Sequence[Judged]) -> tuple[list[Labelled], list[Labelled]]:
    """Return the photos that the networks learn from, and those that their scores' weights are fitted on.

    The second are the data sets that the queries or the true and false sentences are about. They are kept
    out of the first where that leaves any, since a model looks better than it is on photos it has seen.
    """
    seen, answers = (
        [photo for photo in photos if photo.is_seen],
        {a for each in queries for a in each.relevant},
    )
    sources = {photo.source for photo in seen if photo.choices or os.fspath(photo.path) in answers}
    judged = [photo for photo in seen if photo.source in sources]
    return [photo for photo in seen if photo.source not in sources] or seen, judged or seen


def with_full_paths(queries: Sequence[Judged], photos: Sequence[Labelled]) -> list[Judged]:
    """Return the queries with each photo named by its path. A name that fits no single photo is refused."""
    paths = [os.fspath(photo.path) for photo in photos if photo.is_seen]
    judgements = Judgements([[path] for path in paths])
    return [
        judged.renamed(lambda names: (paths[judgements.row(name)] for name in names)) for judged in queries
    ]


def with_features(
    photos: Sequence[Labelled], backbones: Backbones, store: Store | None, trainer: Trainer
) -> Corpus:
    """Return the photos with their records, which come from the index where it has them.

    The other photos are indexed once, into an index in the cache.
    """
    records = np.zeros(len(photos), RECORD)
    missing = _fill(records, photos, store, range(len(photos)))
    if missing:
        cache = cache_folder() / f"training-{backbones.key}"
        summary = index(
            [photos[row].path for row in missing],
            cache,
            detector=backbones.detector.name,
            scene=backbones.scene.name,
            retry_failed=True,
            progress=lambda stage, done, total: trainer.progress(stage, done, total or done),
        )
        reasons = {failure.path: failure.reason for failure in summary.failures}
        for row in _fill(records, photos, Store.open(cache), missing):
            photo = photos[row]
            reason = reasons.get(os.fspath(photo.path), "it could not be indexed")
            raise DeixisError(f"nothing was trained: {photo.place}: cannot use {photo.path}: {reason}")
    return Corpus(photos, records)


def _fill(
    records: Records, photos: Sequence[Labelled], store: Store | None, rows: Sequence[int]
) -> list[int]:
    """Copy the store's records into `rows` of `records`, and return the rows that it could not fill."""
    if store is None:
        return list(rows)
    numbers = {row: store.number_of_path(photos[row].path) for row in rows}
    lacking = store.lacking_cells()
    found = {row: number for row, number in numbers.items() if number is not None and not lacking[number]}
    records[list(found)] = store.records(found.values())
    return [row for row in rows if row not in found]
