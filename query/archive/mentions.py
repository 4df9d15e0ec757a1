"""Finds the runs of a query's text that name something in the archive, and what each may mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from deixis.indexer.metadata.terms import fold, words
from deixis.models.pooling.relations import PREPOSITIONS
from deixis.query.archive.dates import find_dates
from deixis.query.archive.vocabulary import ArchiveVocabulary
from deixis.query.graph import Phrase, Query, Tag, TagKind
from deixis.query.language.english.intangible import INTANGIBLE_WORDS
from deixis.query.language.english.lexicon import ATTRIBUTES, DETERMINERS, listed_nouns, singular, word_set
from deixis.query.language.english.patterns import PHOTO
from deixis.query.language.word_lists import familiar_words
from deixis.query.language.words import PAUSE, Word, split_words

_LONGEST = 8  # words of a name
_AMBIGUOUS = 0.8  # the chance of a sense that is not the only one
_GRAMMAR = DETERMINERS | word_set(" ".join(PREPOSITIONS)) | word_set("and or no not without us me is are")

# What comes just before a mention.
_LOCATIVE = re.compile(r"\b(?:in|at|from|during|near|around)[\s,]+(?:the\s+)?$", re.IGNORECASE)
_OCCASION = re.compile(r"\b(?:at|from|during)\s+(?:(?:an?|the|our|my)\s+)?$", re.IGNORECASE)
_SHOT_WITH = re.compile(r"\b(?:shot|taken)\s+(?:on|with|by)\s+(?:(?:an?|the|my)\s+)?$", re.IGNORECASE)
_NUMBERING = re.compile(
    r"\b(?:number|no\.|says|saying|reads|reading|an?|than|least|exactly)\W+$", re.IGNORECASE
)
_CLAUSE_START, _CLAUSE_END = re.compile(r"(?:^|[,;&])[\W_]*$"), re.compile(r"[\s\"”)]*(?:$|[,;&.!?])")
_CHOICE = re.compile(r"\s*(?:(or|/)|and)\s*(?:in\s+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    """Characters of the text, with a tag for each thing that they may name. None is their plain meaning."""

    start: int
    end: int
    senses: tuple[Tag | None, ...]


def find_mentions(query: Query, vocabulary: ArchiveVocabulary) -> list[Mention]:
    """Return mentions that do not overlap, from left to right. `query` is the plain parse of the text."""
    finder, kept = _Finder(query, vocabulary), list[Mention]()
    names = list(finder.names())
    # A longer name wins, as in "New York" and "June Carter", and so does any name over mere words.
    for mentions in (_merged([*names, *finder.dates(names)]), list(finder.words())):
        for mention in sorted(mentions, key=lambda one: one.start - one.end):
            if all(mention.end <= other.start or other.end <= mention.start for other in kept):
                kept.append(mention)
    return _with_choices_joined(query.text, sorted(kept, key=lambda one: one.start))


def is_thing(text: str) -> bool:
    """Return whether the words name something that a photo can show, as "rose" and "turkey" do."""
    folded = fold(text)
    return singular(folded) in listed_nouns() or folded in INTANGIBLE_WORDS or folded in ATTRIBUTES


@dataclass(frozen=True)
class _Run:
    """Some consecutive words of a text."""

    text: str
    start: int
    end: int

    @property
    def typed(self) -> str:
        return self.text[self.start : self.end]

    @property
    def is_familiar(self) -> bool:
        """Whether it is everyday English. Well-known names, such as Paris and John, are too."""
        return fold(self.typed) in familiar_words() or is_thing(self.typed)

    @property
    def is_clause(self) -> bool:
        return self.follows(_CLAUSE_START) and bool(_CLAUSE_END.match(self.text, self.end))

    @property
    def is_whole(self) -> bool:
        return words(self.typed) == words(self.text)

    @property
    def is_proper(self) -> bool:
        """Whether it has a capital that neither the start of the text nor a title's style explains."""
        others = re.findall(r"\w+", f"{self.text[: self.start]} {self.text[self.end :]}")
        return (
            self.typed[0].isupper() and bool(words(self.text[: self.start])) and any(map(str.islower, others))
        )

    @property
    def word_before(self) -> str:
        return "".join(self.text[: self.start].lower().split()[-1:])

    def follows(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.text[: self.start]))

    def mention(self, senses: dict[TagKind, tuple[str, ...]], plain: bool) -> Mention:
        chance = _AMBIGUOUS if plain else 1.0
        tags = [
            Tag(kind, self.typed, values, (self.start, self.end), chance=chance)
            for kind, values in senses.items()
        ]
        return Mention(self.start, self.end, (*tags, *[None] * plain))


