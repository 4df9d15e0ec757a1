"""The default search on the test sets: its ranking, its cut-off, its calibration and its steadiness."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from deixis.query.engine import Engine
from deixis.training.data.judgements import Judgements, read_judged
from deixis.training.evaluation import by_kind, measures

from .archives import DATA, indexed
from .report import Figure, main

# By list of queries: how many hits to take, and the figures to report, each with its target.
LISTS: dict[str, tuple[int, dict[str, float | None]]] = {
    "coco-test/spatial": (
        300,
        {
            "pair, mAP": 65,
            "pair, direction": 86,
            "pair, F1": None,
            "triple, mAP": None,
            "noun, mAP": None,
            "position, mAP": None,
            "count, mAP": 47,
            "without, mAP": None,
            "absent, empty": None,
        },
    ),
    "coco-test/everyday": (
        300,
        {"verb, mAP": 63, "verb, direction": 75, "verb, F1": 48, "absent, empty": 88},
    ),
    "rooms-test/statements": (10, {"statement, R@1": None, "statement, R@10": 60}),
    "coco-test/captions": (10, {"caption, R@1": 63, "caption, R@5": None, "caption, R@10": None}),
}
_CHOICE_TARGETS = {
    "colour": 92,
    "sideways": 80,
    "support": 84,
    "depth": 75,
    "count": 65,
    "swapped attribute": 84,
    "preposition": 66,
}
_BINS = (0.05, 0.2, 0.4, 0.6, 0.8, 1.01)


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    engines, step = (
        {name: Engine(indexed(work, name).folder) for name in ("coco-test", "rooms-test")},
        1 + 9 * quick,
    )
    for name in LISTS:
        figures, verdicts = searched(engines[name.partition("/")[0]], name, step)
        yield from figures
        if name in ("coco-test/spatial", "coco-test/everyday"):  # the lists whose wrong answers are known
            yield from _calibration(name, verdicts)
    for name, engine in engines.items():
        yield from chosen(engine, name, step, blind=True)
    yield from _rewordings(engines["coco-test"])


def searched(engine: Engine, name: str, step: int) -> tuple[list[Figure], NDArray[np.floating]]:
    """Return the figures of one of `LISTS`, and the (N, 2) score and truth of every judged hit."""
    (k, targets), path = LISTS[name], DATA / f"{name}.jsonl"
    judgements = Judgements([[str(photo)] for photo in sorted(path.with_name("photos").iterdir())])
    queries, found, verdicts = read_judged(path)[::step], [], []
    for judged, hits in zip(queries, engine.search_many((each.query for each in queries), k, 0), strict=True):
        ranking, scores = (
            np.array([judgements.row(hit.path) for hit in hits]),
            np.array([hit.score for hit in hits]),
        )
        found.append(
            measures(judged, judgements, ranking, int((scores >= engine.ranker.fusion.cutoff).sum()))
        )
        relevant, wrong = (mask[ranking] for mask in judgements.of(judged))
        verdicts.append(np.column_stack([scores, relevant])[relevant | wrong])
    values = {
        f"{kind}, {figure}": each[figure] for kind, each in by_kind(queries, found).items() for figure in each
    }
    figures = [
        _figure(f"{name}: {figure}", values[figure], targets[figure])
        for figure in targets
        if figure in values
    ]
    return figures, np.concatenate(verdicts)


def chosen(engine: Engine, name: str, step: int, blind: bool) -> Iterator[Figure]:
    """Yield how often a true sentence outscores a false one. `blind` also asks that of another photo."""
    choices = list(map(json.loads, (DATA / name / "choices.jsonl").read_text().splitlines()))
    photos = sorted({choice["photo"] for choice in choices})
    others = dict(zip(photos, np.roll(photos, -(len(photos) // 2)).tolist(), strict=True))
    right = defaultdict(list)
    for choice in choices[::step]:
        asked = {choice["kind"]: choice["photo"]} | (
            {f"{choice['kind']}, blind": others[choice["photo"]]} if blind else {}
        )
        for kind, photo in asked.items():
            [(best, _), _] = engine.describe(
                DATA / name / "photos" / photo, [choice["false"], choice["true"]]
            )
            right[kind].append(best == choice["true"])
    for kind, values in sorted(right.items()):
        yield _figure(f"{name}/choices: {kind}", 100 * float(np.mean(values)), _CHOICE_TARGETS.get(kind))


def _calibration(name: str, verdicts: NDArray[np.floating]) -> Iterator[Figure]:
    scores, right = verdicts.T
    for low, high in pairwise(_BINS):
        if (inside := (low <= scores) & (scores < high)).any():
            label = f"{name}: right, of {inside.sum():,} hits scored {low} to {min(high, 1)}"
            yield Figure(label, 100 * right[inside].mean(), "%", f"about {100 * scores[inside].mean():.0f}")


def _rewordings(engine: Engine) -> Iterator[Figure]:
    """Yield the intersection over union of the hits of two wordings. A pair with no hit at all is skipped."""
    shared = defaultdict(list)
    with Path(__file__).with_name("rewordings.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            first, second = (
                {hit.id for hit in engine.search(row[end], 1_200)} for end in ("first", "second")
            )
            if first | second:
                shared[row["kind"]].append(100 * len(first & second) / len(first | second))
    everything = np.concatenate(list(shared.values()))
    yield _figure(f"rewordings: shared hits, {len(everything)} pairs", everything.mean(), 70)
    for kind, values in shared.items():
        yield Figure(f"- {kind}", float(np.mean(values)), "%")


def _figure(name: str, value: float, target: float | None) -> Figure:
    return Figure(name, value, "%", f">= {target}" if target else "")


if __name__ == "__main__":
    main(measure)
