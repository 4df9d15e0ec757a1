"""`deixis serve`: what HTTP adds to a search, 16 clients at once, and thumbnails of large photos."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import numpy as np
import psutil
import skimage.data
from PIL import Image

from deixis.indexer.store.reader import Store
from deixis.query.engine import Engine
from deixis.workers.indexing.job import index

from .archives import real, sizes, synthetic
from .queries import by_kind
from .replay import Replay
from .report import Figure, main

CLIENTS = 16
BROWSER_CONNECTIONS = 6


class Client:
    """One connection that is kept alive. It uses the standard library's client, which adds the least time."""

    def __init__(self, address: str) -> None:
        self._connection = HTTPConnection(address, timeout=120)

    def get(self, path: str) -> bytes:
        self._connection.request("GET", path)
        response = self._connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise HTTPException(f"{path}: {response.status} {body!r}")
        return body

    def search(self, text: str) -> list[object]:
        return json.loads(self.get(f"/api/search?{urlencode({'q': text, 'min_score': 0})}"))["hits"]

    def close(self) -> None:
        self._connection.close()


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    queries = chain.from_iterable(found for kind, found in by_kind().items() if kind != "sketch")
    texts, store, size = [query.text for query in queries], real(work), sizes(quick)[0]
    for name, searched in (
        (f"{store.count():,} real", store),
        (f"{size:,} synthetic", synthetic(work, size)),
    ):
        with _serving(searched.folder) as (address, _):
            yield from _overhead(f"{name} photos", Engine(searched.folder), address, texts, 1 if quick else 5)
    with _serving(store.folder) as (address, server):
        yield from _many_clients(address, server, texts, 6 if quick else 60)
    large = _large_photos(work, store, 8 if quick else 24)
    with _serving(store.folder, large.folder) as (address, _):
        yield from _thumbnails(address, [photo.id for photo in large.photos(large.numbers())], texts[5:10])


@contextmanager
def _serving(*indexes: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [Path(sys.executable).with_name("deixis"), "serve", "--port", "0"]
    command += [f"--index={folder}" for folder in indexes]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield urlsplit(server.stdout.readline()).netloc, server
        finally:
            server.terminate()


def _milliseconds(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - began)


def _overhead(name: str, engine: Engine, address: str, texts: list[str], rounds: int) -> Iterator[Figure]:
    """Compare searches over HTTP with those in process, with new phrases and then with cached ones."""
    times = np.zeros((len(texts) * (rounds + 1), 2))
    with closing(Client(address)) as client:
        ways = (partial(engine.search, min_score=0), client.search)
        for row, text in enumerate(texts * (rounds + 1)):
            for way in (row % 2, 1 - row % 2):  # the first warms the caches for the second
                times[row, way] = _milliseconds(ways[way], text)
    for state, part in (("new phrases", times[: len(texts)]), ("cached phrases", times[len(texts) :])):
        direct, served = np.median(part, axis=0).tolist()
        yield Figure(f"{name}, {state}: median search in process", direct, "ms")
        yield Figure(f"{name}, {state}: over HTTP", served / direct, "×", "≤ 1.2")


def _many_clients(address: str, server: psutil.Process, texts: list[str], seconds: float) -> Iterator[Figure]:
    end = time.monotonic() + seconds

    def visit(start: int) -> tuple[list[float], int]:
        times, errors = [], 0
        with closing(Client(address)) as client:
            for text in islice(cycle(texts), 3 * start, None):
                if time.monotonic() > end:
                    break
                try:
                    times.append(_milliseconds(client.search, text))
                except (OSError, HTTPException):
                    errors += 1
                    client.close()
        return times, errors

    with ThreadPoolExecutor(CLIENTS) as pool:
        visits, private = pool.map(visit, range(CLIENTS)), []
        while time.monotonic() < end:
            memory = server.memory_info()
            private.append((memory.rss - memory.shared) / 1e6)
            time.sleep(0.2)
        each, errors = zip(*visits, strict=True)
    times, third = list(chain.from_iterable(each)), len(private) // 3
    name = f"{CLIENTS} clients for {seconds} s"
    yield Figure(f"{name}: errors in {len(times) + sum(errors):,} searches", sum(errors), "", "0")
    yield Figure(f"{name}: rate", len(times) / seconds, "searches/s")
    yield Figure(f"{name}: 95th percentile", float(np.percentile(times, 95)), "ms")
    yield Figure(f"{name}: server's peak private memory, first third", max(private[:third]), "MB")
    yield Figure(f"{name}: server's peak private memory, last third", max(private[-third:]), "MB", "flat")


def _large_photos(work: Path, source: Store, count: int) -> Store:
    """Return an index of 12-megapixel JPEGs with replayed features. Noise makes them a camera's size."""
    folder = work / f"large-{count}"
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    enlarged = np.asarray(Image.fromarray(skimage.data.coffee()).resize((4000, 3000)), np.int16)
    pixels = (enlarged + np.random.default_rng(0).integers(-10, 11, (3000, 4000, 1), np.int16)).clip(0, 255)
    for number in range(count):
        shifted = np.roll(pixels.astype(np.uint8), 100 * number, axis=1)
        Image.fromarray(shifted).save(folder / "photos" / f"{number}.jpg", quality=92)
    index(folder / "photos", folder / "index", model=Replay(source.records(source.numbers()[:count])))
    return Store.open(folder / "index")


def _thumbnails(address: str, ids: list[str], texts: list[str]) -> Iterator[Figure]:
    def fetch(id: str) -> float:
        with closing(Client(address)) as client:
            return _milliseconds(client.get, f"/api/photos/{id}/picture")

    alone, rest = ids[: len(ids) // 4], ids[len(ids) // 4 :]
    yield Figure("thumbnail of a 12-megapixel JPEG, the first time", median(map(fetch, alone)), "ms")
    yield Figure("the same thumbnail, cached", median(map(fetch, alone)), "ms")
    with closing(Client(address)) as client, ThreadPoolExecutor(BROWSER_CONNECTIONS) as browser:
        idle = median([_milliseconds(client.search, text) for text in texts * 11][len(texts) :])
        fetching, busy = [browser.submit(fetch, id) for id in rest], []
        while not all(future.done() for future in fetching):
            busy += [_milliseconds(client.search, text) for text in texts]
    for future in fetching:
        future.result()
    yield Figure("median search on an idle server", idle, "ms")
    yield Figure("median search while such thumbnails are being made", median(busy), "ms", "not held up")
    yield Figure("slowest search meanwhile", max(busy), "ms")


if __name__ == "__main__":
    main(measure)
