"""One photo's part of an assignment, as the matches and relations of a hit."""

from typing import SupportsFloat

import numpy as np

from deixis.models.odds import sigmoid
from deixis.models.record import Floats
from deixis.query.graph import Box, Query
from deixis.query.hit import FragmentMatch, Match, RelationMatch
from deixis.query.ranking.ranker import Scored

_SHOWN = 0.5  # the least probability of an instance that a count does not call for


def in_pixels(box: Floats, width: int, height: int) -> Box:
    x0, y0, x1, y1 = box.tolist()
    return round(x0 * width), round(y0 * height), round(x1 * width), round(y1 * height)


def rounded(score: SupportsFloat) -> float:
    return round(float(score), 4)


def bindings(
    query: Query, scored: Scored, row: int, width: int, height: int
) -> tuple[tuple[Match, ...], tuple[RelationMatch, ...]]:
    found, assignment = scored.candidates, scored.assignment
    if found is None or assignment is None:
        return (), ()
    matches: list[Match] = []
    first: dict[int, int] = {}
    for number, choices in assignment.chosen.items():
        phrase, shown = query.phrases[number], [int(choices[row])]
        if number in assignment.instances:
            chances = assignment.instances[number][row]
            least, most = (phrase.count.least, phrase.count.most) if phrase.count else (1, None)
            shown += [other for other in np.argsort(-chances).tolist() if other != shown[0]]
            shown = shown[: max(least, int((chances > _SHOWN).sum()))][:most]
        first[number] = len(matches)
        scores = sigmoid(found.logits[row, number])
        for choice in shown:
            box = in_pixels(found.boxes[row, number, choice], width, height)
            matches.append(Match(phrase.text, box, rounded(scores[choice]), number))
    relations = [
        RelationMatch(first[link.subject], "not " * link.negated + link.relation, first[end], rounded(score))
        for link, fit in assignment.relations.items()
        for end, score in [(link.object, np.exp(fit[row])), (link.second_object, np.exp(fit[row]))]
        if end is not None
    ]
    return tuple(matches), tuple(relations)


def bound_fragments(
    scored: Scored, row: int, boxes: Floats, width: int, height: int
) -> tuple[FragmentMatch, ...]:
    """`boxes` are the photo's own."""
    if (bound := scored.bound) is None:
        return ()
    return tuple(
        FragmentMatch(
            fragment.text,
            tuple(in_pixels(box, width, height) for box in boxes[regions[: 2 if fragment.relation else 1]]),
            rounded(score),
        )
        for fragment, regions, score in zip(
            bound.fragments, bound.regions[row], bound.scores[row], strict=True
        )
    )
