"""Compares new heads with those in use, on labelled photos that training did not see."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import mean

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.odds import sigmoid
from deixis.models.pooling.templates import Templates
from deixis.models.regions import Regions
from deixis.query.ranking.ranker import Ranker
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged, Labelled, TooFewLabels
from deixis.training.data.statements import contrasts, described_searches, judged_searches, object_searches
from deixis.training.pirc.grounding import BoxedPhrases

Measures = dict[str, float]  # in percent, and higher is better

_MOST_QUERIES = 150  # of each kind
_NOISE = 1.0  # points that one measure may lose, if the others gain more


def losses(old: Measures, new: Measures) -> list[str]:
    """Return a message for each measure by which the new heads are worse, or none if they are no worse."""
    changes = {name: new[name] - old[name] for name in old}
    allowed = _NOISE if sum(changes.values()) >= 0 else 0
    return [
        f"{name} fell from {old[name]:.1f} to {new[name]:.1f}" for name in old if changes[name] < -allowed
    ]


def template_measures(heads: Heads, photos: Sequence[Labelled]) -> Measures:
    """Return how well the templates tell triplets from the same subjects with other triplets' objects."""
    triplets, templates = [triplet for photo in photos for triplet in photo.triplets], Templates.of(heads)
    errors = []
    for triplet, other in zip(triplets, triplets[len(triplets) // 2 :] + triplets, strict=False):
        subject, objects = np.array(triplet.subject.box), np.array([triplet.object.box, other.object.box])
        errors.append(
            np.square(sigmoid(templates.logits(triplet.relation, subject, objects)) - [1, 0]).mean()
        )
    return {"the fit of triplets": 100 * (1 - float(np.mean(errors)))} if errors else {}


def search_measures(heads: Heads, corpus: Corpus, queries: Sequence[Judged], text: TextEncoder) -> Measures:
    """Return every measure of search and of grounding that the photos' labels allow."""
    heads.categorise(corpus.records)
    ranker, photos, found = Ranker(heads, text), Regions(corpus.records), dict[str, list[float]]()
    kinds = {
        "judged queries": judged_searches(corpus, queries),
        "objects": object_searches(corpus),
        "captions": described_searches(corpus),
    }
    for kind, searches in kinds.items():
        for search in searches[:: 1 + len(searches) // _MOST_QUERIES]:
            judged = search.true | search.false
            scores, true = (
                sigmoid(ranker.score(ranker.encode(search.query), photos).logits)[judged],
                search.true[judged],
            )
            if len(ranks := 1 + np.flatnonzero(true[np.argsort(-scores)])):
                found.setdefault(f"mAP of {kind}", []).append(np.mean(np.arange(1, len(ranks) + 1) / ranks))  # pyright: ignore[reportArgumentType]
            if search.certain:
                shown = scores >= ranker.fusion.cutoff
                total = shown.sum() + true.sum()
                found.setdefault(f"F1 of {kind}", []).append(2 * (shown & true).sum() / total if total else 1)
    choices = [each for each in contrasts(corpus) if each.kind != "swap"]
    for choice in choices[:: 1 + len(choices) // _MOST_QUERIES]:
        photo = Regions(corpus.records[choice.photo, None])
        true, false = (
            ranker.score(ranker.encode(each), photo).logits[0] for each in (choice.true, choice.false)
        )
        found.setdefault("the choice of true sentences", []).append(true > false)
    with suppress(TooFewLabels):
        found["grounding accuracy"] = BoxedPhrases(corpus, text).found(heads).tolist()
    return {name: 100 * mean(map(float, values)) for name, values in found.items()}
