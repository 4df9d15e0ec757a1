"""Tells whether a query is English, which is the only language that the detector reads."""

import re
from collections.abc import Sequence

from deixis.query.language.english.lexicon import word_set
from deixis.query.language.english.spelling import likely_word
from deixis.query.language.word_lists import COMMON_LANGUAGES, familiar_words, zipf

_ONLY_ENGLISH = word_set("""
    the and with without left right above below behind beside between near next not exactly
""")
_FOREIGN_GRAMMAR = word_set("""
    al au auf avec che com con das de dei del dem den der des di die du ein eine einem einer een el em en est
    et het il im la las le les los med met mit na och og op pa que sobre sous su sul sur um uma un una und une
    uno y
""")

# How much likelier than in English, in powers of ten, some words must be in each language to be taken for it.
_MARGINS = dict.fromkeys(COMMON_LANGUAGES, 1.2)
_MARGINS |= dict.fromkeys(("sv", "da", "nb", "fi", "pl", "cs", "ro", "hu", "tr", "id"), 2.0)
_TYPO_COST = 1.5  # how much less likely a misspelling is than the word that was meant
_UNLISTED = 2.0  # at most the frequency of a word that is too rare for another language's list


def is_english(words: Sequence[str]) -> bool:
    """Returns whether no other language explains the words better. Nonsense counts as English."""
    parts = [part for word in words for part in re.split("['-]", word) if not re.fullmatch(r"[ -@]*", part)]
    unfamiliar = [part for part in parts if part not in familiar_words()]
    has_foreign_grammar = not _FOREIGN_GRAMMAR.isdisjoint(parts)
    if not _ONLY_ENGLISH.isdisjoint(parts) or not (unfamiliar or has_foreign_grammar):
        return True
    familiar = sum(len(part) > 2 and part in familiar_words() for part in parts)
    if not has_foreign_grammar and familiar >= 2 * len(unfamiliar):
        return True
    if sum(not part.isascii() and not zipf(part) for part in unfamiliar) > familiar:
        return False  # another script, or accents that English does not have
    if not all(re.search("[a-z]", part) for part in unfamiliar) and not familiar:
        return False
    english = {part: _english_zipf(part) for part in parts}
    return not any(_log_likelihood_ratio(english, language) > margin for language, margin in _MARGINS.items())


def _english_zipf(word: str) -> float:
    meant = likely_word(word)
    return max(zipf(word), zipf(meant) - _TYPO_COST if meant else 0)


def _log_likelihood_ratio(english: dict[str, float], language: str) -> float:
    """Returns how much likelier the words are in a language than in English, in powers of ten."""
    return sum(
        (zipf(word, language) or min(_UNLISTED, max(0, frequency - 1))) - frequency
        for word, frequency in english.items()
    )
