"""The first paper's query form: nouns and triplets joined by "&", as in `(dog, left of, bicycle) & !car`."""

import difflib
import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from deixis.errors import UsageError
from deixis.models.pooling.relations import PREPOSITIONS, canonical
from deixis.query.graph import Phrase, Query, Relation
from deixis.query.language.english.nouns import phrase_of
from deixis.query.language.english.sentence import read_sentence
from deixis.query.language.tagger import shipped_tagger
from deixis.query.language.words import Word, join_words, split_words

_EXAMPLE = "(dog, left of, bicycle) & tree & !car"
_OMITTED_WORDS = (("", ""), ("", " of"), ("", " to"), ("", " than"), ("in ", ""), ("on ", ""), ("in ", " of"))

# A term that English would not write: empty, negated, a bracketed list, or a triplet that lost a bracket.
_STRUCTURED_TERM = re.compile(
    r"\s*(?:|![^!]*|!.*\w.*|\(\s*\)\s*|\([^)]*|\([^()]*,[^()]*\)\W*|\(.*,.*,.*|[^(]*,[^(]*,[^(]*\)\s*)",
    re.DOTALL,
)


class _Span(NamedTuple):
    start: int
    end: int


def is_structured(text: str) -> bool:
    """Returns whether text is in this form. English may hold the same marks: "a black & white dog!"."""
    return any(_STRUCTURED_TERM.fullmatch(term) for term in _ascii_punctuation(text).split("&"))


def read_structured(text: str) -> Query:
    """Returns the graph of a structured query. A noun that is named twice is one thing."""
    graph = _GraphBuilder(text, _ascii_punctuation(text))
    terms = [graph.strip_negation(term) for term in graph.split(_Span(0, len(text)), "&")]
    # What is wanted comes first, since it settles which noun of a negated triplet is ruled out.
    for term, negated in sorted(terms, key=lambda term: term[1]):
        graph.add_term(term, negated)
    return Query(text, " and ".join(graph.scene), tuple(graph.phrases), tuple(dict.fromkeys(graph.relations)))


def _relation(said: str) -> str:
    """Returns the name of a preposition, which may be cut short, or of a verb. A misspelling is refused."""
    for wording in (f"{lead}{said}{tail}" for lead, tail in _OMITTED_WORDS):
        if wording in PREPOSITIONS:
            return PREPOSITIONS[wording]
    known = shipped_tagger().tag_shares(said.partition(" ")[0]) is not None
    if not known and (meant := difflib.get_close_matches(said, PREPOSITIONS, 1, cutoff=0.8)):
        raise UsageError(f"{said!r} is not a relation; did you mean {meant[0]!r}?")
    return canonical(said)


def _ascii_punctuation(text: str) -> str:
    """Returns the text with full-width marks made plain and "&&" as "&", keeping its offsets."""
    plain = re.sub("[（），！＆]", lambda mark: unicodedata.normalize("NFKC", mark[0]), text)
    return re.sub(r"(?<=[^&])&&(?=[^&])", "& ", plain)


