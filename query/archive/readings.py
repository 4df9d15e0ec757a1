"""Builds the query graph for one way to take a query's mentions.

The text is rewritten so that the parser and the models see only what a photo can show. "Maria left of a cake
in Lisbon" is parsed as "a person left of a cake", and its first phrase is then given Maria's name.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from deixis.indexer.metadata.terms import words
from deixis.query.graph import Phrase, Query, Tag
from deixis.query.language.english.framing import split_framing
from deixis.query.language.english.lexicon import word_set
from deixis.query.language.english.patterns import PHOTO
from deixis.query.language.structured import is_structured
from deixis.query.language.words import join_words, split_words

_FILLER = word_set("""
    a all an and any are at but by during find for from in is me my no not of on our s show some taken the
    together with without
""")
_PERSON, _THING = "a person", "something"

# The words that lead up to a place, a date or a camera, and leave the text with it.
_LEAD = re.compile(
    r"(?P<denial>(?:\b(?:but\s+)?(?:not|except|without|outside)\s+|!\s*|(?<!\S)-))?"
    r"(?:\b(?:taken|shot|photographed)\s+)?(?:\b(?:in|at|from|during|near|around|on|with|by|of)\s+)?"
    r"(?:\b(?:an?|the|my|our)\s+)?[\"“]?$",
    re.IGNORECASE,
)
_TRIPLET_LEAD = re.compile(r",\s*(?P<denial>not\s+)?(?:in|at|near)\s*,\s*$", re.IGNORECASE)
_OWNING = re.compile(
    r"['’]s\b(?!\s+(?:left|right)\b(?!\s+(?:hand|arm|foot|leg|eye|shoulder)))", re.IGNORECASE
)


class _Edit(NamedTuple):
    start: int
    end: int
    replacement: str
    tag: Tag


def read_with_tags(plain: Query, tags: Sequence[Tag], parse: Callable[[str], Query]) -> Query:
    """Return the reading in which each tag's span means that tag. `plain` is the parse of the whole text.

    If nothing is left for the models to judge, the reading has no scene and no relations.
    """
    if not tags:
        return plain
    text, structured = plain.text, is_structured(plain.text)
    edits: list[_Edit] = []
    for tag in tags:
        edits.append(_edit(plain, tag, edits[-1].end if edits else 0, structured))
    rewritten = _rewrite(text, edits)
    if structured:
        rewritten = _without_empty_terms(rewritten)
    graph = parse(rewritten) if words(rewritten) else Query(text)
    phrases = [_as_typed(phrase, text, edits) for phrase in graph.phrases]
    reading = _with_people(replace(graph, text=text, phrases=tuple(phrases)), edits, structured)
    if graph.shape and not content_words(
        Query(join_words(w.text for w in split_framing(split_words(rewritten)).rest))
    ):
        return replace(reading, scene="", phrases=(), relations=())  # "vertical photos of Lisbon"
    if content_words(reading, tags) or any(link.negated for link in reading.relations):
        return reading
    named = tuple(phrase for phrase in reading.phrases if phrase.people and not phrase.negated)
    return replace(reading, scene="", phrases=named, relations=())


def with_choices_apart(reading: Query) -> list[Query]:
    """Return one reading for "Maria" and one for "a dog", given that of "Maria or a dog"."""
    for number, phrase in enumerate(reading.phrases):
        others = tuple(name for name in phrase.names if not name.endswith("person"))
        if not phrase.people or not others:
            continue

        def only(choice: Phrase, unwanted: str, number: int = number) -> Query:
            phrases = (*reading.phrases[:number], choice, *reading.phrases[number + 1 :])
            named = rf"(?:\b(?:an?|the) )?\b(?:{unwanted})s?\b"
            return replace(
                reading, phrases=phrases, scene=re.sub(f"{named} or | or {named}", "", reading.scene)
            )

        person = only(replace(phrase, names=("person",)), "|".join(map(re.escape, others)))
        if person.scene == _PERSON and not person.relations:
            person = replace(person, scene="")
        thing = only(replace(phrase, names=others, people=()), "person")
        thing = replace(thing, tags=tuple(tag for tag in thing.tags if tag.values != phrase.people))
        return [*with_choices_apart(person), *with_choices_apart(thing)]
    return [reading]


def content_words(query: Query, without: Sequence[Tag] = ()) -> list[str]:
    """Return the folded words that say what to find, less those in the spans of some tags."""
    return [word for word in searched_words(query, without) if word not in _FILLER]


def searched_words(query: Query, without: Sequence[Tag] = ()) -> list[str]:
    """Return the text's folded words, less a request, words such as "photos", and the spans of some tags."""
    text = query.text
    for start, end in (tag.span for tag in without if tag.span):
        lead = _LEAD.search(text[:start])
        start = lead.start() if lead else start
        text = text[:start] + " " * (end - start) + text[end:]
    for ignored in query.ignored:
        text = text.replace(ignored, " ", 1)
    corrected = {typed.lower(): meant for typed, meant in query.corrections}
    return [corrected.get(word, word) for word in words(text) if not re.fullmatch(f"{PHOTO}s?", word)]


