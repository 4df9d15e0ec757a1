"""Fits the fusion's weights, so that true statements outrank false ones and scores are calibrated."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import TERMS, Fusion
from deixis.models.heads import Heads
from deixis.query.graph import Query
from deixis.query.ranking.encoded_query import GEOMETRIC
from deixis.query.ranking.ranker import Ranker
from deixis.training.data import statements
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged, TooFewLabels
from deixis.training.data.statements import Search
from deixis.training.fitting import Trainer, minimise, ranking_loss
from deixis.training.pooling.pooling_weights import teaches_pooling
from deixis.training.tabulation import Table, contrast_tables, search_tables

_MIN_STATEMENTS = 20
_MOST = 4_000  # statements of each origin
_ABSENT = 200  # queries for things that no photo shows
_L2_PENALTY = 0.02  # towards the weights in use, so terms that no statement has keep theirs
_DECOYS = 1.5  # the weight of beating the right things in the wrong arrangement, beside that of ranking
_CALIBRATION = {"judged": 0.08, "contrast": 0.08}
_TYPICAL = 8  # true photos: a query with more weighs no more in calibration than one with so many
_KINDS = {
    "caption": 6,
    "absent": 3,
    "statement": 0.5,
    "swap": 0.15,
    "unparsed": 0.3,
    "verb": 2.5,
}  # weights other than 1


def train_fusion(
    heads: Heads,
    judged: Corpus,
    described: Corpus,
    queries: Sequence[Judged],
    text: TextEncoder,
    trainer: Trainer,
) -> Heads:
    tables = fusion_tables(heads, judged, described, queries, text, trainer)
    return heads.with_model("fusion", fit_fusion(tables, Fusion.of(heads)).to_parts())


def fusion_tables(
    heads: Heads,
    judged: Corpus,
    described: Corpus,
    queries: Sequence[Judged],
    text: TextEncoder,
    trainer: Trainer,
) -> list[Table]:
    """Return the tables of the statements about `judged` and of the verbs of `described`.

    Statements that the pooling weights were fitted on are left out.
    """

    def unseen(query: Query) -> bool:
        return "compatibility" not in heads or not teaches_pooling(query)

    searches = statements.judged_searches(judged, queries) or statements.object_searches(judged)
    sentences = _at_most(statements.described_searches(judged))
    contrasts = _at_most([each for each in statements.contrasts(judged) if unseen(each.true)])
    if len(searches) + len(sentences) + len(contrasts) < _MIN_STATEMENTS:
        raise TooFewLabels(f"the fusion needs {_MIN_STATEMENTS} captions, choices or judged queries")
    searches += statements.count_searches(judged)
    both = Corpus([*judged.photos, *described.photos], np.concatenate([judged.records, described.records]))
    searches += statements.absent_searches(
        judged, statements.absent_names(both, text, trainer.random())[:_ABSENT]
    )
    searches = [each for each in _with_unparsed(searches) + sentences if unseen(each.query)]
    verbs = _with_unparsed(_at_most(statements.verb_searches(described)))
    ranker, progress = Ranker(heads, text), partial(trainer.progress, "Fusion")
    for corpus in (judged, described):
        heads.categorise(corpus.records)
    return [
        *search_tables(searches, judged.records, ranker, progress),
        *search_tables(verbs, described.records, ranker, progress),
        *contrast_tables(contrasts, judged.records, ranker),
    ]


def fit_fusion(tables: Sequence[Table], start: Fusion, without: Collection[str] = ()) -> Fusion:
    """Return the best weights. Those of evidence stay positive, and those of the terms `without` are zero."""
    old = torch.tensor([start.weights[name] for name in TERMS])
    learned = torch.tensor([[term.learned] for term in TERMS.values()])
    signed = torch.tensor([[term.share == "prior"] for term in TERMS.values()])
    used = torch.tensor([[name not in without] for name in TERMS])
    objectives = list(map(_Objective, tables))

    def weights(changes: Tensor) -> Tensor:
        changed = torch.where(signed, old + 2 * changes, old * changes.exp())
        return torch.where(learned, changed, old) * used

    def loss(values: Tensor) -> Tensor:
        changes, sharpness = values[: old.numel()].view(old.shape), values[old.numel() :]
        total = _L2_PENALTY * changes.square().sum() + 0.5 * sharpness.square().sum()
        current = weights(changes)
        return total + sum(each.loss(current, log) for each, log in zip(objectives, sharpness, strict=True))

    best = minimise(np.zeros(old.numel() + len(tables), np.float32), loss, steps=150)
    pairs = weights(torch.tensor(best[: old.numel()]).view(old.shape)).tolist()
    return Fusion({name: (round(a, 4), round(b, 4)) for name, (a, b) in zip(TERMS, pairs, strict=True)})


class _Objective:
    """One table's loss, weighted by the square root of its size so that no kind dominates."""

    def __init__(self, table: Table) -> None:
        terms, verbosity = torch.tensor(table.terms), torch.tensor(table.verbosity)[..., None]
        self._features = torch.stack([terms * (1 - verbosity), terms * verbosity], -1).flatten(2)
        self._true, self._false = torch.tensor(table.true), torch.tensor(table.false)
        self._pairs = (self._true[:, :, None] & torch.tensor(table.decoys)[:, None]).nonzero(as_tuple=True)
        self._weight = _KINDS.get(table.kind, 1) * min(len(terms) ** 0.5, 20) / 6
        self._ranking = 2 if table.form == "contrast" else 1
        # A swap is nearly always false of every photo, and so says nothing of how likely a statement is.
        self._calibration = 0 if table.kind == "swap" else _CALIBRATION.get(table.form, 0)

    def loss(self, weights: Tensor, log_sharpness: Tensor) -> Tensor:
        """Return the loss. Its ranking part has a free scale, so only calibration sets the weights' size."""
        logits, answered = self._features @ weights.flatten(), self._true.any(-1)
        ranking = ranking_loss(logits * log_sharpness.exp(), self._true, self._false)
        total = self._ranking * ranking.sum() / answered.sum().clamp_min(1)
        rows, true, decoy = self._pairs
        if len(rows):
            counts = torch.bincount(rows)
            losses = functional.softplus(logits[rows, decoy] - logits[rows, true]) / counts[rows]
            total = total + _DECOYS * losses.sum() / (counts > 0).sum()
        errors = functional.binary_cross_entropy_with_logits(logits, self._true.float(), reduction="none")
        errors = (
            (errors * (self._true | self._false)).sum(-1) * _TYPICAL / self._true.sum(-1).clamp_min(_TYPICAL)
        )
        return self._weight * (total + self._calibration * errors.mean())


def _with_unparsed(searches: list[Search]) -> list[Search]:
    """Add the queries that need no geometry again as bare text, which is how other languages are searched."""

    def is_plain(query: Query) -> bool:
        conditions = [p for p in query.phrases if p.negated or p.count or p.position or p.extreme]
        return not conditions and not any(link.relation in GEOMETRIC for link in query.relations)

    plain = [each for each in searches if is_plain(each.query)]
    return searches + [replace(each, query=Query("", each.query.scene), kind="unparsed") for each in plain]


def _at_most[T](items: list[T]) -> list[T]:
    return items[:: 1 + len(items) // _MOST]
