"""Learns how much each model's term counts, by ranking, and then calibrates their sum."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import PRIORS, UNTRAINED, Fusion, Kind
from deixis.models.heads import Heads
from deixis.query.ranking.ranker import PARTS
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged, TooFewLabels
from deixis.training.fitting import Trainer, logistic, minimise, ranking_loss
from deixis.training.tabulation import TERMS, Table, tables, weighed

_FOLDS = 4
_GAIN = 0.01  # the share of the held-out loss that a part must save to be worth its time
_STIFFNESS = 0.5
_DECOY = 6.0  # how much worse than another wrong answer the right things in the wrong arrangement are
_TYPICAL = 20  # relevant photos: a query with more counts no more than one with so many
_LEAST_SCALE = 0.05  # so that no term turns the ranking round
_ENOUGH = 20  # queries of a kind, for its weights to be learned


def train_fusion(
    heads: Heads, corpus: Corpus, queries: Sequence[Judged], text: TextEncoder, trainer: Trainer
) -> Heads:
    """A kind of query that has too few examples keeps the weights that it had."""
    found, old = tables(heads, corpus, queries, text, trainer), Fusion.of(heads)
    enough: dict[Kind, Table] = {kind: t for kind, t in found.items() if t.relevant.any(-1).sum() >= _ENOUGH}
    if not enough:
        raise TooFewLabels(f"the fusion needs {_ENOUGH} captions or judged queries")
    if kept := [kind for kind in ("literal", "terse", "free") if kind not in enough]:
        trainer.notify(f"With too few examples, {' and '.join(kept)} queries keep their weights.")
    return heads.with_model("fusion", Fusion({**old.weights, **fuse(enough).weights}).to_parts())


def fuse(tables: dict[Kind, Table], parts: Collection[str] | None = None) -> Fusion:
    """With `parts` None, each is kept only if it improves the ranking of queries that were held out."""
    weights: dict[Kind, dict[str, float]] = {}
    for kind, table in tables.items():
        names = [name for name in UNTRAINED[kind] if name not in PRIORS]
        names += _helpful(table, kind, names) if parts is None else _present(table, parts)
        ranking = _ranking_weights(table, kind, names)
        if kind == "literal":  # judged in full, where a caption's other true answers are marked wrong
            ranking = _scaled(table, [{name: weight} for name, weight in ranking.items()], _DECOY)
        weights[kind] = _scaled(table, [{name: ranking[name] for name in names}], 1)
        if "absences" in names:  # captions seldom rule anything out, and whoever does so means it
            weights[kind]["absences"] = max(1.0, weights[kind]["absences"])
    return Fusion(weights)


def _present(table: Table, parts: Collection[str]) -> list[str]:
    return [part for part in parts if table.terms[..., TERMS.index(part)].any()]


def _helpful(table: Table, kind: Kind, names: list[str]) -> list[str]:
    kept: list[str] = []
    best = _held_out_loss(table, kind, names)
    for part in _present(table, PARTS):
        if (loss := _held_out_loss(table, kind, [*names, *kept, part])) < (1 - _GAIN) * best:
            kept, best = [*kept, part], loss
    return kept


def _held_out_loss(table: Table, kind: Kind, names: list[str]) -> float:
    folds, total = np.arange(len(table.terms)) * _FOLDS // len(table.terms), 0.0
    for fold in range(_FOLDS):
        held = table.rows(folds == fold)
        scores = weighed(held.terms, _ranking_weights(table.rows(folds != fold), kind, names))
        total += float(ranking_loss(*map(torch.tensor, (scores, held.relevant, held.wrong))).sum())
    return total


def _ranking_weights(table: Table, kind: Kind, names: list[str]) -> dict[str, float]:
    """All are positive, and one that the queries never exercise keeps its untrained value."""
    terms = torch.tensor(table.terms[..., [TERMS.index(name) for name in names]])
    relevant, wrong = torch.tensor(table.relevant), torch.tensor(table.wrong)
    start = np.log(np.array([UNTRAINED[kind].get(name, 0.2) for name in names], np.float32))

    def loss(logs: Tensor) -> Tensor:
        ranking = ranking_loss(terms @ logs.exp(), relevant, wrong).sum()
        return ranking + _STIFFNESS * (logs - torch.tensor(start)).square().sum()

    return dict(zip(names, np.exp(minimise(start, loss, steps=30)).tolist(), strict=True))


def _scaled(table: Table, groups: list[dict[str, float]], decoy: float) -> dict[str, float]:
    """Platt scaling, with a scale for each group of weights, and with terms for the query's length."""
    judged = table.relevant | table.wrong
    features = np.dstack([table.terms[..., : len(PRIORS)], *(weighed(table.terms, each) for each in groups)])
    counts = (
        _TYPICAL / table.relevant.sum(-1, keepdims=True).clip(_TYPICAL) * np.where(table.decoys, decoy, 1)
    )
    start = np.repeat(np.array([0, 1], np.float32), [len(PRIORS), len(groups)])
    fitted = logistic(
        features[judged], table.relevant[judged], start, counts[judged].astype(np.float32)
    ).tolist()
    scaled = dict(zip(PRIORS, fitted, strict=False))
    for group, scale in zip(groups, fitted[len(PRIORS) :], strict=True):
        scaled |= {name: max(scale, _LEAST_SCALE) * weight for name, weight in group.items()}
    return {name: round(weight, 4) for name, weight in scaled.items()}
