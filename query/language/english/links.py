"""Reads the pieces between two nouns: which relations they name, and what they say of the grammar."""

from collections.abc import Sequence
from dataclasses import dataclass

from deixis.models.pooling.relations import canonical
from deixis.query.language.english.cues import Piece
from deixis.query.language.english.lexicon import word_set
from deixis.query.language.english.patterns import Kind

_PASSIVE = word_set("""
    bitten carried caught chased covered drawn driven eaten fed flown followed held hit hugged kicked kissed
    cut led lifted petted played pulled pushed ridden thrown touched towed used walked watched worn
""")
# With these, "by" says where and not who: "a car parked by a man".
_STATIONARY = word_set("""
    anchored crouched docked gathered lined located moored parked passed perched placed positioned rested
    seated situated stacked stopped
""")
_PARTICLES = ("to", "for", "from", "after")
_NEW_THOUGHT: tuple[Kind, ...] = ("and", "clause", "they", "pause")


@dataclass(frozen=True)
class Link:
    """What joins a noun to the words before it."""

    kinds: tuple[Kind, ...]  # of all its pieces
    relations: tuple[str, ...] = ()  # several for "above and left of"
    verbal: bool = False  # has a verb, so a person or an animal is its likely subject
    finite: bool = False  # "is on", "holds": said of the sentence's subject, wherever that stands
    plural: bool = False  # "are on": said of all the subjects that "and" joins
    participle: bool = False  # "topped with": a state, which things can be in too
    continues: bool = False  # "nor on": said of the same thing as the relation before
    passive: bool = False  # "ridden by": the subject comes second
    negated: bool = False  # "not on"
    excludes_list: bool = False  # "without a hat and a coat", but not "no hat and a coat"
    excludes: bool = False  # "without", "but no": the noun itself is ruled out

    def has(self, *kinds: Kind) -> bool:
        return any(kind in self.kinds for kind in kinds)


def read_link(pieces: Sequence[Piece]) -> Link:
    """Returns what the pieces between two nouns say."""
    kinds = tuple[Kind, ...](piece.kind for piece in pieces)
    # Only the last thought reaches the noun: "smiling and holding a cup" is about holding.
    start = max((i + 1 for i, kind in enumerate(kinds) if kind in (*_NEW_THOUGHT, "or")), default=0)
    last = pieces[start:]
    verbs = [piece.value for piece in last if piece.kind == "verb"]
    finite = "who" not in kinds and (
        any(piece.kind == "is" or piece.value == "has" for piece in last)
        or any(verb.endswith("s") for verb in verbs)
    )
    name, passive = _relation(last)
    names = tuple(name.split(" and ")) if name else ()
    if name and start > 1 and (other := _direction(pieces[start - 2])) and kinds[start - 1] == "and":
        names = (other, name)  # "above and left of"
    elif start > 1 and kinds[start - 1] == "or" and kinds[start - 2] != "verb":
        names = ()  # "on or under" rules nothing out
    denied = "not" in kinds[start:]
    excludes = "without" in kinds or (denied and not name and not verbs)
    if "without" in kinds and name in ("with", "containing", "showing"):
        names = ()
    return Link(
        kinds,
        names,
        verbal=bool(verbs),
        finite=finite,
        plural=any(piece.value in ("are", "were", "both") for piece in pieces),
        participle=any(verb.endswith("ed") for verb in verbs),
        continues=any(piece.value == "nor" for piece in pieces),
        passive=passive,
        negated=denied and bool(name),
        excludes_list=any(piece.kind == "without" and piece.value != "no" for piece in pieces),
        excludes=excludes,
    )


def _relation(pieces: Sequence[Piece]) -> tuple[str | None, bool]:
    """Returns the relation that some pieces end in, and whether it is in the passive."""
    said = [p for p in pieces if p.kind in ("verb", "preposition", "side", "word", "is", "there", "setting")]
    said = [
        p for p in said if p.kind != "word" or p.value in (*_PARTICLES, "as", "of", "like", "left", "than")
    ]
    if not said:
        return None, False
    final = said[-1]
    verb = next((piece.value for piece in reversed(said[:-1]) if piece.kind == "verb"), "")
    if final.kind in ("verb", "side"):
        return canonical(final.value), False
    if final.kind == "preposition":
        if " and " in final.value:  # "to the upper left of"
            return final.value, False
        if final.value == "by" and _is_passive(verb, said):
            return canonical(verb), True
        return canonical(f"{verb} {final.value}"), False
    if final.value in _PARTICLES and len(said) > 1 and said[-2].kind == "verb":
        return canonical(f"{verb} {final.value}"), False
    return None, False


def _is_passive(verb: str, said: Sequence[Piece]) -> bool:
    """Returns whether the verb before "by" is done by the noun after it."""
    ongoing = any(piece.value == "being" for piece in said)
    return verb in _PASSIVE or (bool(verb) and verb not in _STATIONARY and (ongoing or verb.endswith("ed")))


def _direction(piece: Piece) -> str | None:
    name = (
        canonical(piece.value)
        if piece.kind in ("preposition", "position") or piece.value in ("left", "right")
        else ""
    )
    return name if name in ("above", "below", "left of", "right of", "in front of", "behind") else None
