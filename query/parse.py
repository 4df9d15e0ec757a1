"""The way into the query language: any text becomes a query graph."""

from dataclasses import replace

from deixis.errors import UsageError
from deixis.query.graph import Phrase, Query
from deixis.query.language.english.detection import is_english
from deixis.query.language.english.nouns import read_phrase
from deixis.query.language.english.sentence import read_english
from deixis.query.language.limits import MAX_COUNT, check_count, check_phrases, check_text
from deixis.query.language.structured import is_structured, read_structured
from deixis.query.language.words import join_words, split_words

__all__ = ["parse", "parse_caption", "read_phrase"]


def parse(text: str) -> Query:
    """Reads the structured form or English. Other text gives a query with a scene and no phrases.

    Raises UsageError if the text is empty, is past a limit, or is a malformed structured query.
    """
    query = _read(text)
    for phrase in query.phrases:
        check_count(_largest_bound(phrase), phrase.text)
    return query


def parse_caption(text: str) -> Query:
    """Reads a sentence that describes a known photo. A count past the limit is read as a plain plural."""
    query = _read(text)
    phrases = (replace(p, count=None) if _largest_bound(p) > MAX_COUNT else p for p in query.phrases)
    return replace(query, phrases=tuple(phrases))


def _largest_bound(phrase: Phrase) -> int:
    return (phrase.count.most or phrase.count.least) if phrase.count else 0


def _read(text: str) -> Query:
    check_text(text)
    words = split_words(text)
    plain = [word.text for word in words]
    if is_structured(text):
        query = read_structured(text)
    elif not words:
        raise UsageError(f"the query {text.strip()!r} has no words")
    else:
        query = read_english(text, words) if is_english(plain) else Query(text)
    check_phrases(len(query.phrases))
    return query if query.phrases else Query(text, query.scene or join_words(plain))
