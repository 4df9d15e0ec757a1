"""Splits text into words, so that later steps never see its case or its style of punctuation."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

PAUSE = ","  # any run of punctuation between two words

_TOKEN = re.compile(
    r"""
      \band/or\b | \bno[ -]one\b(?!-) | \bw/o?(?!\w) | n't\b | (?<=\w)[ ]?'(?:s|m|re|d)\b
    | (?<=\w[ ])-(?=[a-z]) | \d+(?:[.,]\d+)+(?:k\b)? | (?<=\d)\+ | (?:[<>]=?|[=≤≥~])(?=[ ]?\d)
    | \b(?:[a-z]\.){2,} | \b(?:st|mt|mrs?|dr)\.
    | \w(?:(?!n't\b)[^\s,.'/&+<>=≤≥~-]|(?<=\w)-(?=\w)|(?<=[^\W\d])'(?=\w{3}))*
    | [,.&+/]
    """,
    re.VERBOSE | re.IGNORECASE,
)

_SPELLED = {"&": "and", "+": "and", "/": "or", "w/": "with", "w/o": "without", "n't": "not", ".": PAUSE}
_SPELLED |= {"and/or": "or", "no one": "nobody", "no-one": "nobody"}
_SPELLED |= {"-": "without"}  # "dog -cat", as in a search engine
_SIGNS = {">=": "at least", "≥": "at least", "<=": "at most", "≤": "at most", "=": "exactly", "~": "about"}
_SIGNS |= {">": "more than", "<": "fewer than"}
_RUN_TOGETHER = {f"{verb}nt": (verb, "not") for verb in ("do", "does", "is", "are", "has", "have")}
_RUN_TOGETHER |= {"nextto": ("next", "to"), "leftof": ("left", "of"), "rightof": ("right", "of")}
_RUN_TOGETHER |= {sign: tuple(wording.split()) for sign, wording in _SIGNS.items()}


class Word(NamedTuple):
    """`text` is normalised; `start` and `end` count characters of the text as typed."""

    text: str
    start: int
    end: int


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """Returns the one character that the tokeniser sees in place of this one, so that offsets are kept."""
    if character in "'’‘ʼ`´":
        return "'"
    category = unicodedata.category(character)
    if category == "Pd":
        return "-" if character in "-‐‑－" else PAUSE
    if category[0] == "M" or category == "So" or character == "\N{SOFT HYPHEN}":
        return "x"  # accents and emoji are parts of words
    if character == "|":
        return "/"
    if category[0] in "LN" or character in ".&+/<>=≤≥~":
        return character
    return PAUSE if character in ",;:!?…，、。" else " "


def split_words(text: str) -> list[Word]:
    """Returns the words of a text in lower case, with `PAUSE` for the punctuation between them."""
    words: list[Word] = []
    # "dog !cat" is "dog -cat", and "2–3" is "2-3".
    plain = "".join(map(_plain, re.sub(r"(?<=\w )!(?=\w)|(?<=\d)[–—](?=\d)", "-", text)))
    for token in _TOKEN.finditer(plain):
        start, end = token.span()
        word = token[0].strip().lower()
        if word == "+" and words and words[-1].end == start and words[-1].text.isdigit():
            words += [Word("or", start, end), Word("more", start, end)]
            continue
        if word in _RUN_TOGETHER:
            words += [Word(part, start, end) for part in _RUN_TOGETHER[word]]
            continue
        if "x" in word or not word.isascii():
            word = unicodedata.normalize("NFKC", text[start:end].replace("\N{SOFT HYPHEN}", "")).lower()
            word = "".join(word.replace("’", "'").split())  # some characters normalise to several words
        word = _SPELLED.get(word, word).replace(".", "") if not word[:1].isdigit() else word
        if not word:
            continue
        if word == "of" and words and words[-1].text == PAUSE:
            words.pop()
        if word != PAUSE or (words and words[-1].text != PAUSE):
            words.append(Word(word, start, end))
    return words[:-1] if words and words[-1].text == PAUSE else words


def join_words(words: Iterable[str]) -> str:
    """Returns the words as text, with no punctuation but apostrophes and hyphens."""
    return " ".join(word for word in words if word != PAUSE).replace(" '", "'")


def find_runs(pattern: re.Pattern[str], words: Sequence[Word]) -> Iterator[tuple[re.Match[str], range]]:
    """Yields each match of a pattern, with the indexes of the words that it covers.

    The pattern sees each word followed by one space, and must match whole words with their spaces.
    """
    text = "".join(f"{word.text} " for word in words)
    for found in pattern.finditer(text):
        first = text.count(" ", 0, found.start())
        yield found, range(first, first + found[0].count(" "))


def without_words(words: Sequence[Word], unwanted: Collection[int]) -> list[Word]:
    """Returns the words whose indexes are not in `unwanted`, less the pauses that then separate nothing."""
    kept: list[Word] = []
    for at, word in enumerate(words):
        if at not in unwanted and (word.text != PAUSE or (kept and kept[-1].text != PAUSE)):
            kept.append(word)
    return kept[:-1] if kept and kept[-1].text == PAUSE else kept
