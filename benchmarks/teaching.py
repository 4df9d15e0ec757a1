"""How well a word is learned from five boxes, and from 20 more marks on its own top hits.

Every class of `coco-test` that has 20 photos or more is taught under a made-up name, in a copy of the index.
A box is the largest instance in a random photo of the class. Only the set's own photos are searched.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from random import Random
from statistics import mean
from time import perf_counter

import numpy as np

from deixis.indexer.store.filters import Filters
from deixis.indexer.upkeep.backup import backup
from deixis.models.boxes import area
from deixis.query.engine import Engine
from deixis.query.graph import Box, Query
from deixis.query.hit import Hit
from deixis.query.teaching.marks import Mark
from deixis.query.teaching.teacher import teach

from .archives import DATA, real
from .report import Figure, main

NAME, BOXES, MARKS, LEAST_PHOTOS, DEPTH = "zorbex", 5, 20, 20, 100

_TARGETS = {"five boxes": "≥ 72", "20 more marks, with boxes": "≥ 78", "20 more marks, without": "≥ 78"}


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        yield from figures(backup(real(work).folder, folder).folder, DATA / "coco-test", 3 if quick else None)


def figures(index: Path, folder: Path, most: int | None = None) -> Iterator[Figure]:
    """Yield the means over the classes. The index is left with the last of them as a word."""
    measured = defaultdict[tuple[str, str], list[float]](list)
    with Engine(index) as engine:
        for name, boxes in list(_classes(folder).items())[:most]:
            for way, unit, value in _class_figures(engine, Filters(str(folder)), name, boxes):
                measured[way, unit].append(value)
    for (way, unit), values in measured.items():
        target = _TARGETS.get(way, "") if unit == "mAP" else ""
        yield Figure(f"{len(values)} classes of {folder.name}: {way}", mean(values), unit, target)


def _class_figures(
    engine: Engine, filters: Filters, name: str, boxes: dict[str, Box]
) -> Iterator[tuple[str, str, float]]:
    """Yield one class's figures. All leave out the five example photos, and some the marked photos too."""
    index, shown = engine.stores[0].folder, Random(name).sample(sorted(boxes), BOXES)
    first = [Mark(path, boxes[path]) for path in shown]

    def search(query: str | Query) -> list[Hit]:
        hits = engine.search(query, DEPTH + BOXES + MARKS, 0, filters)
        return [hit for hit in hits if hit.path not in shown]

    relevant = boxes.keys() - shown
    yield "the class's own name", "mAP", _average_precision(search(name), relevant)
    yield "one --like --box", "mAP", _average_precision(search(engine.learn(first[:1])), relevant)
    start = perf_counter()
    teach(NAME, first, index, replace=True)
    yield "teaching five boxes", "s", perf_counter() - start
    yield "five boxes", "mAP", _average_precision(hits := search(NAME), relevant)
    for way, query in {"the class's own name": name, "five boxes": NAME}.items():
        passed = {hit.path for hit in engine.search(query, 2_000, None, filters)} - {*shown}
        yield (
            f"{way}, at the default cut-off",
            "F1",
            200 * len(passed & relevant) / (len(passed) + len(relevant)),
        )
    marked = {hit.path for hit in hits[:MARKS]}
    if unmarked := relevant - marked:
        yield "five boxes, on the unmarked photos", "mAP", _average_precision(hits[MARKS:], unmarked)
    for way, boxed in {"20 more marks, with boxes": True, "20 more marks, without": False}.items():
        more = [Mark(h.path, h.matches[0].box if boxed else None, h.path in boxes) for h in hits[:MARKS]]
        teach(NAME, first + more, index, replace=True)
        yield way, "mAP", _average_precision(better := search(NAME), relevant)
        if unmarked:
            rest = [hit for hit in better if hit.path not in marked]
            yield f"{way}, on the unmarked photos", "mAP", _average_precision(rest, unmarked)


def _average_precision(hits: Sequence[Hit], relevant: Set[str]) -> float:
    right = np.array([hit.path in relevant for hit in hits[:DEPTH]])
    precisions = right.cumsum() / np.arange(1, len(right) + 1)
    return 100 * precisions[right].sum() / min(len(relevant), DEPTH)


def _classes(folder: Path) -> dict[str, dict[str, Box]]:
    """Return, for each class with enough photos, its largest box in each of them."""
    classes = defaultdict[str, dict[str, Box]](dict)
    for photo in map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines()):
        for thing in sorted(photo["objects"], key=lambda thing: area(np.array(thing["box"]))):
            classes[thing["name"]][str((folder / "photos" / photo["photo"]).resolve())] = tuple(thing["box"])
    return {name: boxes for name, boxes in sorted(classes.items()) if len(boxes) >= LEAST_PHOTOS}


if __name__ == "__main__":
    main(measure)
