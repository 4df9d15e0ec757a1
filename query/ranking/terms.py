"""Each model's evidence about a photo, as the named terms that the fusion weighs."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.models.boxes import area, offset
from deixis.models.fusion import Terms
from deixis.models.odds import log_sigmoid, log_softmax
from deixis.models.pooling.fragments import pooling_weights
from deixis.models.pooling.relations import SPATIAL
from deixis.models.record import Floats
from deixis.models.regions import pick
from deixis.query.graph import Query, Relation
from deixis.query.ranking.assignment import Assignment, Candidates, is_required, prominence
from deixis.query.ranking.encoded_query import GEOMETRIC, EncodedQuery
from deixis.query.ranking.phrase_vectors import NAME, NOUN

COSINE_SCALE = 100  # terms hold cosines in hundredths
SPECK = 0.005  # of the frame: a thing of this size is half as likely to be what was meant
_USUAL_NOUN = 4  # a common noun's cosine with the average photo
_USUAL_MARGIN = 2  # by which the best rival noun beats a true one
_EVEN_LIKENESS = 65  # the cosine at which a photo is as likely as not to be called like an example


def scene_terms(encoded: EncodedQuery, cosines: Floats, average_photo: Floats) -> Terms:
    """Return the whole photo's terms, from its (N, len(encoded.scene)) cosines.

    Each text is measured from its match with the average photo, since some suit every photo better.
    """
    ones = np.ones(len(cosines), np.float32)
    terms = {"prior": ones}
    for (name, vector), column in zip(encoded.scene.items(), cosines.T, strict=True):
        usual = _EVEN_LIKENESS if name == "likeness" else COSINE_SCALE * vector @ average_photo
        terms[name] = COSINE_SCALE * column - usual
    flags = {"has_other_words": "other_words", "is_unparsed": "text"}
    return terms | {flag: ones for flag, name in flags.items() if name in terms}


def assignment_terms(query: Query, found: Candidates, assignment: Assignment) -> Terms:
    """Return the terms of the chosen boxes: that they are the things, and that they lie as was asked."""
    parts, one = defaultdict[str, list[Floats]](list), np.ones(len(found.logits), np.float32)
    for number, choice in assignment.chosen.items():
        phrase, logits = query.phrases[number], pick(found.logits[:, number], choice)
        parts["phrase_count"].append(one)
        parts["prn"].append(log_sigmoid(logits))
        parts["prn_confidence"].append(logits.clip(-4))  # goes on ordering photos that are all sure
        if phrase.position or phrase.extreme or phrase.box:
            parts["place_count"].append(one)
            parts["places"].append(assignment.places[number])
        if not (phrase.box or phrase.people):  # a tagged face is who was meant, however small
            for name, values in size_terms(area(assignment.boxes[number])).items():
                parts[name].append(values)
    for number, fit in assignment.tallies.items():
        count = None if query.phrases[number].negated else query.phrases[number].count
        parts["number_count" if count else "absence_count"].append(one)
        parts["absences" if not count else "least_counts" if count.most is None else "exact_counts"].append(
            fit
        )
    for link, fit in assignment.relations.items():
        kind = (
            "direction"
            if link.relation in GEOMETRIC
            else "preposition"
            if link.relation in SPATIAL
            else "verb"
        )
        parts[f"{kind}_count"].append(one)
        # A direction holds or fails. Other relations are likelier the more typical their arrangement is.
        parts[f"{kind}s"].append(fit if kind == "direction" else _log_odds(fit).clip(-3, 5))
        if kind != "verb" and link.second_object is None:
            parts[f"{kind}s_overall"].append(_overall_fit(link, found, assignment.pairs[link]))
        if link.relation != "far from" and not link.negated:
            apart = np.abs(offset(assignment.boxes[link.subject], assignment.boxes[link.object])).max(-1)
            parts["composition"].append(0.5 - np.log1p(apart))
    return {name: np.sum(values, 0) for name, values in parts.items()}


def size_terms(areas: Floats) -> Terms:
    """Return the terms that favour a large instance, from its share of the frame."""
    return {"specks": np.log(areas / (areas + SPECK)), "composition": np.log(areas.clip(max=0.3) / 0.1)}


def _overall_fit(link: Relation, found: Candidates, fits: Floats) -> Floats:
    """Return the log-chance that a relation holds between likely instances, whichever they are.

    It is low where the best instances are in the wrong arrangement, and only lesser ones in the right one.
    """
    ends = [link.subject, link.object]
    one, other = found.regions[:, link.subject], found.regions[:, link.object]
    first, second = np.moveaxis(log_sigmoid(found.logits[:, ends]) + prominence(found.boxes[:, ends]), 1, 0)
    pairs = first[:, :, None] + second[:, None] - np.float32(30) * (one[:, :, None] == other[:, None])
    weights = log_softmax(pairs.reshape(len(pairs), -1))
    return np.log(np.exp(weights + fits.reshape(weights.shape)).sum(-1) + 0.01)


def _log_odds(log_chances: Floats) -> Floats:
    return log_chances - np.log(-np.expm1(log_chances.clip(max=-1e-3)))


@dataclass(frozen=True)
class BoundFragment:
    """A piece of the query, and the terms that it gets from the cells under some phrases' boxes."""

    text: str
    phrases: tuple[int, ...]
    terms: Terms