class _Finder:
    def __init__(self, query: Query, vocabulary: ArchiveVocabulary) -> None:
        self._query, self._vocabulary = query, vocabulary
        self._words = split_words(query.text)

    def names(self) -> Iterator[Mention]:
        """Yield every run that may be a person, a place or a camera."""
        for run, _ in self._runs():
            if not (named := self._vocabulary.named(run.typed)):
                continue
            if fold(run.typed) in _GRAMMAR and not (run.is_proper and run.typed.isupper()):
                continue  # "US" is a country, but "us" and "front" are not places
            if run.word_before in ("in", "during") or ("place" in named and run.word_before == "at"):
                named.pop("person", None)  # "in Florence", "in June"
            senses: dict[TagKind, tuple[str, ...]] = {k: v for k, v in named.items() if self._may_be(k, run)}
            if senses:
                yield run.mention(senses, all(self._may_be_plain(kind, run) for kind in senses))

    def dates(self, names: list[Mention]) -> Iterator[Mention]:
        text = self._query.text
        for start, end, period, is_certain in find_dates(text):
            run, following = _Run(text, start, end), "".join(words(text[end:])[:1])
            ends_phrase = (
                _CLAUSE_END.match(text, end)
                or following in _GRAMMAR - {"a", "an"}
                or re.fullmatch(f"{PHOTO}s?", following)
                or any(name.start > start and not text[end : name.start].strip() for name in names)
            )
            if run.typed.isdigit():
                is_date = not run.follows(_NUMBERING) and (ends_phrase or run.follows(_LOCATIVE))
                is_date = is_date and not (run.word_before == "the" and not ends_phrase)  # "in the 1967 Ford"
            else:
                is_date = is_certain or run.is_clause or (ends_phrase and run.follows(_LOCATIVE))
            if is_date and self._vocabulary.has_dates:
                yield run.mention({"date": (period,)}, plain=period == "--03" and run.is_clause)  # a march

    def words(self) -> Iterator[Mention]:
        """Yield the runs that may be a keyword, or rare words of a caption, a folder or a file's name."""
        for run, some in self._runs():
            if run.is_whole or any(
                word.text in _GRAMMAR or word.text == PAUSE for word in (some[0], some[-1])
            ):
                continue
            if all(self._is_rare(word) for word in (some[0], some[-1])) or self._is_occasion(run, some):
                tag = Tag("words", run.typed, tuple(words(run.typed)))
                if PAUSE not in (word.text for word in some) and self._vocabulary.has_photos(tag):
                    yield run.mention({"words": tag.values}, plain=True)
                    continue
            if self._is_aside(run) and (keywords := self._vocabulary.keywords(run.typed)):
                yield run.mention({"keyword": keywords}, plain=True)

    def _runs(self) -> Iterator[tuple[_Run, list[Word]]]:
        for at, first in enumerate(self._words):
            for length, last in enumerate(self._words[at : at + _LONGEST], 1):
                if PAUSE not in (first.text, last.text):
                    yield _Run(self._query.text, first.start, last.end), self._words[at : at + length]

    def _may_be(self, kind: TagKind, run: _Run) -> bool:
        """Return whether a run may be a name here. "A rose" and "an orange car" name nobody and nowhere."""
        if run.typed.isdigit():
            return False
        if not run.is_familiar or (run.is_proper and run.word_before not in ("a", "an")):
            return True
        if kind == "camera":
            return run.follows(_SHOT_WITH) or (run.is_clause and not is_thing(run.typed))
        if kind == "place":
            return (
                run.is_clause or (run.follows(_LOCATIVE) and run.word_before != "the") or self._is_bare(run)
            )
        is_phrase = any(phrase.span == (run.start, run.end) for phrase in self._query.phrases)
        return run.is_clause or is_phrase or self._is_bare(run)

    def _is_bare(self, run: _Run) -> bool:
        """Return whether a familiar name stands as names do: "Paris 2019", "John's dog", "Sam smiling"."""
        if run.word_before in DETERMINERS:
            return False
        following = "".join(words(run.text[run.end :])[:1])
        if following in ("s", "or") or following.isdigit():
            return True
        return (
            not is_thing(run.typed)
            and not run.typed.endswith("ing")
            and (run.typed[0].isupper() or not following)
        )

    def _may_be_plain(self, kind: TagKind, run: _Run) -> bool:
        """Return whether a name may also be meant as ordinary words."""
        if kind == "camera":
            return run.is_familiar and not run.follows(_SHOT_WITH) and is_thing(run.typed)
        if kind == "person":
            return is_thing(run.typed)
        if is_thing(run.typed) or (run.is_familiar and run.typed.endswith("ing")):
            return not (run.follows(_LOCATIVE) and run.is_proper)
        is_landmark = is_thing(run.typed.split()[-1])  # "Tower Bridge" is in photos that have no position
        return (run.is_whole and run.is_familiar) or (is_landmark and run.word_before != "in")

    def _is_rare(self, word: Word) -> bool:
        run = _Run(self._query.text, word.start, word.end)
        is_known = run.is_familiar or singular(word.text) in familiar_words()
        return len(word.text) > 2 and word.text.isalpha() and (not is_known or run.is_proper)

    def _is_occasion(self, run: _Run, some: list[Word]) -> bool:
        """Return whether a run stands apart and names no thing, as in "a dog, school trip"."""
        stands_apart = run.is_clause or (
            run.follows(_OCCASION) and bool(_CLAUSE_END.match(run.text, run.end))
        )
        return (
            stands_apart and not run.typed.isdigit() and not is_thing(some[-1].text) and self._is_aside(run)
        )

    def _is_aside(self, run: _Run) -> bool:
        """Return whether a run can leave the text and take no relation, place, count or attribute with it."""
        query = self._query
        for number, phrase in enumerate(query.phrases):
            if not _overlaps(phrase, run):
                continue
            links = [link for link in query.relations if number in link.ends]
            if phrase.negated or phrase.count or phrase.position or phrase.extreme:
                return False
            if links and not (run.follows(_OCCASION) and not is_thing(run.typed)):
                return False
        is_action = run.typed.endswith("ing") and not run.follows(_OCCASION)
        return run.is_clause or not (is_thing(run.typed) or is_action)


