"""Replaces a misspelt word with the likely one. Rare words, names, brands and nonsense stay as typed."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from deixis.query.language.english.lexicon import listed_nouns, singular
from deixis.query.language.word_lists import COMMON_LANGUAGES, dictionary, familiar_words, zipf
from deixis.query.language.words import PAUSE, Word

_QUOTING = ("says", "saying", "reads", "named", "called")  # the next word is meant letter for letter
_TWO_EDITS_FROM = 8  # letters; a shorter word may be only one edit from the word that was meant

# In Zipf units, which are powers of ten of frequency.
_LEAST_GAIN = 1.3  # by which the word that was meant must be the more frequent
_LEAST_LIKELIHOOD = 1.5  # of that word, less the cost of the typo
_HOMOPHONE_COST = 0.2  # the cost of a spelling that sounds the same
_THING_BONUS = 1.0  # for the name of a thing that photos often show


def correct_spelling(
    text: str, words: Sequence[Word], is_known: Callable[[str], bool] | None = None
) -> tuple[list[Word], tuple[tuple[str, str], ...]]:
    """Returns the corrected words, and each misspelt word as typed beside its replacement."""
    corrected: list[Word] = []
    corrections: dict[str, str] = {}
    has_lower_case = any(text[word.start].islower() for word in words)
    for word in words:
        typed, before = text[word.start : word.end], corrected[-1].text if corrected else PAUSE
        is_name = has_lower_case and typed[:1].isupper() and before != PAUSE
        meant = None if is_name or before in _QUOTING else likely_word(word.text)
        if meant and not (is_known and is_known(typed)):
            corrections[typed] = meant
            word = word._replace(text=meant)
        corrected.append(word)
    return corrected, tuple(corrections.items())


@lru_cache(maxsize=4096)
def likely_word(typed: str) -> str | None:
    """Returns the familiar word of which `typed` is a misspelling, or None if it does not seem to be one."""
    if typed in familiar_words() or not re.fullmatch("[a-z]{3,24}", typed):
        return None
    is_plural = singular(typed) in familiar_words() and typed == singular(typed) + "s"
    is_derived = len(typed) > 7 and typed.removesuffix("er") in familiar_words()  # "exhauster"
    if is_plural or is_derived:
        return None
    costs = {
        word: cost for word in _words_within_two_edits(typed) if (cost := _typo_cost(typed, word)) is not None
    }
    if not costs or typed in dictionary():
        return None
    meant = max(costs, key=lambda word: zipf(word) + _THING_BONUS * _is_thing(word, typed) - costs[word])
    gain = zipf(meant) - zipf(typed)
    is_common_swap = costs[meant] == 0 and gain > 4  # "teh" is as frequent as many real words
    if zipf(typed) >= _real_word_zipf(typed, meant, costs[meant]) and not is_common_swap:
        return None
    if costs[meant] > _HOMOPHONE_COST and any(zipf(typed, language) for language in COMMON_LANGUAGES):
        return None
    return meant if gain >= _LEAST_GAIN and zipf(meant) - costs[meant] >= _LEAST_LIKELIHOOD else None


def _is_thing(word: str, typed: str) -> bool:
    """Returns whether a word is a listed noun, or the plural of one when the typed word looks plural too."""
    return singular(word) in listed_nouns() and (typed.endswith("s") or singular(word) == word)


def _real_word_zipf(typed: str, meant: str, cost: float) -> float:
    """Returns the frequency from which a word that no dictionary has is taken for a name or a new word.

    Only an easy typo is made often, and a short word is near some other word by chance.
    """
    if cost >= 2:
        return 1.3
    if len(typed) >= 8 or (len(typed) >= 6 and cost < 1):
        return 2.5
    return 2.0 if cost == 0 or _is_thing(meant, typed) else 1.5


def _words_within_two_edits(typed: str) -> list[str]:
    """Returns the familiar words within two edits. Swapping two letters is one edit."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    return [word for word, *_ in extract(typed, _targets(), scorer=OSA.distance, score_cutoff=2, limit=None)]


@cache
def _targets() -> list[str]:
    return sorted(word for word in familiar_words() if len(word) > 2 and word.isalpha())


def _typo_cost(typed: str, word: str) -> float | None:
    """Returns how unlikely it is, in Zipf units, that `word` is typed so. None means too unlikely."""
    from rapidfuzz.distance import OSA

    edits = OSA.distance(typed, word)
    if edits == 1 and sorted(typed) == sorted(word):
        return 0
    if len(typed) < 4:
        return None
    if _phonetic_key(typed) == _phonetic_key(word):
        return _HOMOPHONE_COST
    other_start = 1.5 * (typed[0] != word[0])
    if edits > 1:
        cost = 1.5 if sorted(typed) == sorted(word) else 2.5
        return cost if len(typed) >= _TWO_EDITS_FROM and not other_start else None
    if len(typed) < len(word):
        return 0.4 + other_start
    same_consonants = re.sub("[aeiouy]", "", typed) == re.sub("[aeiouy]", "", word)
    is_extra_letter = len(typed) > len(word) and not typed.startswith(word)  # and not a suffix
    return (1.2 if same_consonants else 1.8 if is_extra_letter else 2) + other_start


def _phonetic_key(word: str) -> str:
    """Returns a spelling without the differences that cannot be heard, such as doubled letters."""
    return re.sub(
        r"(.)\1+", r"\1", word.replace("ph", "f").replace("ck", "k").replace("mb", "m").replace("y", "i")
    )
