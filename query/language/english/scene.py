"""The words of a query that the whole-photo model reads. It cannot negate, so it is not told of absences."""

from collections.abc import Collection, Sequence

from deixis.query.language.english.cues import Piece
from deixis.query.language.words import Word, join_words

_JOINTS = ("and", "pause", "clause", "is", "there", "who")


def scene_of(words: Sequence[Word], pieces: Sequence[Piece], ruled_out: Collection[Piece]) -> str:
    kept: list[Piece] = []
    hiding = False
    for piece in pieces:
        if piece.kind in ("without", "not") or piece in ruled_out:
            hiding = True
            while kept and _leads_on(kept[-1]):
                kept.pop()
        elif piece.kind == "noun":
            hiding = False
        if not hiding and piece.kind != "filler":
            kept.append(piece)
    return join_words(word.text for piece in kept for word in words[piece.start : piece.end])


def _leads_on(piece: Piece) -> bool:
    """Whether a piece only leads to what follows it, as "but" does in "a dog but no cat"."""
    return piece.kind in (*_JOINTS, "preposition") or piece.value in (
        "wearing",
        "holding",
        "carrying",
        "do",
        "does",
    )
