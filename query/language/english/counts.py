"""Reads the number at the start of a noun phrase: "exactly two", "at most 3", "a pair of"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deixis.query.graph import Count
from deixis.query.language.english.lexicon import word_set

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(_SMALL.split())}
_NUMBERS |= {"a dozen": 12, "half a dozen": 6, "a pair of": 2, "a couple of": 2, "a hundred": 100}
_ALONE = ("a single", "a lone", "a solitary", "one single")
_NUMBERS |= dict.fromkeys(_ALONE, 1)
for _tens, _word in enumerate(_TENS.split(), 2):
    _NUMBERS[_word] = 10 * _tens
    _NUMBERS |= {f"{_word}-{unit}": 10 * _tens + value for value, unit in enumerate(_SMALL.split()[1:10], 1)}

_NUMBER = "|".join([r"[0-9]{1,3}", *sorted(_NUMBERS, key=len, reverse=True)]).replace(" ", "[ ]")
_COUNT = re.compile(
    rf"""(?:(?:(?P<exact>exactly|precisely|only|just)
            |(?P<least>at\ least|not?\ (?:fewer|less)\ than)
            |(?P<most>at\ most|up\ to|not?\ more\ than)
            |(?P<more>more\ than|over)
            |(?P<fewer>(?:fewer|less)\ than|under)
            |(?P<range>between))\ )?
        (?P<n>{_NUMBER})
        (?:(?:\ or\ |\ to\ |-|(?(range)\ and\ |-))(?:(?P<m>{_NUMBER})|(?P<open>more|fewer|less)))?
        (?(range)(?(m)|(?!)))\ (?=\S)""",
    re.VERBOSE,
)
_FIRST_WORDS = word_set("exactly precisely only just at no not more fewer less between over under up")
_FIRST_WORDS |= {number.split()[0] for number in _NUMBERS}


@dataclass(frozen=True)
class Quantity:
    count: Count
    length: int  # in words
    bare: bool  # a number with nothing to qualify it, which may not be a count at all: "747 jet"


def read_quantity(words: Sequence[str]) -> Quantity | None:
    """The quantity that some words begin with, if a word follows it. A bare "two" means at least two."""
    if not words or not (words[0] in _FIRST_WORDS or words[0][0].isdigit()):
        return None
    found = _COUNT.match(" ".join(words[:9]))
    if not found:
        return None
    n, m = (None if word is None else int(_NUMBERS.get(word, word)) for word in found.group("n", "m"))
    assert n is not None
    length = found[0].count(" ")
    if m is not None:
        return Quantity(Count(min(n, m), max(n, m)), length, False)
    if found["exact"] or found["n"] in _ALONE or (n == 0 and length == 1):
        return Quantity(Count(n, n), length, False)
    if found["most"] or found["fewer"] or found["open"] in ("fewer", "less"):
        return Quantity(Count(0, max(0, n - bool(found["fewer"]))), length, False)
    return Quantity(Count(n + bool(found["more"]), None), length, found[0].strip() == found["n"])
