"""Reads the number at the start of a noun phrase: "exactly two", "at most 3", "a pair of", "2,500"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deixis.query.graph import Count
from deixis.query.language.english.lexicon import word_set

LONGEST_QUANTITY = 16  # words, with the word that follows it

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_MULTIPLIERS = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "k": 10**3,
    "million": 10**6,
    "billion": 10**9,
}
_ALONE = ("a single", "a lone", "a solitary", "one single")
_IDIOMS = {"half a dozen": 6, "a half dozen": 6, "a pair of": 2, "a couple of": 2} | dict.fromkeys(_ALONE, 1)

# A number before one of these measures something, and counts nothing: "over 100 years old".
_UNITS = word_set("""
    year years month months week weeks day days hour hours minute minutes second seconds o'clock am pm
    metre metres meter meters m km cm mm kilometres kilometers mile miles yard yards inch inches ft mph
    kg lb lbs pound pounds dollar dollars euro euros cent cents percent degree degrees storey story stories
""")

_DIGITS = r"[0-9]{1,3}(?:[,. ][0-9]{3})+|[0-9]{1,9}(?:\.[0-9]{1,2})?(?:k|(?= [mb]illion))|[0-9]+"
_UNDER_100 = (
    rf"(?:{'|'.join(_TENS.split())})(?:[ -](?:{'|'.join(_SMALL.split()[1:10])}))?"
    rf"|{'|'.join(reversed(_SMALL.split()))}"
)
_TIMES = "(?:dozen|hundred|thousand|million|billion)"
_NUMBER = (
    rf"{'|'.join(_IDIOMS)}"
    rf"|(?:(?:an?|{_UNDER_100}|{_DIGITS})[ -])?{_TIMES}"
    rf"(?:[ -]{_TIMES}|(?<!dozen)(?: and)?[ -](?:{_UNDER_100}))*"
    rf"|{_UNDER_100}|{_DIGITS}"
)
_COUNT = re.compile(
    r"(?:(?:(?P<exact>exactly|precisely|only|just)"
    r"|(?P<least>at[ -]?least|not? (?:fewer|less) than|(?:a )?min(?:imum)?(?: of)?|upwards of)"
    r"|(?P<most>at most|up to|not? more than|(?:a )?max(?:imum)?(?: of)?)"
    r"|(?P<more>(?:more|greater) than|(?:well |just )?over)"
    r"|(?P<fewer>(?:fewer|less) than|under)"
    r"|(?P<rough>about|around|roughly|approximately|approx|nearly|almost)"
    r"|(?P<range>between)) )?"
    rf"(?P<n>{_NUMBER})"
    rf"(?:(?: or | to |-|(?(range) and |-))(?:(?P<m>{_NUMBER})|(?P<open>more|plus|fewer|less|so))"
    r"| (?P<plus>plus))?"
    r"(?(range)(?(m)|(?!))) (?=(?P<next>\S+))"
)


@dataclass(frozen=True)
class Quantity:
    count: Count
    length: int  # in words
    bare: bool  # nothing qualifies the number, so it may be part of a name: "747 jet"
    rough: bool = False  # "about ten"


def read_quantity(words: Sequence[str]) -> Quantity | None:
    """Returns the quantity that the words begin with, if a word follows it. "Two" means at least two."""
    found = _COUNT.match(" ".join(words[:LONGEST_QUANTITY]))
    if not found or found["next"] in _UNITS:
        return None
    n, length = _value(found["n"]), found[0].count(" ")
    if found["m"]:
        least, most = sorted((n, _value(found["m"])))
        years = is_year(found["n"]) and not found["range"]  # "1990-1995 cars"
        return None if years else Quantity(Count(least, most), length, bare=False)
    if found["rough"] or found["open"] == "so":
        margin = max(1, n // 4)
        return Quantity(Count(max(1, n - margin), n + margin), length, bare=False, rough=True)
    if found["exact"] or found["n"] in _ALONE or (n == 0 and length == 1):
        return Quantity(Count(n, n), length, bare=False)
    if found["most"] or found["fewer"] or found["open"] in ("fewer", "less"):
        return Quantity(Count(0, max(0, n - bool(found["fewer"]))), length, bare=False)
    return Quantity(Count(n + bool(found["more"]), None), length, bare=found[0].strip() == found["n"])


def is_year(word: str) -> bool:
    """Returns whether a word could be a year or a decade, such as "1969", "1920s" or "80s"."""
    return re.fullmatch(r"(?:1[5-9]|20)[0-9]{2}s?|[0-9]0s", word) is not None


def _value(number: str) -> int:
    """Returns the value of a number that `_NUMBER` matched."""
    if number in _IDIOMS:
        return _IDIOMS[number]
    total, group = 0, 0  # `group` is the part since the last "thousand" or "million"
    for part in re.findall(r"[0-9.]+|[a-z]+", re.sub(r"[,. ](?=[0-9]{3}\b)", "", number)):
        if part not in _MULTIPLIERS:
            group += float(part) if "." in part else int(part) if part.isdigit() else _VALUES.get(part, 0)
        elif _MULTIPLIERS[part] < 1000:
            group = (group or 1) * _MULTIPLIERS[part]
        else:
            total, group = total + (group or 1) * _MULTIPLIERS[part], 0
    return round(total + group)
