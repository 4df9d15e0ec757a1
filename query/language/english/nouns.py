"""Reads one noun phrase: what to ask the detector for, and how many."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from deixis.query.graph import Count, Extreme, Phrase, Position
from deixis.query.language.english.counts import read_quantity
from deixis.query.language.english.lexicon import (
    ASPECTS,
    BODY_PARTS,
    COLOURS,
    DETERMINERS,
    EXTREMES,
    GROUPS,
    MANY,
    PAIRED,
    UNCHANGING,
    singular,
)
from deixis.query.language.words import PAUSE, Word, join_words, split_words

_MOST_BARE = 20  # a larger bare number is a name or a rough size: "747 jets", "100 people"
_IDLE = ("of", "just", "only", "more", "also")
_PLACES: dict[str, Position] = {"left": "left", "right": "right", "middle": "centre"}
_SIDED = BODY_PARTS | {"angle", "bank", "field", "lane", "triangle", "turn", "whale", "wing"}
_STAND_INS: dict[str, str] = dict.fromkeys(
    ("someone", "somebody", "anyone", "anybody", "everyone", "nobody"), "person"
)
_STAND_INS |= dict.fromkeys(("me", "myself", "us", "selfie"), "person")
_STAND_INS |= dict.fromkeys(("something", "anything"), "object")


@dataclass(frozen=True)
class _Noun:
    name: list[str]
    plural: bool
    count: Count | None
    extreme: Extreme | None


def read_phrase(text: str) -> Phrase:
    """Reads all of `text` as one noun phrase: "two red cars" is at least two of "red car"."""
    words = split_words(text)
    return phrase_of(text, words) if words else Phrase(text, (text.strip(),))


def phrase_of(text: str, words: Sequence[Word]) -> Phrase:
    """The phrase that some consecutive words of `text` make. "A cat or a dog" has two names."""
    plain = [word.text for word in words]
    position = _side(plain)
    plain = plain[2:] if position else plain
    quantity = read_quantity(plain)
    skip = quantity.length if quantity else 0  # "two or three" holds no alternative
    choices = [plain]
    if "or" in plain[skip + 1 : -1]:
        runs = groupby(plain[skip:], lambda word: word in ("or", PAUSE))
        choices = [list(run) for is_joint, run in runs if not is_joint]
        choices[0] = plain[:skip] + choices[0]
    nouns = [_read(choice) for choice in choices]
    last = nouns[-1].name
    # "A red or blue car" names its noun once.
    shared = [word for word in last if word not in COLOURS] if last[0] in COLOURS else []
    names = [join_words(noun.name + shared * COLOURS.issuperset(noun.name)) for noun in nouns]
    count = nouns[0].count
    start, end = words[0].start, words[-1].end
    return Phrase(
        text[start:end],
        tuple(dict.fromkeys(names)),
        negated=count == Count(0, 0) or plain == ["nobody"],
        plural=any(noun.plural for noun in nouns),
        count=None if count == Count(0, 0) else count,
        position=position,
        extreme=nouns[0].extreme,
        span=(start, end),
    )


def head_of(phrase: Phrase) -> str:
    """The singular noun at the heart of a phrase: "plate" for "two big plates of food"."""
    return phrase.names[0].partition(" of ")[0].rpartition(" ")[2]


def _side(words: list[str]) -> Position | None:
    """Places "the left dog", where "the left hand" and "a right whale" are kinds of thing."""
    if len(words) == 3 and words[0] == "the" and singular(words[2]) not in _SIDED:
        return _PLACES.get(words[1])
    return None


def _read(words: list[str]) -> _Noun:
    words = [word for word in words if word != PAUSE] or words
    quantity, extreme, plural = None, None, False
    while len(words) > 1:
        if not quantity and (quantity := read_quantity(words)):
            if quantity.bare and not _is_counted(words, quantity.length, quantity.count.least):
                quantity = None
                break
            plural |= quantity.count.least > 1
            words = words[quantity.length :]
        elif words[0] in DETERMINERS or words[0] in _IDLE or (words[0] == "no" and words[-1] != "sign"):
            plural |= words[0] in MANY
            words = words[1:]
        elif found := _extreme(words):
            extreme, words = found
        elif "of" in words[1:-1] and words[words.index("of") - 1] in GROUPS:
            plural, quantity, words = True, None, words[words.index("of") + 1 :]
        elif words[0] in ASPECTS and words[1] == "of":
            words = words[1:]
        else:
            break
    at = words.index("of", 1) - 1 if "of" in words[1:] else len(words) - 1
    head = singular(words[at])
    if head == "glasses" and (words[at + 1 :] or words[at - 1] in ("wine", "beer", "champagne", "shot")):
        head = "glass"
    plural |= head != words[at]
    count = quantity.count if quantity else None
    if quantity and quantity.bare:
        one_pair = quantity.length > 1 and (head in PAIRED or head in ("shoe", "boot", "glove", "sock"))
        if one_pair or not 1 < quantity.count.least <= _MOST_BARE:
            count = None
    return _Noun([*words[:at], _STAND_INS.get(head, head), *words[at + 1 :]], plural, count, extreme)


def _is_counted(words: list[str], length: int, number: int) -> bool:
    """Tells "two dogs" and "2 dog" from "two story house" and "747 jet"."""
    noun = words[length:]
    plural = any(singular(word) != word or word in PAIRED or word in UNCHANGING for word in noun)
    return plural or number == 1 or length > 1 or (len(noun) == 1 and number <= _MOST_BARE)


def _extreme(words: list[str]) -> tuple[Extreme, list[str]] | None:
    """A leading superlative and the words after it. "Left-most" and "left most" are "leftmost"."""
    for length in (2, 1):
        if len(words) > length and (extreme := EXTREMES.get("".join(words[:length]).replace("-", ""))):
            return extreme, words[length:]
    return None
