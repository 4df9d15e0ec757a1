"""Fits PRN both to rank a phrase's proposals within a photo (PIRC Net, Eq. 11) and to compare photos."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import area, iou
from deixis.models.heads import Heads
from deixis.models.odds import sigmoid
from deixis.models.pirc.evidence import FRAGMENT_COLUMNS, TEXT_COLUMNS, Evidence
from deixis.models.pirc.prn import InstanceScorer, ProposalRanker
from deixis.models.record import Ints
from deixis.models.regions import Regions
from deixis.query.grounding.mentions import LINKS, TRAITS
from deixis.query.ranking.assignment import Candidates
from deixis.query.ranking.instance_scores import InstanceScores, rule_features
from deixis.query.ranking.phrase_vectors import NAME
from deixis.query.ranking.ranker import ROUGH_CANDIDATES
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import TooFewLabels
from deixis.training.fitting import Trainer, exported, logistic, tensors
from deixis.training.pirc.grounding import RIGHT_IOU, SAMPLE, BoxedPhrases, proposal_loss, tensors_seen, toss
from deixis.training.pirc.instances import Instances, InstanceSampler

_MARGIN = 1.0
_NOUN_WEIGHT_PENALTY = 0.0005
_RATE_PENALTY = 1e-5  # if it were more, PRN itself would learn to doubt what people seldom mention
_ATTRIBUTE_RATE = -1.5  # log-odds: most of a thing's attributes go unsaid
_WITHOUT_FRAGMENTS, _WITHOUT_TEXT = 0.06, 0.04  # shares of the examples trained without those columns
# For each kind of statement: how many a step takes, and their weight in its loss.
_STATEMENTS = {"objects": (192, 1.0), "mentioned": (96, 0.4), "unnamed": (40, 0.4), "recoloured": (16, 0.1)}
_EPOCHS = 5
_RULE_SAMPLE = 10_000


def train_prn(
    heads: Heads, corpus: Corpus, phrases: BoxedPhrases, text: TextEncoder, trainer: Trainer
) -> Heads:
    random, parts = trainer.random(), {"average photo": Regions(corpus.records).scenes.mean(0)}
    heads = heads.with_model("prn", parts)
    heads.categorise(corpus.records)
    grounder = phrases.grounder(heads)
    sample = grounder.prn_inputs(SAMPLE)
    network = ProposalRanker(sample["evidence"].shape[-1], TRAITS, LINKS)
    statements = _Statements(corpus, InstanceScores(heads, text), text, network.instances, random)

    def loss(rows: Ints) -> Tensor:
        mirrored = toss()
        given, target = tensors_seen(grounder.prn_inputs(rows, mirrored), phrases.targets[rows], mirrored)
        scores, overlaps = network(**given), iou(given["boxes"], target)
        right = overlaps > RIGHT_IOU
        best = scores.masked_fill(~right, -1e4).amax(-1, keepdim=True)
        margin = ((_MARGIN + scores - best).relu() * (~right & right.any(-1, keepdim=True))).sum(-1).mean()
        return proposal_loss(scores, overlaps) + 0.1 * margin + statements.loss()

    trainer.fit(
        "PRN", nn.ModuleList([network, statements.mention_rates]), phrases.rows, loss, _EPOCHS, rate=5e-3
    )
    return heads.with_model(
        "prn", parts | statements.search_parts() | {"referents": exported(network, sample)}
    )


class _Statements:
    """The true and false statements that teach PRN's instance scores, drawn a batch at a time."""

    def __init__(
        self,
        corpus: Corpus,
        scores: InstanceScores,
        text: TextEncoder,
        scorer: InstanceScorer,
        random: np.random.Generator,
    ) -> None:
        sampler = InstanceSampler(corpus, scores.proposer, text, random)
        self._kinds: dict[str, Instances] = {
            kind: _balanced(found) for kind in _STATEMENTS if (found := getattr(sampler, kind)()) is not None
        }
        self._photos, self._scores, self._scorer, self._random = (
            Regions(corpus.records),
            scores,
            scorer,
            random,
        )
        # The log-odds that a thing which is there is also mentioned: by name, and in the last row for all.
        names = len(self._kinds["mentioned"].phrases) if "mentioned" in self._kinds else 0
        self.mention_rates = nn.Embedding.from_pretrained(torch.zeros(names + 1, 2), freeze=False)

    def loss(self) -> Tensor:
        total = (
            _NOUN_WEIGHT_PENALTY * self._scorer.particularity()
            + _RATE_PENALTY * self.mention_rates.weight[:-1].square().sum()
        )
        for kind, some in self._kinds.items():
            count, weight = _STATEMENTS[kind]
            total = total + weight * self._errors(
                kind, some, self._random.integers(len(some.true), size=count)
            )
        return total

    def search_parts(self) -> dict[str, NDArray[Any]]:
        """Return the exported scorer, and the quick rule that is fitted to give the same answers."""
        if not self._kinds:
            raise TooFewLabels('PRN is learned from "objects", or from phrases that several photos share')
        features, stuff, chances, weights = [], [], [], []
        for some in (self._kinds[kind] for kind in ("objects", "mentioned") if kind in self._kinds):
            rows = self._random.permutation(len(some.true))[:_RULE_SAMPLE]
            with torch.no_grad():
                batches = np.array_split(rows, 1 + len(rows) // 256)
                logits = torch.cat([self._scorer(**tensors(self._inputs(some, each))) for each in batches])
            found = some.taken(rows)
            phrases, photos = some.phrases.taken(found.phrases), self._photos.scenes[found.photos]
            own, average = (
                np.vecdot(phrases.scene[:, 0, NAME], photos),
                photos @ self._scores.proposer.average_noun,
            )
            scene = self._scores.scene_features(phrases, own[None], average[None])
            scene[:, self._random.random(len(rows)) < _WITHOUT_TEXT] = 0
            best = np.s_[None, :, :ROUGH_CANDIDATES]
            detected = 2 * (found.evidence[..., Evidence.DETECTOR] - 1)
            features.append(
                rule_features(Candidates(found.regions[best], found.boxes[best], detected[best]), scene)[0]
            )
            stuff.append(scene[0])
            chances.append(sigmoid(logits.numpy()))
            weights.append(some.weights[rows])
        features, stuff, chances, weights = map(np.concatenate, (features, stuff, chances, weights))
        regions = features.reshape(-1, features.shape[-1]), chances[:, :ROUGH_CANDIDATES].ravel()
        return {
            "instances": exported(
                self._scorer, self._inputs(next(iter(self._kinds.values())), SAMPLE), free=(0, 1)
            ),
            "rule": logistic(*regions, weights=weights.repeat(ROUGH_CANDIDATES)),
            "stuff rule": logistic(stuff, chances[:, -1], weights=weights),
        }

    def _inputs(self, some: Instances, rows: Ints) -> dict[str, NDArray[Any]]:
        return self._scores.prn_inputs(some.phrases, self._photos, some.taken(rows))

    def _errors(self, kind: str, some: Instances, rows: Ints) -> Tensor:
        given, chance = tensors(self._inputs(some, rows)), torch.rand(len(rows))
        given["evidence"][chance < _WITHOUT_FRAGMENTS, :, FRAGMENT_COLUMNS] = 0
        given["evidence"][chance > 1 - _WITHOUT_TEXT, :, TEXT_COLUMNS] = 0
        if kind == "unnamed":  # another phrase's vector, or PRN would learn that these words are never true
            other = next(iter(self._kinds.values())).phrases
            given["phrase"] = torch.tensor(
                other.directions[self._random.integers(len(other), size=len(rows))]
            )
        there = functional.logsigmoid(self._scorer(**given))
        if kind == "mentioned":  # large things are mentioned more, and each name has its own rate
            shared, own = (
                self.mention_rates.weight[-1],
                self.mention_rates(torch.tensor(some.proposals.phrases[rows])),
            )
            size = area(given["boxes"]).log() + 3
            rate = 3 * (shared[0] + own[:, :1]) + (0.5 + shared[1]) * size
            there = there + functional.logsigmoid(
                rate + _ATTRIBUTE_RATE * given["evidence"][..., Evidence.HAS_ATTRIBUTE]
            )
        labels, placed = torch.tensor(some.labels[rows]), torch.tensor(some.placed[rows])
        regions = functional.binary_cross_entropy(there.exp(), labels, reduction="none").sum(-1) * placed
        true = torch.where(placed, labels.amax(-1), 1.0)
        photos = functional.binary_cross_entropy(there.amax(-1).exp(), true, reduction="none")
        return ((regions + 2 * photos) * torch.tensor(some.weights[rows], dtype=torch.float32)).mean()


def _balanced(some: Instances) -> Instances:
    """Return the statements with less weight on any name that is in over a third of the photos."""
    names, photos = some.proposals.phrases, len(np.unique(some.proposals.photos))
    shares = (photos / 3 / np.bincount(names, some.true).clip(1)).clip(max=1)
    return replace(some, weights=(some.weights * shares[names]).astype(np.float32))