def _edit(plain: Query, tag: Tag, earliest: int, structured: bool) -> _Edit:
    """Return what takes the place of a tag's words. The edit begins no sooner than `earliest`."""
    assert tag.span
    text, (start, end) = plain.text, tag.span
    if tag.kind == "person":
        if owning := _OWNING.match(text, end):
            return _Edit(start, owning.end(), "a", tag)
        if structured:  # which tells its nouns apart by their words
            return _Edit(start, end, tag.text, tag)
        runs_on = any(
            p.span and p.span[0] <= start and end < p.span[1] and len(p.names) == 1 for p in plain.phrases
        )
        is_action = re.match(r"\s+\w+ing\b", text[end:])
        is_described = any(
            p.span and p.span[0] < start and p.span[1] == end and len(p.names) == 1 for p in plain.phrases
        )
        person = "person" if is_described and not earliest else _PERSON  # "little Maria"
        return _Edit(start, end, person + "," * (runs_on and not is_action), tag)
    lead = (structured and _TRIPLET_LEAD.search(text, earliest, start)) or _LEAD.search(text, earliest, start)
    assert lead
    if owning := _OWNING.match(text, end):
        return _Edit(start, owning.end(), "a", tag)
    is_locative = re.search(r"\b(?:in|at|from|during|near)\b", lead[0], re.IGNORECASE)
    if (
        (tag.kind in ("words", "keyword") or structured)
        and _is_in_relation(plain, start, end)
        and not is_locative
    ):
        return _Edit(start, end, _THING, tag)  # a pet whose name is only a keyword: "Rex on a sofa"
    article = re.search(r"\b(?:an?|the)\s+$", text[:start], re.IGNORECASE)
    if article and any(p.span and p.span[0] <= start and end < p.span[1] for p in plain.phrases):
        return _Edit(start, end, "", tag)  # "on a Lisbon tram" keeps its relation
    return _Edit(lead.start(), end, " ", replace(tag, negated=bool(lead["denial"])))


def _is_in_relation(plain: Query, start: int, end: int) -> bool:
    related = plain.related
    return any(
        phrase.span
        and phrase.span[0] <= start
        and phrase.span[1] == end
        and (number in related or phrase.position)
        for number, phrase in enumerate(plain.phrases)
    )


def _rewrite(text: str, edits: Sequence[_Edit]) -> str:
    for edit in reversed(edits):
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    return text


def _without_empty_terms(text: str) -> str:
    """Return a structured query with spaces for the terms that have been emptied, and for their "&"."""
    kept = ""
    for place, term in enumerate(text.split("&")):
        joint = ("&" if words(kept) and words(term) else " ") if place else ""
        kept += joint + (term if words(term) else " " * len(term))
    return kept


def _as_typed(phrase: Phrase, text: str, edits: Sequence[_Edit]) -> Phrase:
    """Return a phrase of the rewritten text with its span and its words in the text as typed."""
    if phrase.span is None:
        return phrase
    start, end = phrase.span
    for edit in edits:  # each undoes one edit, so the offsets before it are already those of `text`
        stop = edit.start + len(edit.replacement)
        start = start + edit.end - stop if start >= stop else min(start, edit.start)
        end = max(end + edit.end - stop, edit.end) if end > edit.start else end
    return replace(phrase, text=text[start:end], span=(start, end))


def _with_people(graph: Query, edits: Sequence[_Edit], structured: bool) -> Query:
    """Return the graph with its tags, and with a name on each phrase that stands for a person.

    Someone who is named twice is one phrase. Someone who is simply ruled out needs no phrase.
    """
    phrases, related, scene = list(graph.phrases), graph.related, graph.scene
    tags: list[Tag] = []
    same_as: dict[int, int | None] = {}
    for start, end, replacement, tag in edits:
        found = (n for n, p in enumerate(phrases) if p.span and p.span[0] < end and start < p.span[1])
        number = next(found, None) if tag.kind == "person" and replacement != "a" else None
        if number is None:
            tags.append(tag)
            continue
        phrase = phrases[number]
        names = phrase.names if any(name.endswith("person") for name in phrase.names) else ("person",)
        earlier = [n for n, p in enumerate(phrases) if p.people == tag.values and p.negated == phrase.negated]
        phrases[number] = replace(phrase, names=names, people=tag.values, plural=False, count=None)
        if structured:
            scene = re.sub(rf"\b{re.escape(tag.text.lower())}\b", _PERSON, scene)
        if earlier and not phrase.negated:
            same_as[number] = earlier[0]
        elif not phrase.negated:
            tags.append(tag)
        elif others := tuple(name for name in names if not name.endswith("person")):  # "no Maria or dog"
            phrases[number] = replace(phrase, names=others)
            tags.append(replace(tag, negated=True))
        elif number not in related and not phrase.position:
            same_as[number] = None
            tags.append(replace(tag, negated=True))
    return _renumbered(replace(graph, phrases=tuple(phrases), scene=scene, tags=tuple(tags)), same_as)


def _renumbered(graph: Query, same_as: dict[int, int | None]) -> Query:
    """Return the graph without some phrases. Their relations go to the phrases that they are the same as."""
    kept = [number for number in range(len(graph.phrases)) if number not in same_as]
    new = {old: number for number, old in enumerate(kept)}
    new |= {old: new[other] for old, other in same_as.items() if other is not None}
    relations = (
        replace(
            link,
            subject=new[link.subject],
            object=new[link.object],
            second_object=None if link.second_object is None else new[link.second_object],
        )
        for link in graph.relations
    )
    return replace(
        graph,
        phrases=tuple(graph.phrases[number] for number in kept),
        relations=tuple(dict.fromkeys(link for link in relations if link.subject != link.object)),
    )
