"""Reads "or". Nouns become one phrase with several names, and clauses become what they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deixis.query.graph import Phrase, Query
from deixis.query.language.english.cues import Chunk
from deixis.query.language.english.lexicon import is_animate, singular

_PREDICATES = ("preposition", "verb", "position")


def join_choices(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Returns the chunks with each list such as "a cat, a dog or a bird" joined into one noun."""
    joined: list[Chunk] = []
    for i, chunk in enumerate(chunks):
        kinds = [other.kind for other in joined] if chunk.kind == "noun" else []
        connective = 2 if kinds[-2:] == ["pause", "or"] else 1
        first = len(joined) - connective - 1
        if (
            kinds[-1:] == ["or"]
            and first >= 0
            and kinds[first] == "noun"
            and not _joins_clauses(joined, chunks[i:])
        ):
            while first >= 2 and kinds[first - 2 : first] == ["noun", "pause"]:
                first -= 2
            chunk = chunk._replace(start=joined[first].start)
            del joined[first:]
        joined.append(chunk)
    return joined


def _joins_clauses(before: Sequence[Chunk], after: Sequence[Chunk]) -> bool:
    """Returns whether an "or" joins two clauses, as in "a dog on a sofa or a cat on a bed"."""
    left, right = ([_head(chunk) for chunk in side if chunk.kind == "noun"] for side in (before, after))
    if not len(left) == len(right) > 1 or after[1].kind not in _PREDICATES:
        return False
    alike = is_animate(left[0]) and is_animate(right[0]) and not is_animate(left[-1])
    return alike or left[0] == right[0] or after[1].value in (chunk.value for chunk in before)


def _head(noun: Chunk) -> str:
    return singular(noun.value.rpartition(" ")[2])


def branches(chunks: Sequence[Chunk]) -> Iterator[Sequence[Chunk]]:
    """Yields each whole alternative. Both of "a ball under a table or on a chair" have the ball."""
    branch: list[Chunk] = []
    for chunk, after in zip(chunks, [*chunks[1:], None], strict=True):
        said = [other for other in branch if other.kind != "pause"] if chunk.kind == "or" else []
        if not (
            said and after and said[-1].kind in ("noun", "position") and after.kind in ("noun", *_PREDICATES)
        ):
            branch.append(chunk)
            continue
        yield branch
        nouns = [i for i, other in enumerate(said[:-1]) if other.kind == "noun"]
        branch = said[: nouns[-1] + 1] if nouns and after.kind != "noun" else []
    yield branch


def common_graph(one: Query, other: Query) -> Query:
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
