"""Finds the words of a query that no part of its search uses, such as "running" in "a dog not running"."""

import re

from deixis.query.graph import Query
from deixis.query.language.english.cues import find_cues
from deixis.query.language.english.framing import split_framing
from deixis.query.language.english.lexicon import DETERMINERS, singular, word_set
from deixis.query.language.english.patterns import PHOTO
from deixis.query.language.structured import is_structured
from deixis.query.language.words import PAUSE, split_words

_GRAMMAR = DETERMINERS | word_set("""
    's and are be being but contain contains did do does during from has have having is it nobody not of or
    show showing shows taken that them there to together was were which who with without
""")


def dropped_words(query: Query) -> list[str]:
    """Return them as they were typed. Grammar is left out, as is all that `query.ignored` already lists."""
    if any(phrase.box or phrase.example for phrase in query.phrases) or is_structured(query.text):
        return []
    used = [query.scene, *query.ignored, *(typed for typed, _ in query.corrections)]
    used += [text for phrase in query.phrases for text in (phrase.text, *phrase.names)]
    used += [link.relation for link in query.relations] + [tag.text for tag in query.tags]
    known = {singular(word.text) for text in used for word in split_words(text)}
    spans = [span for part in (*query.phrases, *query.tags) if (span := part.span)]
    words = split_framing(split_words(query.text)).rest
    cues = {at for cue in find_cues([word.text for word in words]) for at in range(cue.start, cue.end)}
    return [
        query.text[word.start : word.end]
        for at, word in enumerate(words)
        if at not in cues
        and singular(word.text) not in known
        and word.text not in _GRAMMAR
        and not re.fullmatch(f"{PAUSE}|{PHOTO}s?", word.text)
        and not any(start <= word.start < end for start, end in spans)
    ]
