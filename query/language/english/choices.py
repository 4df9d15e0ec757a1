"""Reads "or". Nouns become one phrase with several names, and clauses become what they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deixis.query.graph import Phrase, Query
from deixis.query.language.english.cues import Piece
from deixis.query.language.english.lexicon import is_being, singular

_PREDICATES = ("preposition", "verb", "position")


def join_choices(pieces: Sequence[Piece]) -> list[Piece]:
    """Returns the pieces with each list such as "a cat, a dog or a bird" joined into one noun."""
    joined: list[Piece] = []
    for i, piece in enumerate(pieces):
        kinds = [other.kind for other in joined] if piece.kind == "noun" else []
        joint = 2 if kinds[-2:] == ["pause", "or"] else 1
        first = len(joined) - joint - 1
        if (
            kinds[-1:] == ["or"]
            and first >= 0
            and kinds[first] == "noun"
            and not _parallel(joined, pieces[i:])
        ):
            while first >= 2 and kinds[first - 2 : first] == ["noun", "pause"]:
                first -= 2
            piece = piece._replace(start=joined[first].start)
            del joined[first:]
        joined.append(piece)
    return joined


def _parallel(before: Sequence[Piece], after: Sequence[Piece]) -> bool:
    """Returns whether an "or" joins two clauses, as in "a dog on a sofa or a cat on a bed"."""
    left, right = ([_head(piece) for piece in side if piece.kind == "noun"] for side in (before, after))
    if not len(left) == len(right) > 1 or after[1].kind not in _PREDICATES:
        return False
    alike = is_being(left[0]) and is_being(right[0]) and not is_being(left[-1])
    return alike or left[0] == right[0] or after[1].value in (piece.value for piece in before)


def _head(noun: Piece) -> str:
    return singular(noun.value.rpartition(" ")[2])


def branches(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Yields each whole alternative. Both of "a ball under a table or on a chair" have the ball."""
    branch: list[Piece] = []
    for piece, after in zip(pieces, [*pieces[1:], None], strict=True):
        said = [other for other in branch if other.kind != "pause"] if piece.kind == "or" else []
        if not (
            said and after and said[-1].kind in ("noun", "position") and after.kind in ("noun", *_PREDICATES)
        ):
            branch.append(piece)
            continue
        yield branch
        nouns = [i for i, other in enumerate(said[:-1]) if other.kind == "noun"]
        branch = said[: nouns[-1] + 1] if nouns and after.kind != "noun" else []
    yield branch


def either(one: Query, other: Query) -> Query:
    """Returns a graph that is true whenever either of two graphs is, since a graph has no "or"."""
    alike = [p.negated for p in one.phrases] == [p.negated for p in other.phrases]
    pairs = list(zip(one.phrases, other.phrases, strict=False))[: None if alike else 1]
    phrases = tuple(_common(a, b) for a, b in pairs if a.negated == b.negated)
    relations = tuple(relation for relation in one.relations if alike and relation in other.relations)
    return Query(one.text, "", phrases, relations)


def _common(one: Phrase, other: Phrase) -> Phrase:
    names = tuple(dict.fromkeys(one.names + other.names))
    return replace(
        one,
        text=one.text if names == one.names else f"{one.text} or {other.text}",
        names=names,
        count=one.count if one.count == other.count else None,
        position=one.position if one.position == other.position else None,
        extreme=one.extreme if one.extreme == other.extreme else None,
    )
