"""Reads the chunks between two nouns: which relations they name, and what they say of the grammar."""

from collections.abc import Sequence
from dataclasses import dataclass

from deixis.models.pooling.relations import canonical
from deixis.query.language.english.cues import Chunk
from deixis.query.language.english.lexicon import word_set
from deixis.query.language.english.patterns import ChunkKind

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
_CLAUSE_BREAKS: tuple[ChunkKind, ...] = ("and", "clause", "they", "pause")


@dataclass(frozen=True)
class Link:
    """What joins a noun to the words before it."""

    kinds: tuple[ChunkKind, ...]  # of all its chunks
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

    def has(self, *kinds: ChunkKind) -> bool:
        return any(kind in self.kinds for kind in kinds)


def read_link(chunks: Sequence[Chunk]) -> Link:
    """Returns what the chunks between two nouns say."""
    kinds = tuple[ChunkKind, ...](chunk.kind for chunk in chunks)
    # Only the last clause reaches the noun: "smiling and holding a cup" is about holding.
    start = max((i + 1 for i, kind in enumerate(kinds) if kind in (*_CLAUSE_BREAKS, "or")), default=0)
    last = chunks[start:]
    verbs = [chunk.value for chunk in last if chunk.kind == "verb"]
    finite = "who" not in kinds and (
        any(chunk.kind == "is" or chunk.value == "has" for chunk in last)
        or any(verb.endswith("s") for verb in verbs)
    )
    name, passive = _relation(last)
    names = tuple(name.split(" and ")) if name else ()
    if name and start > 1 and (other := _direction(chunks[start - 2])) and kinds[start - 1] == "and":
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
        plural=any(chunk.value in ("are", "were", "both") for chunk in chunks),
        participle=any(verb.endswith("ed") for verb in verbs),
        continues=any(chunk.value == "nor" for chunk in chunks),
        passive=passive,
        negated=denied and bool(name),
        excludes_list=any(chunk.kind == "without" and chunk.value != "no" for chunk in chunks),
        excludes=excludes,
    )


def _relation(chunks: Sequence[Chunk]) -> tuple[str | None, bool]:
    """Returns the relation that some chunks end in, and whether it is in the passive."""
    said = [p for p in chunks if p.kind in ("verb", "preposition", "side", "word", "is", "there", "setting")]
    said = [
        p for p in said if p.kind != "word" or p.value in (*_PARTICLES, "as", "of", "like", "left", "than")
    ]
    if not said:
        return None, False
    final = said[-1]
    verb = next((chunk.value for chunk in reversed(said[:-1]) if chunk.kind == "verb"), "")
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


def _is_passive(verb: str, said: Sequence[Chunk]) -> bool:
    """Returns whether the verb before "by" is done by the noun after it."""
    ongoing = any(chunk.value == "being" for chunk in said)
    return verb in _PASSIVE or (bool(verb) and verb not in _STATIONARY and (ongoing or verb.endswith("ed")))


def _direction(chunk: Chunk) -> str | None:
    name = (
        canonical(chunk.value)
        if chunk.kind in ("preposition", "position") or chunk.value in ("left", "right")
        else ""
    )
    return name if name in ("above", "below", "left of", "right of", "in front of", "behind") else None