@dataclass
class _GraphBuilder:
    text: str
    marks: str
    phrases: list[Phrase] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    scene: list[str] = field(default_factory=list)

    def split(self, span: _Span, separator: str) -> list[_Span]:
        """Returns the parts of a span between the separators that lie outside brackets."""
        cuts, depth = [span.start - 1], 0
        for at in range(*span):
            depth += {"(": 1, ")": -1}.get(self.marks[at], 0)
            if depth < 0:
                raise self._malformed('a ")" has no "(" before it')
            if self.marks[at] == separator and not depth:
                cuts.append(at)
        if depth:
            raise self._malformed('a "(" is never closed')
        return [_Span(start + 1, end) for start, end in zip(cuts, [*cuts[1:], span.end], strict=True)]

    def strip_negation(self, span: _Span) -> tuple[_Span, bool]:
        """Returns a span without its outer spaces and leading "!", and whether it is negated."""
        found = re.fullmatch(r"([\s!]*)(.*?)[\s.?!]*", self.marks[span.start : span.end], re.DOTALL)
        assert found
        if not found[2] and "!" in found[1]:
            raise self._malformed('a "!" has nothing after it')
        return _Span(span.start + found.start(2), span.start + found.end(2)), found[1].count("!") % 2 == 1

    def add_term(self, term: _Span, negated: bool) -> None:
        typed = self.marks[term.start : term.end]
        if not typed:
            raise self._malformed('an "&" needs a noun or a triplet on each side')
        if typed.startswith("(") and not re.fullmatch(r"\((?:[^()]|\([^()]*\))*\)", typed):
            raise self._malformed(f'{typed!r} needs an "&" between its parts')
        if re.search(r"[\w)]\s+!\w", typed) and not typed.startswith("("):
            raise self._malformed(f'{typed!r} needs an "&" before its "!"')
        parts = self.split(_Span(term.start + 1, term.end - 1), ",") if typed.startswith("(") else [term]
        if len(parts) > 1:
            self._add_triplet(parts, negated, typed)
            return
        words = self._words(term, f"{typed!r} names nothing")
        english, scene = read_sentence(self.text, words)
        if negated or len(english.phrases) < 2:
            only = self._add(replace(self._noun(words), negated=True) if negated else self._noun(words))
            self.scene += [] if self.phrases[only].negated else [join_words(word.text for word in words)]
            return
        index: list[int] = []
        for phrase in english.phrases:
            index.append(self._add(phrase, apart_from=index))
        for relation in english.relations:
            second = None if relation.second_object is None else index[relation.second_object]
            ends = {"subject": index[relation.subject], "object": index[relation.object]}
            self.relations.append(replace(relation, **ends, second_object=second))
        self.scene += filter(None, [join_words(word.text for word in scene)])

    def _add_triplet(self, parts: list[_Span], negated: bool, typed: str) -> None:
        if len(parts) < 3:
            raise self._malformed(f"{typed!r} has {len(parts)} parts, not subject, relation and object")
        first, (middle, denied), *rest = (self.strip_negation(part) for part in parts)
        said = join_words(word.text for word in self._words(middle, f"{typed!r} has no relation"))
        name = _relation(said.removeprefix("is ").removeprefix("not "))
        denied ^= said.removeprefix("is ").startswith("not ")
        if len(rest) > (2 if name == "between" else 1):
            raise self._malformed(f"{typed!r} has {len(parts)} parts, not subject, relation and object")
        nouns: list[Phrase] = []
        for (span, absent), role in zip((first, *rest), ("subject", "object", "object"), strict=False):
            words = self._words(span, f"{typed!r} has no {role}")
            connective = next((i for i, word in enumerate(words[1:-1], 1) if word.text == "and"), None)
            both = connective and name == "between" and role == "object" and len(rest) == 1
            for run in (words[:connective], words[connective + 1 :]) if connective and both else (words,):
                noun = self._noun(run)
                nouns.append(replace(noun, negated=noun.negated or absent))
        if name == "between" and len(nouns) == 2:
            if not nouns[1].plural:
                raise self._malformed(f'{typed!r} needs two things after "between"')
            nouns[1:] = [replace(nouns[1], plural=False, count=None)] * 2
        if negated:
            # Nouns wanted elsewhere stay. If all are, it is the relation alone that is ruled out.
            nouns = [replace(noun, negated=self._find(noun) is None) for noun in nouns]
            denied ^= not any(noun.negated for noun in nouns)
        ends: list[int] = []
        for noun in nouns:
            ends.append(self._add(noun, apart_from=ends))
        self.relations.append(Relation(ends[0], name, ends[1], denied, ends[2] if ends[2:] else None))
        shown = [
            join_words(word.text for word in split_words(noun.text)) for noun in nouns if not noun.negated
        ]
        if not negated:
            whole = len(shown) == len(nouns) and not denied
            self.scene += [f"{shown[0]} {name} {' and '.join(shown[1:])}"] if whole else shown

    def _noun(self, words: list[Word]) -> Phrase:
        """Returns the words as one phrase, with its position if it has one: "dog on the left"."""
        english = read_sentence(self.text, words)[0].phrases
        if len(english) == 1 and (english[0].position or english[0].negated):
            return english[0]
        return phrase_of(self.text, words)

    def _find(self, phrase: Phrase, apart_from: list[int] | None = None) -> int | None:
        wanted = replace(phrase, text="", span=None)
        same = (i for i, other in enumerate(self.phrases) if replace(other, text="", span=None) == wanted)
        return next((i for i in same if i not in (apart_from or ())), None)

    def _add(self, phrase: Phrase, apart_from: list[int] | None = None) -> int:
        # Each absence stands alone: no cup on the table, and no cup on the floor.
        found = None if phrase.negated else self._find(phrase, apart_from)
        if found is None:
            self.phrases.append(phrase)
        return len(self.phrases) - 1 if found is None else found

    def _words(self, span: _Span, cause: str) -> list[Word]:
        words = split_words(" " * span.start + self.text[span.start : span.end])
        if not words:
            raise self._malformed(cause)
        return words

    @staticmethod
    def _malformed(cause: str) -> UsageError:
        return UsageError(f"malformed query: {cause}. The form is {_EXAMPLE}")