def _overlaps(phrase: Phrase, run: _Run) -> bool:
    return phrase.span is not None and phrase.span[0] < run.end and run.start < phrase.span[1]


def _merged(mentions: list[Mention]) -> list[Mention]:
    """Return one mention for each run, with all its senses: "June" may be a person and a month."""
    senses: dict[tuple[int, int], list[Tag | None]] = {}
    for mention in mentions:
        senses.setdefault((mention.start, mention.end), []).extend(mention.senses)
    return [
        Mention(*span, tuple(sorted(set(found), key=lambda tag: (tag is None, tag and tag.kind))))
        for span, found in senses.items()
    ]


def _with_choices_joined(text: str, mentions: list[Mention]) -> list[Mention]:
    """Make "Maria or John" one mention. So is "2019 and 2020", since no photo is from both."""
    joined = mentions[:1]
    for mention in mentions[1:]:
        last = joined[-1]
        choice, others = (
            _CHOICE.fullmatch(text, last.end, mention.start),
            {t.kind: t for t in mention.senses if t},
        )
        kinds = ("date", "place", "camera", *["person"] * bool(choice and choice[1])) if choice else ()
        if tag := next((t for t in last.senses if t and t.kind in kinds and t.kind in others), None):
            span, values = (
                (last.start, mention.end),
                tuple(dict.fromkeys(tag.values + others[tag.kind].values)),
            )
            either = replace(tag, text=text[slice(*span)], values=values, span=span)
            plain = None in last.senses and None in mention.senses
            joined[-1] = Mention(*span, (either, None) if plain else (replace(either, chance=1.0),))
        else:
            joined.append(mention)
    return joined
