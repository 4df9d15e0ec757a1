"""Reads one photo's boxes, relations and fragments out of the scores of many, in the form that a hit has."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from deixis.models.fusion import TERMS, Fusion
from deixis.models.odds import sigmoid
from deixis.models.record import Floats
from deixis.query.graph import Box
from deixis.query.hit import Condition, FragmentMatch, Match, RelationMatch
from deixis.query.ranking.ranker import Scored

_SHOWN = 0.5  # the least probability of an instance that a count does not call for


def in_pixels(box: Floats, width: int, height: int) -> Box:
    x0, y0, x1, y1 = box.tolist()
    return round(x0 * width), round(y0 * height), round(x1 * width), round(y1 * height)


def rounded(score: SupportsFloat) -> float:
    return round(float(score), 4)


def matches_of(scored: Scored, row: int) -> tuple[tuple[Match, ...], tuple[RelationMatch, ...]]:
    """Return the boxes that were assigned to the phrases in one photo, and the relations between them."""
    found, assignment = scored.candidates, scored.assignment
    if found is None or assignment is None:
        return (), ()
    matches: list[Match] = []
    first: dict[int, int] = {}
    for number, choices in assignment.chosen.items():
        phrase, shown = scored.encoded.query.phrases[number], [int(choices[row])]
        if number in assignment.instances:
            chances = assignment.instances[number][row]
            least, most = (phrase.count.least, phrase.count.most) if phrase.count else (1, None)
            shown += [other for other in np.argsort(-chances).tolist() if other != shown[0]]
            shown = shown[: max(least, int((chances > _SHOWN).sum()))][:most]
        first[number] = len(matches)
        scores = sigmoid(found.logits[row, number])
        for choice in shown:
            if np.isnan(found.boxes[row, number, choice, 0]):  # a person who is tagged with no region
                continue
            box = in_pixels(found.boxes[row, number, choice], *scored.sizes[row].tolist())
            matches.append(Match(phrase.text, box, rounded(scores[choice]), number))
    relations = [
        RelationMatch(
            first[link.subject], "not " * link.negated + link.relation, first[end], rounded(np.exp(fit[row]))
        )
        for link, fit in assignment.relations.items()
        for end in (link.object, link.second_object)
        if end is not None
    ]
    return tuple(matches), tuple(relations)


def conditions_of(scored: Scored, row: int, matches: Sequence[Match]) -> tuple[Condition, ...]:
    """Return how well one photo, which has these matches, meets the query's absences, counts and places."""
    if (assignment := scored.assignment) is None:
        return ()
    conditions = []
    for number, phrase in enumerate(scored.encoded.query.phrases):
        if number in assignment.tallies:
            chance = rounded(np.exp(assignment.tallies[number][row]))
            found = (
                sum(match.phrase_index == number for match in matches)
                if number in assignment.chosen
                else None
            )
            conditions.append(Condition(number, "absent" if phrase.negated else "count", chance, found))
        if number in assignment.places and (phrase.position or phrase.extreme or phrase.box):
            conditions.append(Condition(number, "place", rounded(np.exp(assignment.places[number][row]))))
    return tuple(conditions)


def fragments_of(scored: Scored, row: int, fusion: Fusion) -> tuple[FragmentMatch, ...]:
    """Return what each piece of the query added to one photo's share for the spatial fragments."""
    boxes, found = scored.assignment.boxes if scored.assignment else {}, []
    for fragment in scored.fragments:
        terms = {
            name: values[row] for name, values in fragment.terms.items() if TERMS[name].share == "fragments"
        }
        pixels = (in_pixels(boxes[number][row], *scored.sizes[row].tolist()) for number in fragment.phrases)
        score = fusion.logits(terms, scored.encoded.verbosity)
        found.append(FragmentMatch(fragment.text, tuple(pixels), rounded(score)))
    return tuple(found)
