"""The default search on the COCO test queries: its ranking, its cut-off and its calibration."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from deixis.indexer.store.filters import Filters
from deixis.query.engine import Engine
from deixis.training.data.judgements import Judgements, read_judged
from deixis.training.evaluation import by_kind, measures

from .archives import DATA, real
from .report import Figure, main

TEST = DATA / "coco-test"

_TARGETS = {
    ("pair", "mAP"): 58,
    ("pair", "direction"): 82,
    ("triple", "mAP"): 48,
    ("noun", "mAP"): 74,
    ("position", "mAP"): 68,
    ("count", "mAP"): 45,
    ("without", "mAP"): 68,
    ("absent", "empty"): 85,
    ("pair", "F1"): 42,
    ("caption", "R@1"): 63,
    ("caption", "R@5"): None,
    ("caption", "R@10"): None,
}
_BINS = (0.05, 0.2, 0.4, 0.6, 0.8, 1.01)


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    engine, inside = Engine(real(work).folder), Filters(str(TEST))
    paths = sorted(map(str, (TEST / "photos").iterdir()))
    judgements, cutoff = Judgements([[path] for path in paths]), engine.ranker.fusion.cutoff
    queries, found, verdicts = [], [], []
    for name, k in (("spatial", 300), ("captions", 10)):
        some = read_judged(TEST / f"{name}.jsonl")[:: 10 if quick else 1]
        answers = engine.search_many((judged.query for judged in some), k, 0, inside)
        for judged, hits in zip(some, answers, strict=True):
            ranking, scores = (
                np.array([judgements.row(hit.path) for hit in hits]),
                [hit.score for hit in hits],
            )
            found.append(measures(judged, judgements, ranking, sum(score >= cutoff for score in scores)))
            relevant, wrong = (mask[ranking] for mask in judgements.of(judged))
            verdicts.append(np.column_stack([scores, relevant])[relevant | wrong])
        queries += some
    kinds = by_kind(queries, found)
    for (kind, name), target in _TARGETS.items():
        yield Figure(f"{kind}, {name}", kinds[kind][name], "%", f">= {target}" if target else "")
    groups = {
        "spatial queries": set(kinds) - {"caption", "without"},
        "captions": {"caption"},
        "without": {"without"},
    }
    for group, members in groups.items():
        scores, right = np.concatenate(
            [v for v, q in zip(verdicts, queries, strict=True) if q.kind in members]
        ).T
        for low, high in pairwise(_BINS):
            if (inside_bin := (low <= scores) & (scores < high)).any():
                name = f"{group}: right, of {inside_bin.sum():,} hits scored {low} to {min(high, 1)}"
                yield Figure(
                    name, 100 * right[inside_bin].mean(), "%", f"about {100 * scores[inside_bin].mean():.0f}"
                )
    for kind in ("absent", "pair", "noun"):
        own = [v for v, judged in zip(verdicts, queries, strict=True) if judged.kind == kind]
        false = np.mean([((v[:, 0] >= cutoff) & (v[:, 1] == 0)).sum() for v in own])
        yield Figure(
            f"{kind}: false hits a query at the cut-off of {cutoff}",
            1000 * false / len(paths),
            "per 1,000 photos",
        )


if __name__ == "__main__":
    main(measure)
