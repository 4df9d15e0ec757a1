"""Warm searches of 100,000 and a million synthetic photos, beside an exact whole-photo search."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from deixis.indexer.store.reader import Store
from deixis.models.record import SCENE_DIMS
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval import column_cache, phrase_search
from deixis.query.retrieval.retriever import Retriever

from .archives import cache, sizes, synthetic
from .queries import by_kind
from .report import Figure, main

_WARM_UP = ["a lamp above a bed", "a boy throwing a ball to a girl"]


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    queries, medians = list(chain.from_iterable(by_kind().values())), []
    for photos in sizes(quick):
        store, name = synthetic(work, photos), f"{photos:,} synthetic photos"
        stock = np.median(in_new_process(_stock, store.folder, queries))
        cache(store)
        times, memory, deep = in_new_process(_ours, store.folder, queries)
        median, slow = np.percentile(times["all"], [50, 95])
        medians.append(median)
        goals = ("<= 0.5", "<= 1.5", "< 1,500") if photos == sizes(quick)[1] else ("", "", "")
        yield Figure(f"exact whole-photo search, {name}, median", 1000 * stock, "ms")
        yield Figure(f"warm search, {name}, median", 1000 * median, "ms")
        for stage in ("encoding", "retrieval", "reranking"):
            yield Figure(f"- {stage}", 1000 * np.median(times[stage]), "ms")
        yield Figure("- median", median / stock, "x the whole-photo search", goals[0])
        yield Figure("- 95th percentile", slow / stock, "x the whole-photo search", goals[1])
        yield Figure(
            "- median, on pages that the process had not touched", 1000 * np.median(times["first"]), "ms"
        )
        yield Figure("- private memory", memory / 1e6, "MB", goals[2])
        yield Figure("- fewest hits for -k 1000", deep, "", "1,000")
    yield Figure("growth of the median between those sizes", medians[1] / medians[0], "x", "<= 3")


def in_new_process[T](job: Callable[..., T], *arguments: object) -> T:
    """Return the result of a job that is run in a new process, so that it shares no threads or memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def uncached(engine: Engine, queries: list[Query] | list[str]) -> dict[str, list[float]]:
    """Return the seconds that each query and each of its stages takes, with every cache of phrases empty."""
    times: dict[str, list[float]] = {"all": [], "encoding": [], "reranking": []}
    score = Retriever.score

    def timed[T](stage: str, job: Callable[..., T]) -> Callable[..., T]:
        def run(*arguments: Any) -> T:
            began, result = time.perf_counter(), job(*arguments)
            times[stage][-1] += time.perf_counter() - began
            return result

        return run

    with (
        patch.object(phrase_search, "CACHE_BYTES", 0),
        patch.object(column_cache, "CACHE_BYTES", 0),
        patch.object(Ranker, "encode", timed("encoding", Ranker.encode)),
        patch.object(Retriever, "score", timed("reranking", lambda *given: list(score(*given)))),
    ):
        for query in [*_WARM_UP, *queries]:
            engine.ranker.text.forget()
            for spent in times.values():
                spent.append(0)
            timed("all", engine.search)(query, 10, 0)
    times["retrieval"] = [whole - one - two for whole, one, two in zip(*times.values(), strict=True)]
    return {stage: spent[len(_WARM_UP) :] for stage, spent in times.items()}


def _ours(folder: Path, queries: list[Query]) -> tuple[dict[str, list[float]], int, int]:
    engine = Engine(folder)
    # The first pass also pays the system for mapping each page that it touches.
    first = uncached(engine, queries)["all"]
    times = uncached(engine, queries) | {"first": first}
    engine.close()
    engine = Engine(folder)
    for query in queries:  # with the caches on, so that their memory is counted
        engine.search(query)
    deep = min(len(engine.search(query, 1000, 0)) for query in queries[::11])
    memory = psutil.Process().memory_info()
    return times, memory.rss - memory.shared, deep


def _stock(folder: Path, queries: list[Query]) -> list[float]:
    from .whole import StockText, nearest

    store = Store.open(folder)
    numbers, text = store.numbers(), StockText(str(store.backbones.scene.folder()))
    cache(store)
    scenes = np.empty((len(numbers), SCENE_DIMS), np.float32)
    for start in range(0, len(numbers), 512):
        scenes[start : start + 512] = Regions(store.records(numbers[start : start + 512])).scenes
    times = []
    for query in _WARM_UP + [query.text for query in queries]:
        began = time.perf_counter()
        nearest(scenes, text.encode(query), 10)
        times.append(time.perf_counter() - began)
    return times[len(_WARM_UP) :]


if __name__ == "__main__":
    main(measure)
