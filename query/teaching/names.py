"""Finds taught names in a query, and has the parser read each of them as a plain noun.

A name is swapped for a stand-in noun before the text is parsed, and put back afterwards. So it is never
corrected, taken for a verb or for another language, or cut in two, and the parser need know nothing of it.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from deixis.errors import UsageError
from deixis.models.pooling.relations import PREPOSITIONS
from deixis.query.graph import LearnedWord, Phrase, Query, Tag
from deixis.query.language.english.counts import read_quantity
from deixis.query.language.english.lexicon import DETERMINERS, EXTREMES, listed_nouns, singular, word_set
from deixis.query.language.words import PAUSE, Word, split_words
from deixis.query.parse import is_as_parsed, read_phrase

_MAX_LENGTH, _MAX_WORDS = 60, 4
_GRAMMAR = DETERMINERS | {*EXTREMES, *PREPOSITIONS}
_GRAMMAR |= word_set("and are bottom but centre is it left no not of or right top with without")

# Countable things that are no verb, container, place or garment, since the parser has rules for those.
_STAND_INS = sorted(
    word_set("""
    accordion anvil banjo bicycle canoe cello clarinet guitar harmonica kayak kettle ladder lantern mandolin
    microphone motorcycle piano pumpkin saxophone scooter statue surfboard tambourine telescope toaster
    tractor tricycle tripod trombone tuba umbrella unicycle violin wheelbarrow xylophone
    """)
)


def plain_name(name: str) -> str:
    """Return a name as queries are matched against it. One that no query could hold is refused."""
    words = [word.text for word in split_words(name[: _MAX_LENGTH + 1])]
    if len(name) > _MAX_LENGTH or len(words) > _MAX_WORDS:
        raise UsageError(f"a name has at most {_MAX_WORDS} words and {_MAX_LENGTH} characters")
    if not any(map(str.isalpha, name)) or PAUSE in words or re.search(r"[()&|=/+<>]|\s-", name):
        raise UsageError(f"{name!r} cannot be a name: use letters, and digits, hyphens or spaces if you like")
    plain = " ".join(words)
    if plain in _GRAMMAR or words[0] in ("a", "an", "the", "no") or _is_number(words):
        raise UsageError(f"{name!r} cannot be a name, since queries need {words[0]!r} for their grammar")
    return plain


def _is_number(words: list[str]) -> bool:
    quantity = read_quantity([*words, "things"])
    return quantity is not None and quantity.length >= len(words)


def read_with(
    words: Mapping[str, LearnedWord],
    query: Query,
    parse: Callable[[str], Query],
    resolve: Callable[[Query], Query] | None = None,
) -> Query:
    """Return the query with the taught words that it names. One that names none is returned as it is.

    `resolve` finds the archive's people, places and dates among the query's other words.
    """
    if query.has_learned_words or query.example:
        return query
    masked = _MaskedText.of(query.text, words)
    if masked.mentions and is_as_parsed(query, parse):
        plain = parse(masked.text)
        resolved = resolve(plain) if resolve else plain
        readings = [
            reading
            for reading in (resolved, *resolved.alternatives)
            if not any(tag.required and masked.is_about_a_name(tag) for tag in reading.tags)
        ]
        first, *others = map(masked.restored_query, readings or [plain])
        return replace(first, alternatives=tuple(others))
    return replace(query, phrases=tuple(phrase_with(words, phrase) for phrase in query.phrases))


def phrase_with(words: Mapping[str, LearnedWord], phrase: Phrase) -> Phrase:
    """Return a phrase that stands alone, such as a sketch's label, with the taught words that it names."""
    masked = _MaskedText.of(phrase.text, words)
    if not masked.mentions or phrase.example or phrase.learned:
        return phrase
    read = masked.restored_phrase(read_phrase(masked.text))
    return replace(phrase, names=read.names, plural=read.plural, learned=read.learned)


class _Mention(NamedTuple):
    start: int  # in the text as typed
    end: int
    word: LearnedWord
    stand_in: str  # in the singular
    written: str  # what is written in its place


