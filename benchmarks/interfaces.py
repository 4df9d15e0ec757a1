"""Each kind of search through Python, HTTP and the command line, on a small archive and a large one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient

from deixis.cli.server.access import Access
from deixis.cli.server.app import create_app
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.engine import Engine
from deixis.query.language.sketch import sketch
from deixis.query.retrieval.photo_features import PhotoId
from deixis.query.teaching.marks import Mark

from .archives import cache, real, sizes, synthetic
from .commands import command_seconds
from .report import Figure, main

_BOX = (0.1, 0.4, 0.5, 0.9)


@dataclass(frozen=True)
class _Search:
    """One search as each interface takes it. Each has other words, so that none finds them remembered."""

    python: Callable[[], object]
    body: dict[str, Any]
    arguments: list[str]


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    for store in (real(work), synthetic(work, sizes(quick)[1])):
        cache(store)
        with Engine(store.folder) as engine:
            engine.search("a boy throwing a red ball")  # loads both text towers
            client = TestClient(create_app(engine, Access()), "http://localhost/api")
            for kind, search in _searches(engine, store, real(work)).items():
                name = f"{kind}, {store.count():,} photos"
                yield Figure(f"{name}: Python", _milliseconds(search.python), "ms")
                post = partial(client.post, "search", json=search.body)
                yield Figure("- HTTP", _milliseconds(lambda post=post: post().raise_for_status()), "ms")
                seconds = command_seconds(store, "search", *search.arguments, runs=1)
                yield Figure("- the whole command", 1000 * seconds, "ms")


def _searches(engine: Engine, store: Store, files: Store) -> dict[str, _Search]:
    """Return the searches by kind. The command's examples are the files of the index `files`."""
    ids = [photo.id for photo in store.photos(store.numbers(0, 8))]
    photos, paths = list(map(PhotoId, ids)), [photo.path for photo in files.photos(files.numbers(0, 4))]

    def worded(texts: tuple[str, str, str], flags: list[str], **options: Any) -> _Search:
        return _Search(
            partial(engine.search, texts[0], **options), {"query": texts[1]} | options, [texts[2], *flags]
        )

    marks = [Mark(photos[2]), Mark(photos[3], right=False)]
    return {
        "a pair": worded(("a sheep left of a fence", "a lamp above a sofa", "a bowl right of a spoon"), []),
        "a sentence": worded(
            ("a girl feeds a goat", "a chef slices bread in a kitchen", "two men carry a ladder"), []
        ),
        "--stack": worded(("a bear", "a train", "a pizza"), ["--stack"], stack=True),
        "--sort newest": worded(("a zebra", "a surfboard", "a clock"), ["--sort", "newest"], sort="newest"),
        "-k 1000": worded(("a bench", "a plate", "a shirt"), ["-k", "1000"], k=1000),
        "a listing": _Search(partial(engine.search, filters=Filters(shape="vertical")), {}, []),
        "a sketch": _Search(
            partial(engine.search, sketch([("cow", _BOX)])),
            {"sketch": [{"label": "bus", "box": _BOX}]},
            ["--sketch", f"skier={','.join(map(str, _BOX))}"],
        ),
        "--like": _Search(
            lambda: engine.search(engine.like(photos[0])), {"like": {"photo": ids[4]}}, ["--like", paths[0]]
        ),
        "--arrangement": _Search(
            lambda: engine.search(engine.arrangement(photos[1])),
            {"arrangement": {"photo": ids[5]}},
            ["--arrangement", paths[1]],
        ),
        "marks": _Search(
            lambda: engine.search(engine.learn(marks, "a woman")),
            {"query": "a man", "like": [{"photo": ids[6]}], "unlike": [{"photo": ids[7]}]},
            ["a child", "--like", paths[2], "--unlike", paths[3]],
        ),
    }


def _milliseconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - began)


if __name__ == "__main__":
    main(measure)
