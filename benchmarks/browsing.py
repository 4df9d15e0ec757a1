"""The server's routes for browsing a large archive: pages by date, facets, folders and suggestions."""

import time
from collections.abc import Iterator
from pathlib import Path

from fastapi.testclient import TestClient

from deixis.cli.server.access import Access
from deixis.cli.server.app import create_app
from deixis.indexer.store.reader import Store
from deixis.query.engine import Engine

from .archives import cache, sizes, synthetic
from .filters import tag
from .report import Figure, main

_PAGE = "search?k=120&stack=true"
# The second request of each pair is another one, so that it finds warm caches but no stored answer.
_REQUESTS = {
    "a page of the listing": (_PAGE, f"{_PAGE}&rating=2"),
    "the overview under a filter": ("overview?limit=50&rating=4", "overview?limit=50&place=country 1"),
    "a level of folders": ("folders", "folders?parent=/synthetic/0&rating=4"),
    "suggestions": ("suggestions", "suggestions?q=a dog and pe"),
}


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    store = synthetic(work, sizes(quick)[1])
    yield from tag(store)
    cache(store)
    yield from routes(store)


def routes(store: Store) -> Iterator[Figure]:
    engine = Engine(store.folder)
    engine.search("a dog")  # as `deixis serve` does before it listens
    client = TestClient(create_app(engine, Access()), "http://localhost/api")

    def milliseconds(path: str) -> float:
        began = time.perf_counter()
        client.get(path).raise_for_status()
        return 1000 * (time.perf_counter() - began)

    for name, (first, second) in _REQUESTS.items():
        yield Figure(f"{name}, of {store.count():,} photos, at first", milliseconds(first), "ms")
        yield Figure("- for another filter or text", milliseconds(second), "ms")
    depth = min(10_000, store.count() // 2)
    after = client.get(f"search?k={depth}").json()["next"]
    yield Figure(f"a page after the first {depth:,} photos", milliseconds(f"{_PAGE}&after={after}"), "ms")


if __name__ == "__main__":
    main(measure)
