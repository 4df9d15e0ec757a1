"""Turns the text of a query into a query graph."""

from collections.abc import Callable
from dataclasses import replace

from deixis.errors import UsageError
from deixis.query.graph import Phrase, Query
from deixis.query.language.english.brief import read_brief
from deixis.query.language.english.language_id import is_english
from deixis.query.language.english.nouns import read_phrase
from deixis.query.language.english.spelling import correct_spelling
from deixis.query.language.limits import MAX_COUNT, check_count, check_phrases, check_text
from deixis.query.language.structured import is_structured, read_structured
from deixis.query.language.words import join_words, split_words

__all__ = ["is_as_parsed", "parse", "parse_caption", "read_phrase"]


def parse(text: str, is_known: Callable[[str], bool] | None = None) -> Query:
    """Reads the structured form or English. Other text gives a query with a scene and no phrases.

    A word for which `is_known` holds is never taken for a misspelling.
    Raises UsageError if the text is empty, is past a limit, or is a malformed structured query.
    """
    query = _read(text, is_known)
    for phrase in query.phrases:
        check_count(_largest_bound(phrase), phrase.text)
    return query


def parse_caption(text: str) -> Query:
    """Reads a sentence that describes a known photo. A count past the limit is read as a plain plural."""
    query = _read(text)
    phrases = (replace(p, count=None) if _largest_bound(p) > MAX_COUNT else p for p in query.phrases)
    return replace(query, phrases=tuple(phrases))


def is_as_parsed(query: Query, parser: Callable[[str], Query] = parse) -> bool:
    """Return whether a query is just what its text says, and was not drawn or changed by a program."""
    try:
        return parser(query.text) == query
    except UsageError:
        return False


def _largest_bound(phrase: Phrase) -> int:
    return (phrase.count.most or phrase.count.least) if phrase.count else 0


def _read(text: str, is_known: Callable[[str], bool] | None = None) -> Query:
    check_text(text)
    words = split_words(text)
    if is_structured(text):
        query = read_structured(text)
    elif not words:
        raise UsageError(f"the query {text.strip()!r} has no words")
    elif is_english([word.text for word in words]):
        words, corrections = correct_spelling(text, words, is_known)
        query = replace(read_brief(text, words), corrections=corrections)
    else:
        query = Query(text)
    check_phrases(len(query.phrases))
    if query.phrases or query.scene:
        return query
    # Nothing is left to search for, as in "copy space", so the whole-photo model reads all the words.
    return replace(query, scene=join_words(word.text for word in words), ignored=())
