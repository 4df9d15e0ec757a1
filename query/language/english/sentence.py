"""Reads a sentence into a query graph, by cutting it into chunks and adding them from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise, takewhile
from typing import cast

from deixis.models.pooling.relations import participle
from deixis.query.graph import Extreme, Position, Query, Relation
from deixis.query.language.english import builder
from deixis.query.language.english.chunking import chunk_sentence
from deixis.query.language.english.cues import Chunk
from deixis.query.language.english.disjunction import branches, common_graph, join_choices
from deixis.query.language.english.lexicon import CLOTHING, EXPRESSIONS, word_set
from deixis.query.language.english.links import read_link
from deixis.query.language.english.nouns import head_of, phrase_of
from deixis.query.language.english.parse_state import ParseState
from deixis.query.language.english.scene import scene_words
from deixis.query.language.words import Word

_STATIC_VERBS = word_set(
    "appearing hanging laying locating lying parking placing positioning seating sitting standing"
)
_PRESENT = word_set("appearing showing")


def read_sentence(text: str, words: Sequence[Word]) -> tuple[Query, list[Word]]:
    """Returns the phrases and relations of some words of `text`, and the words that describe the scene."""
    if not words:
        return Query(text), []
    chunks = join_choices(chunk_sentence([word.text for word in words]))
    ruled_out: set[Chunk] = set()
    graph = reduce(common_graph, (_read(text, words, branch, ruled_out) for branch in branches(chunks)))
    return graph, scene_words(words, chunks, ruled_out)


def _read(text: str, words: Sequence[Word], chunks: Sequence[Chunk], ruled_out: set[Chunk]) -> Query:
    """Returns the graph of one alternative of a sentence, and adds its denied nouns to `ruled_out`."""
    state, gap = ParseState(), []
    for i, chunk in enumerate(chunks):
        ahead = [other.kind for other in chunks[i + 1 : i + 6] if other.kind not in ("pause", "filler")]
        link = read_link(gap)
        if chunk.kind == "verb" and participle(chunk.value) in EXPRESSIONS:
            builder.add_expression(state, participle(chunk.value), read_link([*gap, chunk]))
        if chunk.kind == "noun":
            phrase = phrase_of(text, words[chunk.start : chunk.end])
            if (
                (phrase.negated or link.excludes)
                and not link.excludes_list
                and _is_action_alone(chunks[i + 1 :])
            ):
                ruled_out.add(chunk)  # "nobody smiling" rules out smiles, which a graph cannot say
                gap = []
                continue
            if builder.add_noun(state, phrase, link, ahead):
                ruled_out.add(chunk)
            _add_relative(state, link.has("who"), chunks[i + 1 :])
        elif chunk.kind == "side" or _is_sideways(state, chunk, words):
            pronoun = "him" if words[chunk.start + 1].text in ("his", "her") else "it"
            builder.add_pronoun(state, pronoun, read_link([*gap, chunk._replace(kind="side")]), ahead)
        elif chunk.kind == "it" and link.relations:
            builder.add_pronoun(state, chunk.value, link, ahead)
        elif chunk.kind == "each_other":
            builder.add_mutual(
                state, replace(link, relations=("next to",)) if "side" in chunk.value else link
            )
        elif _is_heading(chunk, gap, words):
            pass
        elif chunk.kind == "position" and ahead[:2] not in (["and", "preposition"], ["or", "preposition"]):
            builder.add_position(state, cast(Position, chunk.value), link, ahead)
        elif chunk.kind == "extreme":
            builder.add_extreme(state, cast(Extreme, chunk.value), link)
        elif chunk.kind == "bound":
            builder.add_bound(state, chunk.value)
        elif chunk.kind == "attribute":
            builder.add_attribute(state, phrase_of(text, words[chunk.start : chunk.end]), link)
        elif chunk.kind == "preposition" and _is_stranded(chunks[i + 1 :], ahead):
            builder.add_stranded(state, chunk.value, read_link([*gap, chunk]))
        else:
            gap.append(chunk)
            continue
        gap = []
    for order in (chunk.value for chunk in chunks if chunk.kind == "order"):  # "from left to right"
        state.relations += [Relation(one, order, other) for one, other in pairwise(state.subjects)]
    return _finish(text, state)


def _is_action_alone(rest: Sequence[Chunk]) -> bool:
    """Returns whether the chunks begin with an action that has no object, as "looking at the camera" does."""
    clause = list(takewhile(lambda chunk: chunk.kind not in ("pause", "and", "clause"), rest))
    acts = any(
        chunk.kind == "verb"
        and chunk.value.endswith(("ing", "s"))
        and participle(chunk.value) not in _PRESENT
        for chunk in clause
    )
    faces = any(chunk.kind == "setting" and chunk.value.startswith("facing") for chunk in clause)
    return (acts or faces) and not any(chunk.kind in ("noun", "it") for chunk in clause)


def _is_stranded(rest: Sequence[Chunk], ahead: Sequence[str]) -> bool:
    """Returns whether a preposition has no object, as in "a bed with a cat underneath"."""
    listed = [chunk.kind for chunk in rest[:2]] == ["pause", "noun"]
    return listed or ahead[:1] in ([], ["clause"]) or ahead[:2] == ["and", "noun"]


def _is_sideways(state: ParseState, chunk: Chunk, words: Sequence[Word]) -> bool:
    """Returns whether "to the left" is from another thing, as in "a plate with a fork to the left"."""
    aside = chunk.kind == "position" and chunk.value in ("left", "right") and words[chunk.start].text == "to"
    return aside and bool(state.mentions) and state.how_owned(state.last) == "with"


def _is_heading(chunk: Chunk, gap: Sequence[Chunk], words: Sequence[Word]) -> bool:
    """Returns whether a position is a direction of travel, as in "a dog running to the right"."""
    moves = bool(gap) and gap[-1].kind == "verb" and participle(gap[-1].value) not in _STATIC_VERBS
    return moves and chunk.kind == "position" and words[chunk.start].text in ("to", "toward", "towards")


def _add_relative(state: ParseState, relative: bool, rest: Sequence[Chunk]) -> None:
    """Adds the relation of a clause whose object came first: "a horse that a girl is riding"."""
    if (
        relative
        and len(state.mentions) > 1
        and all(chunk.kind in ("is", "not", "verb", "preposition") for chunk in rest)
    ):
        link = read_link(rest)
        state.relations += [Relation(state.last, r, state.mentions[-2], link.negated) for r in link.relations]


def _finish(text: str, state: ParseState) -> Query:
    """Returns the finished query, with each "between" completed and no relation of a thing to itself."""
    relations: list[Relation] = []
    for relation in dict.fromkeys(state.relations):
        if relation.relation == "between" and relation.second_object is None:
            if state.phrases[relation.object].plural:
                relation = replace(relation, second_object=state.split_pair(relation.object))
            else:
                relation = replace(relation, relation="near")
        dressed = state.is_person(relation.subject) and head_of(state.phrases[relation.object]) in CLOTHING
        if relation.relation == "with" and dressed:
            relation = replace(relation, relation="wearing")
        if relation.subject not in (relation.object, relation.second_object):
            relations.append(relation)
    if not relations and all(phrase.names == ("object",) for phrase in state.phrases):
        return Query(text)  # "something funny"
    return Query(text, "", tuple(state.phrases), tuple(relations))
