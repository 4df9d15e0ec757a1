"""How often a sketch of a photo finds it: three of its labelled boxes, each moved by up to 10% of the frame.

The data set is `coco-test`, or the one that DEIXIS_SKETCH_SET names. Only its own photos are searched.
"""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from deixis.indexer.store.filters import Filters
from deixis.query.engine import Engine
from deixis.query.graph import Box, Query
from deixis.query.language.sketch import sketch

from .archives import DATA, real
from .report import Figure, main

type Thing = tuple[str, Box]
type Choice = Callable[[list[Thing], Random], list[Thing]]

THINGS, SHIFT, TOP = 3, 0.1, 10

# Each puts a photo's things in order, and the first three are drawn.
CHOICES: dict[str, Choice] = {
    "the three largest objects": lambda things, _: sorted(things, key=_area, reverse=True),
    "three at random of 0.5% of the frame or more": lambda things, random: [
        thing for thing in random.sample(things, len(things)) if _area(thing) >= 0.005
    ],
    "three at random of any size": lambda things, random: random.sample(things, len(things)),
}


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    folder = DATA / os.environ.get("DEIXIS_SKETCH_SET", "coco-test")
    yield from figures(Engine(real(work).folder), folder, 40 if quick else None)


def figures(engine: Engine, folder: Path, most: int | None = None) -> Iterator[Figure]:
    def found(photos: tuple[str, ...], queries: Iterator[str | Query]) -> float:
        answers = zip(photos, engine.search_many(queries, TOP, 0, Filters(str(folder))), strict=True)
        return (
            100 * sum(photo in {Path(hit.path).name for hit in hits} for photo, hits in answers) / len(photos)
        )

    for name, choice in CHOICES.items():
        photos, drawn = zip(*list(cases(folder, choice))[:most], strict=True)
        about = f"{len(photos):,} sketches of {folder.name}, {name}"
        yield Figure(f"{about}: photo in the top {TOP}", found(photos, map(sketch, drawn)), "%", "≥ 80")
        labels = (sketch(things).text for things in drawn)
        yield Figure("the same labels as a query, with no boxes", found(photos, labels), "%")


def cases(folder: Path, choice: Choice) -> Iterator[tuple[str, list[Thing]]]:
    """Yield the name and the sketch of each photo for which `choice` gives three things or more."""
    random = Random(0)
    for photo in map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines()):
        width, height = photo["width"], photo["height"]
        things: list[Thing] = []
        for labelled in photo["objects"]:
            x0, y0, x1, y1 = labelled["box"]
            if x0 < x1 and y0 < y1:
                things.append((labelled["name"], (x0 / width, y0 / height, x1 / width, y1 / height)))
        if len(chosen := choice(things, random)[:THINGS]) == THINGS:
            yield photo["photo"], [(label, _moved(box, random)) for label, box in chosen]


def _moved(box: Box, random: Random) -> Box:
    """Return the box shifted at random and clipped to the frame. A shift that loses it is drawn again."""
    while True:
        shift = [random.uniform(-SHIFT, SHIFT), random.uniform(-SHIFT, SHIFT)] * 2
        x0, y0, x1, y1 = (min(max(edge + by, 0), 1) for edge, by in zip(box, shift, strict=True))
        if x0 < x1 and y0 < y1:
            return x0, y0, x1, y1


def _area(thing: Thing) -> float:
    x0, y0, x1, y1 = thing[1]
    return (x1 - x0) * (y1 - y0)


if __name__ == "__main__":
    main(measure)
