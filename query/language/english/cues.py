"""The closed classes of English that shape a query: prepositions, positions, negations, pronouns, filler.

These are found by rule, before the tagger runs, and the tagger may not put them in a noun phrase.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deixis.models.pooling.relations import PREPOSITIONS
from deixis.query.language.english.counts import LONGEST_QUANTITY, read_quantity
from deixis.query.language.english.lexicon import ARTICLES, DETERMINERS, EXTREMES, POSSESSIVES
from deixis.query.language.english.patterns import CUE, CUE_PATTERNS, OPENING, VIEW, ChunkKind
from deixis.query.language.tagger import shipped_tagger


class Chunk(NamedTuple):
    """Consecutive words with one role. `value` is their text, or a position, side or extreme."""

    kind: ChunkKind
    start: int
    end: int
    value: str


_CORNERS = {"upper": "top", "lower": "bottom", "high": "top", "low": "bottom"}
_ORDERS = {"left": "left of", "right": "right of", "top": "above", "bottom": "below"}
_POSITION_WORDS = {"middle": "centre", "center": "centre", "centered": "centre", "centred": "centre"}
_POSITION_WORDS |= {"front": "foreground", "fore ground": "foreground"}
_POSITION_WORDS |= {"back": "background", "distance": "background", "back ground": "background"}
_INTENSIFIERS = ("right", "just", "directly", "immediately", "slightly", "much", "very", "somewhere", "way")
_LONGEST = max(wording.count(" ") for wording in PREPOSITIONS) + 1
_FIRST_WORDS = frozenset(wording.partition(" ")[0] for wording in PREPOSITIONS)


def find_cues(words: Sequence[str]) -> Iterator[Chunk]:
    """Yields the cues among normalised words, in order. Of two that begin at one word, the longer wins."""
    text = " ".join(words) + " "
    opening = list(_opening(words, text))
    yield from opening
    at = first = opening[-1].end if opening else 0
    offset = sum(len(word) + 1 for word in words[:at])
    while at < len(words):
        found = [
            _quantity(words, at, first),
            _preposition(words, at),
            _pattern_cue(words, at, CUE.match(text, offset)),
        ]
        cue = max(filter(None, found), key=lambda chunk: chunk.end, default=None)
        if cue:
            yield cue
        end = cue.end if cue else at + 1
        offset += sum(len(word) + 1 for word in words[at:end])
        at = end


def is_nominal(word: str) -> bool:
    """Returns whether a word is usually a noun or an adjective, as most unknown words are."""
    tag_shares = shipped_tagger().tag_shares(word)
    if word in DETERMINERS or word in ("and", "or", ","):
        return False
    return tag_shares.outside <= 5 if tag_shares else not word.endswith(("ing", "ly"))


def _opening(words: Sequence[str], text: str) -> Iterator[Chunk]:
    """Yields a request such as "show me photos of", then a kind of picture such as "a view of"."""
    request = found[0] if (found := OPENING.match(text)) else ""
    at = request.count(" ")
    if at == len(words):
        return
    if at:
        yield Chunk("filler", 0, at, "")
    if view := VIEW.match(text, len(request)):
        style = view["style"].split()
        if not any(_is_link(word) or word in ARTICLES for word in style):
            yield Chunk("setting", at, at + view[0].count(" "), "")


def _is_link(word: str) -> bool:
    """Returns whether a word may link two things, as a preposition or a verb does."""
    is_verb = word.endswith(("ing", "s")) and word != "shoulders"
    return is_verb or (word in PREPOSITIONS and word != "overhead") or word in ("to", "next", "of")


def _quantity(words: Sequence[str], at: int, first: int) -> Chunk | None:
    # After a noun these are prepositions: "a kite over two people".
    ambiguous = words[at] in ("over", "under", "up", "around")
    if ambiguous and at > first and words[at - 1] not in ("with", "of", "and", ","):
        return None
    quantity = read_quantity(words[at : at + LONGEST_QUANTITY])
    if not quantity:
        return None
    end = at + quantity.length
    # The tagger places a short bare number itself, since it may be part of a name.
    is_certain = not quantity.bare or (quantity.length > 1 and words[end - 1] != "of")
    return Chunk("quantity", at, end, "") if is_certain else None


def _preposition(words: Sequence[str], at: int) -> Chunk | None:
    before = words[at - 1] if at else ""
    # After a determiner it is a noun or an adjective: "the inside of a car", "a down jacket".
    if before in ARTICLES or (before in POSSESSIVES and before != "her"):
        return None
    for start in (at, at + 1) if words[at] in _INTENSIFIERS else (at,):
        if start == len(words) or words[start].partition("-")[0] not in _FIRST_WORDS:
            continue
        for end in range(min(len(words), start + _LONGEST), start, -1):
            wording = " ".join(words[start:end]).replace("-", " ")
            after = words[end] if end < len(words) else ""
            shelf = wording in ("on top", "in front") and after and is_nominal(after)
            verb = wording in ("left to", "right to") and not (after in ARTICLES and is_nominal(before))
            stressed = start > at and wording in ("in", "at", "on")  # "right in the middle" is a position
            if wording in PREPOSITIONS and not (shelf or verb or stressed):
                return Chunk("preposition", at, end, wording)
    return None


def _pattern_cue(words: Sequence[str], at: int, found: re.Match[str] | None) -> Chunk | None:
    """Returns the cue that a pattern found at a word, unless the words around it give it another sense."""
    if not found:
        return None
    kind: ChunkKind = next(kind for kind in CUE_PATTERNS if found[kind])
    end = at + found[0].count(" ")
    word, before, after = words[at], words[at - 1] if at else "", words[end] if end < len(words) else ""
    modifies = bool(after) and is_nominal(after) and not read_quantity(words[end:])  # "her dog", "top shelf"
    if kind == "position":
        where = found["where"].replace("-", " ")
        where = _POSITION_WORDS.get(where) or " ".join(_CORNERS.get(word, word) for word in where.split())
        return Chunk(kind, at, end, where) if _is_position(found, before, after, modifies) else None
    if kind == "preposition":
        level = "above" if found["level"] in ("top", "upper", "above") else "below"
        return Chunk(kind, at, end, f"{level} and {found['across']} of")
    if kind == "order":
        return Chunk(kind, at, end, _ORDERS[found["start"]])
    if kind == "extreme":
        side = found["furthest"]
        name = f"{side}most" if side else EXTREMES[found["superlative"]]
        return None if modifies or after in ("of", "to", "from") or not before else Chunk(kind, at, end, name)
    alone = not after and bool(before) and is_nominal(before) and not read_quantity(words[at - 1 :])
    if (
        (kind in ("side", "hand", "setting", "bound") and modifies)
        or (word in ("her", "that") and modifies and (not before or before in PREPOSITIONS or kind == "it"))
        or (kind == "without" and before in ARTICLES)
        or (
            kind == "filler" and end == at + 1 and word not in ("please", "thanks", "right") and not alone
        )  # "wedding photos"
    ):
        return None
    return Chunk(kind, at, end, found["own"] or found["owned"] or found[kind])


def _is_position(found: re.Match[str], before: str, after: str, modifies: bool) -> bool:
    """Returns whether a word such as "left" or "top" names a part of the frame here."""
    words, where = found["position"].split(), found["where"]
    if after in ("of", "than") or before in ARTICLES:
        return False
    if words[0] in PREPOSITIONS or words[0] in ("to", "up") or before == "or":
        # Without articles, "dog on left cat on right" names two positions.
        return not modifies or ("the" not in words and where in ("left", "right"))
    if where in ("centered", "centred", "high", "low") or words[-2:] in (["of", "centre"], ["of", "center"]):
        return not modifies
    corner = " " in where.replace("-", " ")
    if not before:
        return after == ","  # "top left: a bird"
    # With no preposition, as in "dog left", only a noun can be placed: "tank top" and "facing left" are not.
    plain = corner or where in ("left", "right")
    return plain and words[0] != "the" and after in ("", ",", "and") and (is_nominal(before) or before == ",")