@dataclass(frozen=True)
class CellCosines:
    """How well N photos' cells suit a query's texts. Each array ends in an axis of GRID² cells."""

    texts: dict[int | str, Floats]  # (N, Q, GRID²), by the keys of `cell_texts`
    rivals: Floats  # (N, GRID²): with the common noun that suits each cell best
    computed: NDArray[np.bool_]  # (N,): false for a photo that has no cells


def cell_texts(encoded: EncodedQuery) -> dict[int | str, Floats]:
    """Return the (Q, SCENE_DIMS) vectors that `bind_fragments` compares with cells, by phrase or by term."""
    phrases, texts = encoded.phrases, dict[int | str, Floats]()
    for number, phrase in enumerate(encoded.query.phrases):
        if is_required(phrase) and phrases.has_text[number]:
            texts[number] = np.concatenate(phrases.scene[number])
    for term in ("other_words", "text"):
        if term in encoded.scene:
            texts[term] = encoded.scene[term][None]
    return texts


def bind_fragments(
    encoded: EncodedQuery, cosines: CellCosines, boxes: dict[int, Floats], average_photo: Floats
) -> list[BoundFragment]:
    """Compare each phrase with the cells under its own box, and the query's other words with those under all.

    `boxes` are the (N, 4) assigned to each phrase. A photo that has no cells answers with its whole vector.
    """
    query, phrases = encoded.query, encoded.phrases
    rivals, weights = COSINE_SCALE * cosines.rivals, {n: pooling_weights(box) for n, box in boxes.items()}

    def cells(key: int | str) -> Floats:
        return COSINE_SCALE * cosines.texts[key]

    def usual(text: Floats) -> Floats:
        return COSINE_SCALE * text @ average_photo

    bound = []
    for number in (number for number in boxes if phrases.has_text[number]):
        if query.phrases[number].people and not phrases.has_attribute[number]:
            continue  # a named region need not look like "a person": it may be a face, or a pet
        pooled = np.vecdot(cells(number), weights[number][:, None])
        name, noun = pooled.reshape(len(pooled), -1, 2).max(1).T
        usual_name, usual_noun = usual(phrases.scene[number].mean(0))[[NAME, NOUN]]
        margin = np.maximum(name, noun) - np.vecdot(rivals, weights[number]) + _USUAL_MARGIN
        terms = {"phrase_cells": name - usual_name - 4, "rival_margin": margin * cosines.computed}
        terms["familiarity"] = np.full_like(name, usual_noun - _USUAL_NOUN)
        if phrases.has_attribute[number]:
            terms["attribute_cells"] = name - noun - (usual_name - usual_noun)
            terms["attribute_count"] = np.ones_like(name)
        bound.append(BoundFragment(query.phrases[number].text, (number,), terms))
    if boxes and (words := encoded.scene.get("other_words")) is not None:
        pooled = np.vecdot(cells("other_words")[:, 0], np.mean(list(weights.values()), 0))
        bound.append(BoundFragment(query.scene, tuple(boxes), {"other_words_cells": pooled - usual(words)}))
    if "text" in encoded.scene:
        margin = (cells("text")[:, 0] - rivals).max(-1)
        bound.append(BoundFragment(query.scene, (), {"text_cells": margin * cosines.computed}))
    return bound
