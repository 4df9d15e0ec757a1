"""Each model's evidence about a photo, as the named terms that the fusion weighs."""

import re

import numpy as np

from deixis.models.fusion import Terms
from deixis.models.odds import log_sigmoid
from deixis.models.record import Floats
from deixis.models.regions import pick
from deixis.query.grounding.grounder import Grounder
from deixis.query.ranking.assignment import Assignment, Candidates
from deixis.query.ranking.encoded_query import GEOMETRIC, STRICT, Encoded

# Thai, Japanese and Chinese have no spaces, and about two characters a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")


def scene_terms(encoded: Encoded, cosines: Floats) -> Terms:
    """`cosines` are (N,), of each photo with `encoded.whole`."""
    ones = np.ones(len(cosines), np.float32)
    if encoded.whole is None:
        return {"prior": ones}
    length = np.float32(np.log((len(_WORD.findall(encoded.query.scene)) + 1) / 6))
    return {"prior": ones, "words": ones * length, "scene": 100 * cosines - 10}


def assignment_terms(encoded: Encoded, found: Candidates, assignment: Assignment, rule: Floats) -> Terms:
    """`rule` has the candidates' (N, P, K) log-odds by `Unaries.by_rule`.

    They make the term "clarity", which goes on ordering photos after all else is sure, as it is for the
    first thousands in a large archive. "concessions" is what was lost by passing over a phrase's best region
    to satisfy the geometry, which is the mark of the right things in the wrong arrangement.
    """
    query = encoded.query
    placed = [bool(phrase.position or phrase.extreme or phrase.box) for phrase in query.phrases]
    # Sentences count loosely ("two men"), but an upper bound rules things out as firmly as a "no" does.
    bounded = [encoded.kind == "free" and p.count and p.count.most is not None for p in query.phrases]
    negated = [phrase.negated or bound for phrase, bound in zip(query.phrases, bounded, strict=True)]
    # In a longer sentence "on" and "in" are said as loosely as verbs are.
    strict = GEOMETRIC if encoded.kind == "free" else STRICT
    best = log_sigmoid(found.logits.max(-1))
    groups = {
        "phrases": [np.ones_like(fit) for fit in assignment.objects.values()],
        "objects": list(assignment.objects.values()),
        "clarity": [pick(rule[:, number], choice).clip(-4) for number, choice in assignment.chosen.items()],
        "concessions": [fit - best[:, number] for number, fit in assignment.objects.items()],
        "places": [fit for number, fit in assignment.places.items() if placed[number]],
        "relations": [fit for link, fit in assignment.relations.items() if link.relation in strict],
        "actions": [fit for link, fit in assignment.relations.items() if link.relation not in strict],
        "counts": [fit for number, fit in assignment.tallies.items() if not negated[number]],
        "absences": [fit for number, fit in assignment.tallies.items() if negated[number]],
    }
    return {name: np.sum(fits, 0) for name, fits in groups.items() if fits}


def grounding_term(grounder: Grounder, stage: str, photos: int) -> Floats:
    """How sure PIN or PRN is of the phrases' best boxes, or how well those agree with IRN's predictions."""
    scores = grounder.ranking(stage).scores
    if stage == "irn":
        return pick(grounder.agreement.sum(-1), scores.argmax(-1)).reshape(photos, -1).mean(-1)
    return log_sigmoid(scores.max(-1)).reshape(photos, -1).mean(-1)
