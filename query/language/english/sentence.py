"""Reads a sentence into a query graph, by cutting it into pieces and adding them from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise, takewhile
from typing import cast

from deixis.models.pooling.relations import participle
from deixis.query.graph import Extreme, Position, Query, Relation
from deixis.query.language.english import builder
from deixis.query.language.english.choices import branches, either, join_choices
from deixis.query.language.english.cues import Piece
from deixis.query.language.english.draft import Draft
from deixis.query.language.english.lexicon import CLOTHING, EXPRESSIONS, word_set
from deixis.query.language.english.links import read_link
from deixis.query.language.english.nouns import head_of, phrase_of
from deixis.query.language.english.pieces import cut
from deixis.query.language.english.scene import scene_words
from deixis.query.language.words import Word

_STILL = word_set(
    "appearing hanging laying locating lying parking placing positioning seating sitting standing"
)
_PRESENT = word_set("appearing showing")


def read_sentence(text: str, words: Sequence[Word]) -> tuple[Query, list[Word]]:
    """Returns the phrases and relations of some words of `text`, and the words that describe the scene."""
    if not words:
        return Query(text), []
    pieces = join_choices(cut([word.text for word in words]))
    ruled_out: set[Piece] = set()
    graph = reduce(either, (_read(text, words, branch, ruled_out) for branch in branches(pieces)))
    return graph, scene_words(words, pieces, ruled_out)


def _read(text: str, words: Sequence[Word], pieces: Sequence[Piece], ruled_out: set[Piece]) -> Query:
    """Returns the graph of one alternative of a sentence, and adds its denied nouns to `ruled_out`."""
    draft, gap = Draft(), []
    for i, piece in enumerate(pieces):
        ahead = [other.kind for other in pieces[i + 1 : i + 6] if other.kind not in ("pause", "filler")]
        link = read_link(gap)
        if piece.kind == "verb" and participle(piece.value) in EXPRESSIONS:
            builder.add_expression(draft, participle(piece.value), read_link([*gap, piece]))
        if piece.kind == "noun":
            phrase = phrase_of(text, words[piece.start : piece.end])
            if (
                (phrase.negated or link.excludes)
                and not link.excludes_list
                and _is_action_alone(pieces[i + 1 :])
            ):
                ruled_out.add(piece)  # "nobody smiling" rules out smiles, which a graph cannot say
                gap = []
                continue
            if builder.add_noun(draft, phrase, link, ahead):
                ruled_out.add(piece)
            _add_relative(draft, link.has("who"), pieces[i + 1 :])
        elif piece.kind == "side" or _is_sideways(draft, piece, words):
            pronoun = "him" if words[piece.start + 1].text in ("his", "her") else "it"
            builder.add_pronoun(draft, pronoun, read_link([*gap, piece._replace(kind="side")]), ahead)
        elif piece.kind == "it" and link.relations:
            builder.add_pronoun(draft, piece.value, link, ahead)
        elif piece.kind == "each_other":
            builder.add_mutual(
                draft, replace(link, relations=("next to",)) if "side" in piece.value else link
            )
        elif _is_heading(piece, gap, words):
            pass
        elif piece.kind == "position" and ahead[:2] not in (["and", "preposition"], ["or", "preposition"]):
            builder.add_position(draft, cast(Position, piece.value), link, ahead)
        elif piece.kind == "extreme":
            builder.add_extreme(draft, cast(Extreme, piece.value), link)
        elif piece.kind == "bound":
            builder.add_bound(draft, piece.value)
        elif piece.kind == "attribute":
            builder.add_attribute(draft, phrase_of(text, words[piece.start : piece.end]), link)
        elif piece.kind == "preposition" and _is_stranded(pieces[i + 1 :], ahead):
            builder.add_stranded(draft, piece.value, read_link([*gap, piece]))
        else:
            gap.append(piece)
            continue
        gap = []
    for order in (piece.value for piece in pieces if piece.kind == "order"):  # "from left to right"
        draft.relations += [Relation(one, order, other) for one, other in pairwise(draft.subjects)]
    return _finish(text, draft)


def _is_action_alone(rest: Sequence[Piece]) -> bool:
    """Returns whether the pieces begin with an action that has no object, as "looking at the camera" does."""
    clause = list(takewhile(lambda piece: piece.kind not in ("pause", "and", "clause"), rest))
    acts = any(
        piece.kind == "verb"
        and piece.value.endswith(("ing", "s"))
        and participle(piece.value) not in _PRESENT
        for piece in clause
    )
    faces = any(piece.kind == "setting" and piece.value.startswith("facing") for piece in clause)
    return (acts or faces) and not any(piece.kind in ("noun", "it") for piece in clause)


def _is_stranded(rest: Sequence[Piece], ahead: Sequence[str]) -> bool:
    """Returns whether a preposition has no object, as in "a bed with a cat underneath"."""
    listed = [piece.kind for piece in rest[:2]] == ["pause", "noun"]
    return listed or ahead[:1] in ([], ["clause"]) or ahead[:2] == ["and", "noun"]


def _is_sideways(draft: Draft, piece: Piece, words: Sequence[Word]) -> bool:
    """Returns whether "to the left" is from another thing, as in "a plate with a fork to the left"."""
    aside = piece.kind == "position" and piece.value in ("left", "right") and words[piece.start].text == "to"
    return aside and bool(draft.mentions) and draft.how_owned(draft.last) == "with"


def _is_heading(piece: Piece, gap: Sequence[Piece], words: Sequence[Word]) -> bool:
    """Returns whether a position is a direction of travel, as in "a dog running to the right"."""
    moves = bool(gap) and gap[-1].kind == "verb" and participle(gap[-1].value) not in _STILL
    return moves and piece.kind == "position" and words[piece.start].text in ("to", "toward", "towards")


def _add_relative(draft: Draft, relative: bool, rest: Sequence[Piece]) -> None:
    """Adds the relation of a clause whose object came first: "a horse that a girl is riding"."""
    if (
        relative
        and len(draft.mentions) > 1
        and all(piece.kind in ("is", "not", "verb", "preposition") for piece in rest)
    ):
        link = read_link(rest)
        draft.relations += [Relation(draft.last, r, draft.mentions[-2], link.negated) for r in link.relations]


def _finish(text: str, draft: Draft) -> Query:
    """Returns the draft as a query, with each "between" completed and no relation of a thing to itself."""
    relations: list[Relation] = []
    for relation in dict.fromkeys(draft.relations):
        if relation.relation == "between" and relation.second_object is None:
            if draft.phrases[relation.object].plural:
                relation = replace(relation, second_object=draft.divide(relation.object))
            else:
                relation = replace(relation, relation="near")
        dressed = draft.is_person(relation.subject) and head_of(draft.phrases[relation.object]) in CLOTHING
        if relation.relation == "with" and dressed:
            relation = replace(relation, relation="wearing")
        if relation.subject not in (relation.object, relation.second_object):
            relations.append(relation)
    if not relations and all(phrase.names == ("object",) for phrase in draft.phrases):
        return Query(text)  # "something funny"
    return Query(text, "", tuple(draft.phrases), tuple(relations))
