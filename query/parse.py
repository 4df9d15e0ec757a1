"""The way into the query language: any text becomes a query graph."""

from deixis.errors import UsageError
from deixis.query.graph import Query
from deixis.query.language.english.detection import is_english
from deixis.query.language.english.nouns import read_phrase
from deixis.query.language.english.sentence import read_english
from deixis.query.language.limits import check_phrases, check_text
from deixis.query.language.structured import is_structured, read_structured
from deixis.query.language.words import join_words, split_words

__all__ = ["parse", "read_phrase"]


def parse(text: str) -> Query:
    """Reads the structured form or English. Other text gives a query with a scene and no phrases.

    Raises UsageError if the text is empty, is past a limit, or is a malformed structured query.
    """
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
