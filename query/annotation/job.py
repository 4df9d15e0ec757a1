"""The annotation job: the instances of named things are streamed into a file, and counted."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath

from deixis.errors import UsageError
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import media_counts
from deixis.models.heads import HeadsChoice
from deixis.query.annotation.coco import write_coco
from deixis.query.annotation.instances import MIN_SCORE, AnnotatedPhoto, name_queries
from deixis.query.annotation.yolo import write_yolo
from deixis.query.collection import StageProgress
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.lists.table_writer import Columns, write_rows

LIKELY = 0.5  # the score from which an instance is more likely right than wrong

_YOLO_MIN_SCORE = 0.3  # its labels have no scores, so every box is taken for true
_COLUMNS: Columns = {
    "path": bytes,
    "name": str,
    "score": float,
    "box": [float],
    "width": int,
    "height": int,
    "id": str,
}


@dataclass
class NameCounts:
    instances: int = 0
    photos: int = 0  # that hold any of those
    likely: int = 0  # instances that score LIKELY or more


@dataclass
class AnnotationSummary:
    counts: dict[str, NameCounts]  # by name
    min_score: float
    photos: int = 0  # with instances or none

    def add(self, photo: AnnotatedPhoto) -> None:
        self.photos += 1
        for instance in photo.instances:
            self.counts[instance.name].instances += 1
            self.counts[instance.name].likely += instance.score >= LIKELY
        for name in {instance.name for instance in photo.instances}:
            self.counts[name].photos += 1


def annotate(
    names: str | Sequence[str],
    out: Location,
    indexes: Location | Sequence[Location],
    *,
    min_score: float | None = None,
    query: str | Query | None = None,
    query_min_score: float | None = None,
    filters: Filters | None = None,
    stack: bool = False,
    heads: HeadsChoice = None,
    progress: StageProgress | None = None,
    notify: Callable[[str], object] = lambda message: None,
) -> AnnotationSummary:
    """Write every instance of the named things to `out`, in flat memory, and return the counts.

    The suffix chooses the format: .json is COCO, .yaml is YOLO, and .parquet, .csv and .jsonl have a row for
    each instance. `heads` is as for `Engine`, and the other arguments are those of `Engine.instances`.
    """
    out, names = os.fspath(out), list(name_queries(names))
    if (writer := _WRITERS.get(PurePath(out).suffix.lower())) is None:
        raise UsageError(
            f"{out}: the output's name must end in .json (COCO), .yaml (YOLO), .parquet, .csv or .jsonl"
        )
    if min_score is None:
        min_score = _YOLO_MIN_SCORE if writer is write_yolo else MIN_SCORE
    summary = AnnotationSummary({name: NameCounts() for name in names}, min_score)
    with Engine(indexes, heads=heads) as engine, writer(out, names) as write:
        if engine.notice:
            notify(engine.notice)
        if not (filters and filters.media) and media_counts(engine.stores).videos:
            notify("Videos are left out: only photos are annotated.")
        for photo in engine.instances(names, min_score, query, query_min_score, filters, stack, progress):
            write(photo)
            summary.add(photo)
    return summary


@contextmanager
def _write_table(path: str, names: Sequence[str]) -> Iterator[Callable[[AnnotatedPhoto], None]]:
    def write(photo: AnnotatedPhoto) -> None:
        for instance in photo.instances:
            write_row(vars(photo) | vars(instance))

    with write_rows(path, _COLUMNS, "a table of instances", None) as write_row:
        yield write


_WRITERS = {
    ".json": write_coco,
    **dict.fromkeys((".yaml", ".yml"), write_yolo),
    **dict.fromkeys((".parquet", ".csv", ".jsonl", ".ndjson"), _write_table),
}
