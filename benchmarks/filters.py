"""Searches with metadata filters and names, the overview, and what reading metadata adds to indexing."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np

from deixis.indexer.decoding.decode import decode
from deixis.indexer.metadata.fields import Metadata, NamedRegion
from deixis.indexer.metadata.places import locate
from deixis.indexer.metadata.read import read_metadata
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.tags import Tags
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.overview import overview
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.retrieval import column_cache, phrase_search
from deixis.workers.indexing.photo_worker import hash_picture

from .archives import ALBUM, DATA, FIRST_DAY, cache, sizes, synthetic
from .queries import by_kind
from .report import Figure, main

_FILTERS = {
    "a common keyword": Filters(keyword="keyword 1"),
    "a rare keyword": Filters(keyword="keyword 300"),
    "part of a name": Filters(person="2"),
    "a place": Filters(place="country 1"),
    "a maker of cameras": Filters(camera="maker 1"),
    "a rating": Filters(rating=4),
    "a shape": Filters(shape="horizontal"),
}
# Each is searched for "a person", and for people who are tagged in many photos and in few.
_ABOUT_SOMEONE = [
    *("{} left of a cake", "{} right of a table", "an umbrella above {}", "{} on the left"),
    *("{} holding a bottle", "{} riding a horse", "{} and a dog", "{} without a hat"),
]
_NAMES = {"a common name": "Person 1", "a rarer name": "Person 20", "a rare name": "Person 500"}
_MODEL_SIDE = 768


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    yield from _reading()
    store = synthetic(work, sizes(quick)[1])
    yield from tag(store)
    cache(store)
    tags, name = Tags(store), f"{store.count():,} synthetic photos"
    yield Figure(f"the overview of {name}", _seconds(partial(overview, store)), "s", "< 1")
    yield Figure("- photos with a word", 1000 * _seconds(partial(tags.with_words, "keyword 1")), "ms")
    named = tags.with_value("person", "person 1")[:1000]
    yield Figure(
        "- named regions", 1e6 * _seconds(partial(tags.named_regions, named)) / len(named), "µs a photo"
    )
    queries = list(chain.from_iterable(by_kind().values()))[:: 11 if quick else 2]
    for label, filters in _FILTERS.items():
        share, selecting = store.matching(filters).mean(), _seconds(partial(store.matching, filters))
        ratio = _slowdown(store, queries, queries, filters=filters)
        yield Figure(f"a search of {name} with {label} ({share:.2%} pass)", ratio, "x", "<= 1.3")
        yield Figure("- and once, to select those photos", 1000 * selecting, "ms")
    yield Figure("a search with --stack", _slowdown(store, queries, queries, stack=True), "x", "<= 1.3")
    unnamed = [text.format("a person") for text in _ABOUT_SOMEONE]
    for label, person in _NAMES.items():
        share = len(tags.with_value("person", person)) / store.count()
        ratio = _slowdown(store, unnamed, [text.format(person) for text in _ABOUT_SOMEONE])
        yield Figure(f'a search with {label} ({share:.2%} have it) for "a person"', ratio, "x", "<= 1.3")


def _slowdown(store: Store, plain: Sequence[Query | str], varied: Sequence[Query | str], **how: Any) -> float:
    """Return the ratio of two kinds of search's median times, with no phrase remembered."""
    with (
        patch.object(phrase_search, "CACHE_BYTES", 0),
        patch.object(column_cache, "CACHE_BYTES", 0),
        Engine(store.folder) as engine,
    ):

        def median(queries: Sequence[Query | str], **how: Any) -> float:
            return float(np.median([_seconds(partial(engine.search, one, 10, 0, **how)) for one in queries]))

        ratios = [median(varied, **how) / median(plain) for _ in range(2)]
    return ratios[-1]  # the first round maps the pages


def _seconds(job: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    job()
    return clock() - began


def _reading() -> Iterator[Figure]:
    """Yield the CPU time that real, tagged photos take beyond decoding and the models."""
    files = [path.read_bytes() for path in sorted((DATA / "media").glob("*.jpg"))]
    pictures, found = [decode(data, _MODEL_SIDE) for data in files], list(map(read_metadata, files))
    positions = [(one.latitude, one.longitude) for one in found if one.latitude and one.longitude]
    yield Figure("loading the places, once a run", _seconds(partial(locate, 1.0, 1.0)), "s")
    steps = {
        "reading a photo's metadata": [partial(read_metadata, data) for data in files],
        "hashing its picture": [partial(hash_picture, picture) for picture in pictures],
        "finding its place": [partial(locate, *position) for position in positions],
    }
    for label, jobs in steps.items():
        yield Figure(label, 1000 * fmean(_seconds(job, time.process_time) for job in jobs), "ms of CPU")


def tag(store: Store) -> Iterator[Figure]:
    """Give the photos metadata, unless an earlier run has."""
    if store.database.read(lambda tables: tables.count("metadata")) >= store.count():
        return
    spent, numbers = 0.0, store.numbers()
    with Writer.open(store.folder) as writer:
        for album in np.split(numbers, range(ALBUM, len(numbers), ALBUM)):
            results = [
                FileResult(photo.paths[0], bytes.fromhex(photo.id), metadata=_metadata(number))
                for number, photo in zip(album.tolist(), store.photos(album), strict=True)
                if photo.paths
            ]
            spent += _seconds(partial(writer.commit, results))
    yield Figure("storing its metadata", 1000 * spent / len(numbers), "ms")


def _metadata(number: int) -> Metadata:
    """Return tags that follow Zipf's law, as people's do. An album has one day and one place."""
    photo, album = Random(number), Random(number // ALBUM)

    def drawn(name: str, values: int, random: Random = photo) -> str:
        return f"{name} {int(values ** random.random())}"

    day = FIRST_DAY + timedelta(number // ALBUM)
    people = tuple({drawn("Person", 2000) for _ in range(photo.randrange(3))})
    return Metadata(
        taken=f"{day}T{photo.randrange(24):02}:{photo.randrange(60):02}:00",
        caption=" ".join(drawn("word", 30_000) for _ in range(photo.choice((0, 0, 8)))) or None,
        keywords=tuple({drawn("Keyword", 20_000) for _ in range(5)}),
        people=people,
        regions=tuple(NamedRegion(name, (0.4, 0.2, 0.6, 0.5)) for name in people),
        rating=photo.randrange(6),
        camera=f"{drawn('Maker', 10)} {drawn('Model', 20)}",
        town=drawn("Town", 5000, album),
        country=drawn("Country", 60, album),
    )


if __name__ == "__main__":
    main(measure)
