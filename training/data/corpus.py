"""The labelled photos of one training run, with their features."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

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
    """The photos that the models of sentences learn from, and those that their scores are weighed on.

    The second are the data sets that the queries are about, or else those with objects. They are kept
    out of the first where that leaves any, since a model looks better than it is on photos it has seen.
    """
    seen = [photo for photo in photos if photo.is_seen]
    names = {PurePath(name).name for judged in queries for name in judged.relevant}
    sources = {p.source for p in seen if (p.path.name in names if queries else p.objects is not None)}
    held = [photo.source in sources for photo in seen]
    judged = [photo for photo, is_held in zip(seen, held, strict=True) if is_held]
    described = [photo for photo, is_held in zip(seen, held, strict=True) if photo.captions and not is_held]
    return described or seen, judged or seen


def with_features(
    photos: Sequence[Labelled], backbones: Backbones, store: Store | None, trainer: Trainer
) -> Corpus:
    """From the index where it has them. The others are extracted once, into an index in the cache."""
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
    """Returns the rows that the store could not fill."""
    if store is None:
        return list(rows)
    numbers = {row: store.number_of_path(photos[row].path) for row in rows}
    found = {row: number for row, number in numbers.items() if number is not None}
    records[list(found)] = store.records(found.values())
    return [row for row in rows if row not in found]
