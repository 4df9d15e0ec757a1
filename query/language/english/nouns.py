"""Reads one noun phrase: what to ask the detector for, and how many."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from deixis.query.graph import Count, Extreme, Phrase, Position
from deixis.query.language.english.counts import Quantity, is_year, read_quantity
from deixis.query.language.english.intangible import EVENTS, STYLES
from deixis.query.language.english.lexicon import (
    ASPECTS,
    BODY_PARTS,
    COLOURS,
    DETERMINERS,
    EXPRESSIONS,
    EXTREMES,
    GROUPS,
    MANY,
    PAIRED,
    UNCHANGING,
    is_animate,
    is_person,
    listed_nouns,
    singular,
)
from deixis.query.language.limits import MAX_COUNT
from deixis.query.language.tagger import shipped_tagger
from deixis.query.language.words import PAUSE, Word, join_words, split_words

_SMALL_NUMBER = 20  # a larger number before a noun may be part of its name: "747 jets"
_FILLERS = ("of", "just", "only", "more", "also")
_POSITION_WORDS: dict[str, Position] = {"left": "left", "right": "right", "middle": "centre"}
_SIDED = BODY_PARTS | {"angle", "bank", "field", "lane", "triangle", "turn", "whale", "wing"}
_PRONOUN_NAMES: dict[str, str] = dict.fromkeys(
    ("someone", "somebody", "anyone", "anybody", "everyone", "nobody"), "person"
)
_PRONOUN_NAMES |= dict.fromkeys(("me", "myself", "us", "selfie"), "person")
_PRONOUN_NAMES |= dict.fromkeys(("something", "anything"), "object")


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
    """Returns the phrase that some consecutive words of `text` make. "A cat or a dog" has two names."""
    plain = [word.text for word in words]
    position = _side(plain)
    plain = plain[2:] if position else plain
    quantity = read_quantity(plain)
    skip = quantity.length if quantity else 0  # "two or three" holds no alternative
    choices = [plain]
    if "or" in plain[skip + 1 : -1]:
        runs = groupby(plain[skip:], lambda word: word in ("or", PAUSE))
        choices = [list(run) for is_connective, run in runs if not is_connective]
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
    """Returns the main noun of a phrase, in the singular: "plate" for "two big plates of food"."""
    return phrase.names[0].partition(" of ")[0].rpartition(" ")[2]


def _side(words: list[str]) -> Position | None:
    """Returns the position in "the left dog". "The left hand" and "the right whale" have none."""
    if len(words) == 3 and words[0] == "the" and singular(words[2]) not in _SIDED:
        return _POSITION_WORDS.get(words[1])
    return None


def _read(words: list[str]) -> _Noun:
    """Reads a noun phrase that has no alternatives, taking its count and other leading words off its name."""
    words = [word for word in words if word != PAUSE] or words
    quantity, extreme, plural, grouped = None, None, False, False
    while len(words) > 1:
        if not quantity and (quantity := read_quantity(words)):
            if quantity.bare and not _is_counted(words, quantity):
                quantity = None
                break
            plural |= quantity.count.least > 1
            words = words[quantity.length :]
        elif words[0] in DETERMINERS or words[0] in _FILLERS or (words[0] == "no" and words[-1] != "sign"):
            plural |= words[0] in MANY
            grouped |= words[0] in MANY  # "several hundred people"
            words = words[1:]
        elif found := _extreme(words):
            extreme, words = found
        elif "of" in words[1:-1] and words[words.index("of") - 1] in GROUPS:
            plural, grouped, quantity, words = True, True, None, words[words.index("of") + 1 :]
        elif words[1:3] == ["view", "of"] and words[3:]:
            words = words[3:]
        elif words[0] in ASPECTS and words[1] == "of":
            words = words[1:]
        else:
            break
    words = _without_scene_words(words)
    at = words.index("of", 1) - 1 if "of" in words[1:] else len(words) - 1
    head = singular(words[at])
    if head == "glasses" and (words[at + 1 :] or words[at - 1] in ("wine", "beer", "champagne", "shot")):
        head = "glass"
    plural |= head != words[at]
    count = _count(quantity, head, grouped) if quantity else None
    return _Noun([*words[:at], _PRONOUN_NAMES.get(head, head), *words[at + 1 :]], plural, count, extreme)


def _count(quantity: Quantity, head: str, grouped: bool) -> Count | None:
    """Returns the count that a quantity asks for, or None if it only says "one" or "very many"."""
    count = quantity.count
    one_pair = count.least == 2 and quantity.length > 1 and head in PAIRED | {"shoe", "boot", "glove", "sock"}
    if quantity.bare and (one_pair or count.least == 1):
        return None
    estimate = quantity.rough or (grouped and quantity.bare)  # "about 100 people", "a crowd of 500 people"
    return None if estimate and (count.most or count.least) > MAX_COUNT else count


def _is_counted(words: list[str], quantity: Quantity) -> bool:
    """Tells "two dogs" and "500 cars" from "two story house", "747 jets" and "1969 cars"."""
    number, noun = quantity.count.least, words[quantity.length :]
    plural = any(singular(word) != word or word in PAIRED or word in UNCHANGING for word in noun)
    if number <= _SMALL_NUMBER or quantity.length > 1:
        return plural or number == 1 or quantity.length > 1 or len(noun) == 1
    if is_year(words[0]):
        return noun == ["people"]
    named = words[0].isdigit() and number > MAX_COUNT and number % 10 and not is_person(singular(noun[-1]))
    return plural and not named


def _without_scene_words(words: list[str]) -> list[str]:
    """Returns a name without the words that the whole-photo model judges better than the detector.

    These are a style ("moody street"), an event ("skateboard trick"), a printed number ("bus number 23")
    and an action ("running dog"), which is no part of the name in "a dog running" either.
    """
    if " ".join([*words[:-1], singular(words[-1])]) in listed_nouns():
        return words
    if len(words) > 2 and words[-2] == "number" and words[-1].isdigit():
        words = words[:-2]
    elif len(words) > 1 and singular(words[-1]) in EVENTS and words[-2] in listed_nouns():
        words = words[-2:-1]
    *modifiers, head = words
    if modifiers and is_animate(singular(head)) and _is_action(modifiers[-1]):
        modifiers.pop()
    kept = [word for word in modifiers if word not in STYLES]
    return [*(kept[1:] if kept[:1] == ["and"] else kept), head]


def _is_action(word: str) -> bool:
    tag_shares = shipped_tagger().tag_shares(word)
    return (
        word.endswith("ing")
        and word not in EXPRESSIONS
        and tag_shares is not None
        and tag_shares.outside >= 7
    )


def _extreme(words: list[str]) -> tuple[Extreme, list[str]] | None:
    """Returns a leading superlative and the words after it. "Left most" is read as "leftmost"."""
    for length in (2, 1):
        if len(words) > length and (extreme := EXTREMES.get("".join(words[:length]).replace("-", ""))):
            return extreme, words[length:]
    return None