@dataclass(frozen=True)
class _MaskedText:
    typed: str
    mentions: list[_Mention]

    @classmethod
    def of(cls, typed: str, words: Mapping[str, LearnedWord]) -> "_MaskedText":
        unused = (noun for noun in _STAND_INS if noun not in typed.lower())
        stand_ins: dict[str, str] = {}
        mentions = []
        for run, name, plural in _occurrences(split_words(typed), words):
            stand_in = stand_ins[name] = stand_ins.get(name) or next(unused, "")
            if not stand_in:
                raise UsageError("the query names too many things")
            mentions.append(
                _Mention(run[0].start, run[-1].end, words[name], stand_in, stand_in + "s" * plural)
            )
        return cls(typed, mentions)

    @property
    def text(self) -> str:
        text = self.typed
        for mention in reversed(self.mentions):
            text = text[: mention.start] + mention.written + text[mention.end :]
        return text

    def restored(self, text: str) -> str:
        """Return some of the parser's words, with each stand-in replaced by the name that it stands for."""
        names = {mention.stand_in: mention.word.name for mention in self.mentions}
        return re.sub(rf"\b({'|'.join(names)})s?\b", lambda found: names[found[1]], text)

    def is_about_a_name(self, tag: Tag) -> bool:
        """Return whether a tag was matched by a stand-in, which says nothing of the word that was typed."""
        return self.restored(tag.text) != tag.text

    def restored_query(self, reading: Query) -> Query:
        tags = (tag for tag in reading.tags if not self.is_about_a_name(tag))
        return replace(
            reading,
            text=self.typed,
            scene=self.restored(reading.scene),
            phrases=tuple(map(self.restored_phrase, reading.phrases)),
            ignored=tuple(map(self.restored, reading.ignored)),
            tags=tuple(replace(tag, span=self._typed_span(tag.span)) for tag in tags),
            alternatives=(),
        )

    def restored_phrase(self, phrase: Phrase) -> Phrase:
        said = {word for name in phrase.names for word in re.findall(r"\w+", name)}
        learned = {m.word: None for m in self.mentions if not said.isdisjoint((m.stand_in, m.written))}
        span = self._typed_span(phrase.span)
        is_quoted = phrase.span and self.text[slice(*phrase.span)] == phrase.text
        return replace(
            phrase,
            text=self.typed[slice(*span)] if span and is_quoted else self.restored(phrase.text),
            names=tuple(map(self.restored, phrase.names)),
            span=span,
            learned=tuple(learned),
        )

    def _typed_span(self, span: tuple[int, int] | None) -> tuple[int, int] | None:
        return span and (self._typed_offset(span[0]), self._typed_offset(span[1]))

    def _typed_offset(self, offset: int) -> int:
        for mention in self.mentions:
            if offset > mention.start:
                offset += mention.end - mention.start - len(mention.written)
        return offset


def _occurrences(
    words: Sequence[Word], names: Mapping[str, object]
) -> Iterator[tuple[Sequence[Word], str, bool]]:
    """Yield each run of words that is a name, the name, and whether it is in the plural. The longest wins."""
    texts, at = [word.text for word in words], 0
    while at < len(words):
        for end in range(min(at + _MAX_WORDS, len(words)), at, -1):
            said = " ".join(texts[at:end])
            name = next((form for form in _singulars(said) if form in names), None)
            if name and not _is_part_of_another_noun(texts, at, end):
                yield words[at:end], name, name != said
                at = end - 1
                break
        at += 1


def _singulars(said: str) -> Iterator[str]:
    """Yield some words as they are, and then the names of which they may be the plural."""
    yield from (said, singular(said))
    if not said.endswith("ss"):
        yield said.removesuffix("s")
    if re.search(r"(?:[sxzo]|[cs]h)es$", said):
        yield said[:-2]
    if said.endswith("ies"):
        yield said[:-3] + "y"


def _is_part_of_another_noun(texts: Sequence[str], start: int, end: int) -> bool:
    """Return whether the words are like the "dog" of "hot dog", which teaching "dog" must not change."""
    longer = [texts[start - 1 : end]] * (start > 0) + [texts[start : end + 1]] * (end < len(texts))
    nouns = (gap.join([*run[:-1], singular(run[-1])]) for run in longer for gap in (" ", ""))
    return not listed_nouns().isdisjoint(nouns)
