"""What is known of single words: whether they are common in captions, real, and frequent in a language.

The word lists take a few tenths of a second to load, so each is loaded on first use. A query that has only
familiar words needs none of them.
"""

import math
from collections.abc import Container
from functools import cache

from deixis.query.language.english.intangible import INTANGIBLE_WORDS
from deixis.query.language.english.lexicon import CLOTHING, EXTREMES, listed_nouns, word_set
from deixis.query.language.tagger import shipped_tagger

COMMON_LANGUAGES = ("es", "fr", "de", "it", "pt", "nl")  # besides English, of those in the Latin alphabet

_BRIEF_WORDS = word_set("""
    article brochure café campaign closeup copy copyspace exactly fewer headline homepage horizontal ideally
    illustrate leftmost negative newsletter panorama panoramic preferably rightmost website widescreen
""")

# The captions that the tagger learned from misspell these often enough for it to know them.
_CAPTION_TYPOS = word_set("""
    accross amuseument backgroud balck ballons buddist buzy carying childern drapped eldery feild grafitti
    grayhound helment jewelery kahki mountian palying playgroud recieving redish resaurant restaraunt
    retreiver rotweiler saxaphone seperated sheperd skiiers smilling snokel sombody stiped sungalsses sveral
    tatooed tatoos thorugh
""")


@cache
def familiar_words() -> frozenset[str]:
    """Returns the words that people commonly use to describe photos."""
    nouns = {word for noun in listed_nouns() for word in noun.split()}
    words = {*shipped_tagger().vocabulary, *nouns, *INTANGIBLE_WORDS, *CLOTHING, *EXTREMES, *_BRIEF_WORDS}
    return frozenset(words - _CAPTION_TYPOS)


def zipf(word: str, language: str = "en") -> float:
    """Returns log10 of a word's uses in a billion words, or 0 if it is not listed.

    The English list reaches down to 1, and includes names and brands. The other lists reach down to 3.
    """
    from wordfreq import get_frequency_dict

    frequency = get_frequency_dict(language, "large" if language == "en" else "small").get(word.casefold())
    return math.log10(frequency) + 9 if frequency else 0


@cache
def dictionary() -> Container[str]:
    """Returns the words of an English dictionary, however rare they are."""
    from spellchecker import SpellChecker

    return SpellChecker()
