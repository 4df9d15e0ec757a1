"""Chooses the words that the whole-photo model reads. It cannot negate, so absences are left out."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from deixis.query.language.english.cues import Piece
from deixis.query.language.words import Word

_JOINTS = ("and", "pause", "clause", "is", "there", "who")
_LINKS = ("verb", "preposition")
_LEADING_VERBS = ("wearing", "holding", "carrying", "do", "does")


def scene_words(words: Sequence[Word], pieces: Sequence[Piece], ruled_out: Collection[Piece]) -> list[Word]:
    """Returns the words that are neither filler nor part of something that the query denies."""
    kept: list[Piece] = []
    denied: list[Piece] = []  # the denial being read, from its "no", "not" or "without"
    for piece in pieces:
        if piece.kind in ("without", "not") or piece in ruled_out:
            denied.append(piece)
            while kept and _only_leads_on(kept[-1]):
                kept.pop()
        elif denied and not _ends_denial(piece, denied[-1], ruled_out):
            denied.append(piece)
        elif piece.kind != "filler":
            if denied and denied[0].value == "without":  # "a man without a hat riding a horse"
                kept += list(takewhile(lambda other: other.kind in _LINKS, reversed(denied)))[::-1]
            if piece.kind in _LINKS and [other.kind for other in kept[-2:]] == ["who", "is"]:
                del kept[-2:]  # "a woman who is smiling" reads as "a woman smiling"
            kept.append(piece)
            denied = []
    return [word for piece in kept for word in words[piece.start : piece.end]]


def _ends_denial(piece: Piece, before: Piece, ruled_out: Collection[Piece]) -> bool:
    """Returns whether a piece is wanted again, as "at night" is in "a street with no cars at night"."""
    if piece.kind == "setting" and before in ruled_out:
        return not piece.value.startswith("facing")
    return piece.kind == "noun" or (before.kind == "pause" and piece.kind not in (*_JOINTS, "or"))


def _only_leads_on(piece: Piece) -> bool:
    """Returns whether a piece only leads to what follows it, as "but" does in "a dog but no cat"."""
    return piece.kind in (*_JOINTS, "preposition") or piece.value in _LEADING_VERBS
