"""Chooses the words that the whole-photo model reads. It cannot negate, so absences are left out."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from deixis.query.language.english.cues import Chunk
from deixis.query.language.words import Word

_CONNECTIVES = ("and", "pause", "clause", "is", "there", "who")
_LINKS = ("verb", "preposition")
_LEADING_VERBS = ("wearing", "holding", "carrying", "do", "does")


def scene_words(words: Sequence[Word], chunks: Sequence[Chunk], ruled_out: Collection[Chunk]) -> list[Word]:
    """Returns the words that are neither filler nor part of something that the query denies."""
    kept: list[Chunk] = []
    denied: list[Chunk] = []  # the denial being read, from its "no", "not" or "without"
    for chunk in chunks:
        if chunk.kind in ("without", "not") or chunk in ruled_out:
            denied.append(chunk)
            while kept and _is_lead_in(kept[-1]):
                kept.pop()
        elif denied and not _ends_denial(chunk, denied[-1], ruled_out):
            denied.append(chunk)
        elif chunk.kind != "filler":
            if denied and denied[0].value == "without":  # "a man without a hat riding a horse"
                kept += list(takewhile(lambda other: other.kind in _LINKS, reversed(denied)))[::-1]
            if chunk.kind in _LINKS and [other.kind for other in kept[-2:]] == ["who", "is"]:
                del kept[-2:]  # "a woman who is smiling" reads as "a woman smiling"
            kept.append(chunk)
            denied = []
    return [word for chunk in kept for word in words[chunk.start : chunk.end]]


def _ends_denial(chunk: Chunk, before: Chunk, ruled_out: Collection[Chunk]) -> bool:
    """Returns whether a chunk is wanted again, as "at night" is in "a street with no cars at night"."""
    if chunk.kind == "setting" and before in ruled_out:
        return not chunk.value.startswith("facing")
    return chunk.kind == "noun" or (before.kind == "pause" and chunk.kind not in (*_CONNECTIVES, "or"))


def _is_lead_in(chunk: Chunk) -> bool:
    """Returns whether a chunk only leads to what follows it, as "but" does in "a dog but no cat"."""
    return chunk.kind in (*_CONNECTIVES, "preposition") or chunk.value in _LEADING_VERBS
