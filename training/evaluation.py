"""Measures a search on judged queries."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import mean

import numpy as np
from numpy.typing import NDArray

from deixis.query.engine import Engine
from deixis.training.data.judgements import Judgements
from deixis.training.data.labels import Judged

DEPTH = 100  # judged hits that count
_RECALLS = (1, 5, 10)

Measures = dict[str, float]


def evaluate(
    engine: Engine,
    queries: Sequence[Judged],
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> dict[str, Measures]:
    """Return, for each kind of query, the number of queries and the means of their `measures`."""
    photos: dict[str, list[str]] = defaultdict(list)
    for store in engine.stores:
        for photo in store.photos(np.flatnonzero(store.live())):
            photos[photo.id] += photo.paths
    judgements, rows = Judgements(list(photos.values())), {id: row for row, id in enumerate(photos)}
    for judged in queries:  # a misspelt name is refused before the long part
        judgements.check(judged)
    k = DEPTH + min(900, max(len(judged.unjudged) for judged in queries))
    found = []
    for judged, hits in zip(
        queries, engine.search_many((judged.query for judged in queries), k, 0), strict=True
    ):
        ranking = np.array([rows[hit.id] for hit in hits if hit.id in rows], np.intp)
        shown = sum(hit.score >= engine.ranker.fusion.cutoff for hit in hits)
        found.append(measures(judged, judgements, ranking, shown))
        progress(len(found), len(queries))
    return by_kind(queries, found)


def measures(judged: Judged, judgements: Judgements, ranking: NDArray[np.intp], shown: int) -> Measures:
    """Return one query's measures, all in percent except the rank.

    `ranking` holds photos' rows, best first, and the first `shown` of them pass the cut-off.
    """
    relevant, wrong = judgements.of(judged)
    counted = (relevant | wrong)[ranking]
    ranking, shown = ranking[counted][:DEPTH], min(DEPTH, int(counted[:shown].sum()))
    if not relevant.any():
        return {"empty": 100.0 * (shown == 0)}
    ranks, findable = 1 + np.flatnonzero(relevant[ranking]), min(int(relevant.sum()), DEPTH)
    first = int(ranks[0]) if len(ranks) else DEPTH + 1
    found = {
        "mAP": 100 * float((np.arange(1, len(ranks) + 1) / ranks).sum()) / findable,
        **{f"R@{k}": 100.0 * (first <= k) for k in _RECALLS},
        "mean rank": float(first),
        "F1": 200 * int((ranks <= shown).sum()) / (shown + findable),
    }
    if judged.decoys:
        places = np.full(len(relevant), DEPTH)
        places[ranking] = np.arange(len(ranking))
        decoys = places[judgements.decoys(judged)]
        found["direction"] = 50 * float(1 + np.sign(decoys - places[relevant, None]).mean())
    return found


def by_kind(queries: Sequence[Judged], found: Sequence[Measures]) -> dict[str, Measures]:
    kinds: dict[str, list[Measures]] = defaultdict(list)
    for judged, each in zip(queries, found, strict=True):
        kinds[judged.kind].append(each)
    return {
        kind: {"queries": len(rows)}
        | {
            name: round(mean(row[name] for row in rows if name in row), 1)
            for name in dict.fromkeys(name for row in rows for name in row)
        }
        for kind, rows in kinds.items()
    }
