"""How much of the top 10 of exhaustive scoring a search returns, by kind of query.

Real photos are all scored in full. A million would take a minute or more for each query, so there every photo
gets the rough score, and the best `POOL` of those the full one. That is kept in the work folder.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from deixis.hardware import core_count
from deixis.models.odds import sigmoid
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.parse import parse
from deixis.query.retrieval import retriever

from .archives import DATA, cache, real, sizes, synthetic
from .queries import by_kind
from .report import Figure, main

POOL = 10_000
_CHUNK = 250


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    store = real(work)
    with patch.object(retriever, "EFFORTS", (1,)):  # or a search of so few might widen to all of them
        name = f"{store.count():,} real photos, approximate path forced"
        yield from _recalls(store.folder, _judged(3 if quick else 20) or by_kind(), name, work)
    store = synthetic(work, sizes(quick)[1])
    cache(store)
    yield from _recalls(store.folder, by_kind(), f"{store.count():,} synthetic photos", work)


def _judged(most: int) -> dict[str, list[Query]]:
    """Return the first `most` queries of each kind in the test set's own lists."""
    found = defaultdict(list)
    for name in ("spatial", "captions"):
        if (path := DATA / "coco-test" / f"{name}.jsonl").exists():
            for line in map(json.loads, path.read_text().splitlines()):
                found[line.get("kind", name)].append(line["query"])
    return {kind: list(map(parse, texts[:most])) for kind, texts in found.items()}


def _recalls(folder: Path, kinds: dict[str, list[Query]], name: str, work: Path) -> Iterator[Figure]:
    engine, queries = Engine(folder), list(chain.from_iterable(kinds.values()))
    cores = core_count()
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(cores, get_context("spawn")) as pool,
    ):
        shares = [queries[core::cores] for core in range(cores)]
        found = chain.from_iterable(pool.map(partial(_references, folder, work / "references"), shares))
        references = dict(zip(chain.from_iterable(shares), found, strict=True))

    recalls, shortfalls = {}, []
    for query in queries:
        [store], numbers, hits = engine.stores, references[query][0], engine.search(query, 10, 0)
        recalls[query] = len({photo.id for photo in store.photos(numbers)} & {hit.id for hit in hits}) / len(
            numbers
        )
        best = engine.ranker.score(engine.ranker.encode(query), Regions(store.records(numbers))).logits
        shortfalls.append(sigmoid(best).mean() - np.mean([hit.score for hit in hits]))
    yield Figure(
        f"recall at 10, {name}, {len(queries)} queries", 100 * np.mean([*recalls.values()]), "%", ">= 95"
    )
    for kind, some in kinds.items():
        yield Figure(f"- {kind}", 100 * np.mean([recalls[query] for query in some]), "%", ">= 95")
    yield Figure("- how far the hits' mean score falls short, on average", np.mean(shortfalls))
    yield Figure("- and at worst", np.max(shortfalls))
    if engine.stores[0].count() > POOL:
        deep = np.mean([ranks >= POOL / 2 for _, ranks in references.values()])
        yield Figure(
            f"- of the reference's hits, from the worse half of its {POOL:,}", 100 * deep, "%", "near 0"
        )


def _references(folder: Path, kept: Path, queries: list[Query]) -> list[NDArray[np.int64]]:
    """Return a (2, 10) array for each query: its best photos' numbers, and their ranks by the rough score."""
    engine = Engine(folder, threads=1)
    [store], ranker = engine.stores, engine.ranker
    numbers = np.flatnonzero(store.live())

    def chunks(some: NDArray[np.int64]) -> Iterator[Regions]:
        return (Regions(store.records(some[start : start + _CHUNK])) for start in range(0, len(some), _CHUNK))

    # A cached file is named by a hash of some scores, so other heads or another ranker do not reuse it.
    encodings, first, paths = list(map(ranker.encode, queries)), next(chunks(numbers)), []
    for encoded in encodings:
        scores = np.stack([ranker.rough(encoded, first), ranker.score(encoded, first).logits])
        paths.append(kept / f"{len(numbers)}-{POOL}-{hashlib.sha256(scores.tobytes()).hexdigest()[:24]}.npy")
    missing = {path: encoded for path, encoded in zip(paths, encodings, strict=True) if not path.exists()}
    rough = defaultdict(list)
    for regions in chunks(numbers) if missing else ():
        for path, encoded in missing.items():
            rough[path].append(ranker.rough(encoded, regions))
    kept.mkdir(exist_ok=True)
    for path, encoded in missing.items():
        pool = numbers[np.argsort(-np.concatenate(rough[path]), kind="stable")[:POOL]]
        full = np.concatenate([ranker.score(encoded, regions).logits for regions in chunks(pool)])
        ranks = np.argsort(-full, kind="stable")[:10]
        np.save(path, [pool[ranks], ranks])
    return list(map(np.load, paths))


if __name__ == "__main__":
    main(measure)
