"""Resolves a parsed query against the indexes. This is the one step between parsing and encoding."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from deixis.errors import UsageError
from deixis.indexer.store.reader import Store
from deixis.query.archive.mentions import Mention, find_mentions, is_thing
from deixis.query.archive.readings import content_words, read_with_tags, searched_words, with_choices_apart
from deixis.query.archive.vocabulary import ArchiveVocabulary
from deixis.query.graph import Query, Tag
from deixis.query.language.english.lexicon import ARTICLES
from deixis.query.parse import is_as_parsed, parse
from deixis.query.teaching.lexicon import Lexicon

MAX_READINGS = 8  # each costs a search

# The chance that a photo answers a query, given only that it has the query's words.
_KEYWORD, _WORDS = 0.8, 0.7
_THING_WORDS = 0.35  # a folder called "dog" passes the cut-off, but comes after the photos that show one


class Resolver:
    """Resolves queries against some indexes. It is thread-safe, and follows their commits."""

    def __init__(self, stores: Sequence[Store]) -> None:
        self._stores = list(stores)
        self._vocabulary = ArchiveVocabulary(self._stores)
        self.lexicon = Lexicon([store.folder for store in self._stores])

    def resolve(self, query: Query) -> Query:
        """Return the query as these indexes read it: the query itself, if they hold none of its words.

        A sketch gains only taught words and people, and a graph that was built by hand only taught words.
        """
        return self._with_metadata(self.with_taught_words(query))

    def with_taught_words(self, query: str | Query) -> Query:
        """Return a query that names a taught word fully resolved, and any other only parsed."""
        return self.lexicon.read(query, resolve=self._with_metadata)

    def _with_metadata(self, query: Query) -> Query:
        if not self._vocabulary.is_current:
            self._vocabulary = ArchiveVocabulary(self._stores)
        return with_metadata(query, self._vocabulary) if self._stores else query


def with_metadata(query: Query, vocabulary: ArchiveVocabulary) -> Query:
    """Return the query with the readings that a vocabulary gives it, unless it is already resolved."""
    if query.uses_metadata or query.has_learned_words:
        return query
    if query.is_pictured:
        return _with_sketched_people(query, vocabulary)
    plain = query
    if any(vocabulary.holds(typed) for typed, _ in query.corrections):
        plain = parse(query.text, vocabulary.holds)
    first, *others = _readings(plain, vocabulary)
    resolved = replace(first, alternatives=tuple(others))
    return resolved if resolved != query and is_as_parsed(query) else query


def _readings(plain: Query, vocabulary: ArchiveVocabulary) -> list[Query]:
    """Return every way to read a query. A photo is ranked by the one that suits it best."""
    mentions, readings = find_mentions(plain, vocabulary), list[Query]()
    for tags in _choices(mentions):
        with suppress(UsageError):  # such as a place for a triplet's relation
            reading = read_with_tags(plain, tags, partial(parse, is_known=vocabulary.holds))
            # With nothing else to find, mere words are matched as the optional tags of another reading.
            if not (reading.is_settled and any(_is_wording(tag) and not tag.negated for tag in tags)):
                readings += with_choices_apart(reading)
    readings = [_with_optional_tags(reading, vocabulary) for reading in readings[:MAX_READINGS] or [plain]]
    if all(any(tag.required for tag in reading.tags) for reading in readings):
        # "Maria" and "Summer 1975" may also be in a caption or a folder's name. "2019" is not IMG_2019.jpg.
        has_date = any(tag.kind == "date" for tag in readings[0].tags)
        in_order = has_date or _is_spatial(readings[0]) or any(tag.negated for tag in readings[0].tags)
        if not (has_date and len(content_words(plain)) == 1):
            tags = _as_words(plain, (), in_order, vocabulary)
            readings += [Query(plain.text, tags=(replace(tag, required=True),)) for tag in tags]
    return readings


def _choices(mentions: Sequence[Mention]) -> Iterator[list[Tag]]:
    """Yield the tags of each way to take the mentions. Past the limit, one has only its last sense."""
    senses, count = [], 1
    for mention in mentions:
        fits = count * len(mention.senses) <= MAX_READINGS
        senses.append(mention.senses if fits else mention.senses[-1:])
        count *= len(senses[-1])
    return (list(filter(None, choice)) for choice in product(*senses))


def _with_optional_tags(reading: Query, vocabulary: ArchiveVocabulary) -> Query:
    """Add the tags by which a photo answers a reading even if the models do not see it."""
    if reading.is_settled or any(map(_is_wording, reading.tags)):
        return reading
    if _is_spatial(reading):
        tags = _as_words(reading, [tag for tag in reading.tags if tag.kind != "person"], True, vocabulary)
    else:
        tags = _as_words(reading, reading.tags, False, vocabulary)
        if tags and (keywords := vocabulary.keywords(tags[0].text)):
            tags.insert(0, replace(tags[0], kind="keyword", values=keywords, chance=_KEYWORD))
    return replace(reading, tags=(*reading.tags, *tags))


def _is_wording(tag: Tag) -> bool:
    return tag.kind in ("words", "keyword")


def _with_sketched_people(sketch: Query, vocabulary: ArchiveVocabulary) -> Query:
    """Return a sketch in which each label that is someone's name, and no thing's, stands for that person."""
    phrases, tags = list(sketch.phrases), []
    for number, phrase in enumerate(sketch.phrases):
        people = vocabulary.named(phrase.text).get("person")
        if people and phrase.box and not (phrase.example or is_thing(phrase.text)):
            phrases[number] = replace(phrase, names=("person",), people=people)
            tags.append(Tag("person", phrase.text, people))
    return replace(sketch, phrases=tuple(phrases), tags=tuple(tags))


def _as_words(
    query: Query, without: Sequence[Tag], in_order: bool, vocabulary: ArchiveVocabulary
) -> list[Tag]:
    """Return an optional tag for the query's words outside some tags, if any photo has them all."""
    wanted = content_words(query, without)
    if not wanted:
        return []
    if in_order:
        wanted = [word for word in searched_words(query, without) if word not in ARTICLES]
    chance = _THING_WORDS if is_thing(" ".join(wanted)) or all(map(is_thing, wanted)) else _WORDS
    tag = Tag("text" if in_order else "words", " ".join(wanted), tuple(wanted), required=False, chance=chance)
    return [tag] if vocabulary.has_photos(tag) else []


def _is_spatial(query: Query) -> bool:
    """Return whether it asks for more than things, so that having its words in any order proves nothing."""
    conditions = (
        phrase.negated or phrase.count or phrase.position or phrase.extreme for phrase in query.phrases
    )
    return bool(query.relations or query.empty) or any(conditions)
