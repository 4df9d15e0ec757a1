"""The names of relations. Queries and training labels both pass through `canonical`, so they agree."""

import re
from itertools import product


def spellings(*patterns: str) -> list[str]:
    """Return every wording of the patterns. A bar separates choices, and an empty one makes a word optional.

    `spellings("on|to the| left")` gives "on the left", "on left", "to the left" and "to left".
    """
    slots = ([slot.split("|") for slot in pattern.split()] for pattern in patterns)
    return [" ".join(filter(None, words)) for choices in slots for words in product(*choices)]


def _side(side: str) -> tuple[str, ...]:
    return (
        f"on|at|to|towards|toward| the| far|immediate| {side} side| of",
        f"on|at|to|towards|toward| the| {side} hand side| of",
        f"on|to the {side} from|to",
        f"{side} from|to",
        f"{side}ward|{side}wards of",
        f"further|farther|more {side} than",
        f"further|farther|more to|on the {side} than",
    )


_WORDINGS: dict[str, tuple[str, ...]] = {
    # The first paper's eleven.
    "above": ("above|over|overhead", "higher up| than", "up above"),
    "below": ("below", "lower down| than", "down below"),
    "left of": _side("left"),
    "right of": _side("right"),
    "in front of": (
        "in|at the| front of",
        "infront|ahead of",
        "in front",
        "infront|before",
        "closer|nearer than",
        "closer|nearer to the camera than",
    ),
    "behind": ("behind|beyond", "at|to the back|rear of", "in back of", "further|farther away|back| than"),
    "inside of": ("inside of|", "within", "enclosed by|in"),
    "on": ("on|onto|upon|atop", "on|at the| very| top of", "ontop|atop of", "on top"),
    "under": ("under|underneath|beneath",),
    "across from": ("across from|", "opposite to|of|from|"),
    "in": ("in|into", "in the middle|centre|center|back of"),
    # Nearness.
    "next to": ("next to", "beside|besides|alongside", "adjacent to", "at|on|by|to the side of"),
    "near": (
        "near to|",
        "nearby|by",
        "close to|by",
        "in the vicinity of",
        "closest|nearest to",
        "at the bottom|foot|base|end of",
    ),
    "far from": ("far away| from", "away from"),
    "between": ("in| between", "inbetween", "flanked by"),
    # Comparatives.
    "taller than": ("taller than",),
    "shorter than": ("shorter than",),
    "larger than": ("larger|bigger than",),
    "smaller than": ("smaller|tinier than",),
    # Other prepositions.
    "with": ("with|has|have|having|had", "has as a part"),
    "outside of": ("outside of|", "out of"),
    "toward": ("toward|towards",),
    "against": ("up| against",),
    "attached to": ("attach|attached|connected to",),
    "off": ("off of|", "detached from"),
    "at the edge of": ("at|on the edge of",),
    "among": ("among|amongst|amid|amidst",),
    "surrounded by": ("surrounded by",),
    "facing away from": ("facing|faces|face away from",),
    "containing": ("full of",),
    "consisting of": ("consists|consisting of",),
    **{name: (name,) for name in ("at", "along", "around", "through", "past", "down", "down from")},
    **{name: (name,) for name in ("part of", "parallel to", "perpendicular to")},
}

PREPOSITIONS: dict[str, str] = {
    wording: name for name, patterns in _WORDINGS.items() for wording in spellings(*patterns)
}
"""Each wording that holds no open-ended verb, and its canonical name."""

SPATIAL = (
    "above", "below", "left of", "right of", "in front of", "behind", "inside of", "on", "under",
    "across from", "in", "next to", "near",
)  # fmt: skip

COMPARATIVES = ("taller than", "shorter than", "larger than", "smaller than")

_CONVERSES = {
    "above": "below",
    "left of": "right of",
    "in front of": "behind",
    "on": "under",
    "inside of": "containing",
    "surrounded by": "surrounding",
    "taller than": "shorter than",
    "larger than": "smaller than",
}
_SYMMETRIC = ("next to", "near", "across from", "far from", "touching", "parallel to", "perpendicular to")

OPPOSITES: dict[str, str] = (
    _CONVERSES | {b: a for a, b in _CONVERSES.items()} | {name: name for name in _SYMMETRIC}
)
"""`a R b` says the same as `b OPPOSITES[R] a`. A symmetric relation is its own opposite."""

_FAMILIES = (
    ("under", "below"),
    ("in", "inside of"),
    ("next to", "near"),
    ("holding", "carrying"),
    ("looking at", "watching", "facing"),
    ("touching", "against", "attached to"),
    ("around", "surrounding", "containing"),
    ("among", "surrounded by"),
)

KIN: dict[str, tuple[str, ...]] = {
    name: tuple(other for other in family if other != name) for family in _FAMILIES for name in family
}
"""Near-synonyms, which may share their examples."""

# Verbs whose meaning changes with the preposition. With any other, the preposition alone says where.
_PHRASAL = {
    "looking": "looking at",
    "talking": "talking to",
    "talking with": "talking to",
    "talking on": "using",
    "holding on": "holding",
    "holding onto": "holding",
    "running after": "chasing",
    "chasing after": "chasing",
    "putting on": "wearing",
    "dressed in": "wearing",
    "parking next": "next to",
    "walking to": "toward",
    **{name: name for name in spellings("looking|pointing|smiling|staring at", "playing with")},
    **dict.fromkeys(spellings("walking|running|riding|driving|swimming|flying across"), "crossing"),
}

_IRREGULAR = {
    "held": "hold", "wore": "wear", "worn": "wear", "rode": "ride", "ridden": "ride", "sat": "sit",
    "stood": "stand", "ate": "eat", "eaten": "eat", "drove": "drive", "driven": "drive", "fed": "feed",
    "flew": "fly", "flown": "fly", "threw": "throw", "thrown": "throw", "caught": "catch", "led": "lead",
    "drawn": "draw", "hung": "hang",
}  # fmt: skip


def participle(verb: str) -> str:
    """Return the -ing form of a verb in any tense: "rides", "rode" and "ride" give "riding"."""
    verb = _IRREGULAR.get(verb, verb)
    if re.search(r"[aeiouy].*ing$", verb):
        return verb
    verb = re.sub(r"(?<=..)ie[sd]$", "y", verb)
    if re.search(r"[^e]ed$", verb) and len(verb) > 4:
        return verb[:-2] + "ing"
    verb = re.sub(r"(?<=ch|sh|ss|.x|.o)es$|(?<!s)s$", "", verb)
    if verb.endswith("ie"):
        return verb[:-2] + "ying"
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):
        return verb + verb[-1] + "ing"
    return re.sub(r"(?<!e)e$", "", verb) + "ing"


def canonical(words: str) -> str:
    """Return the canonical name of a relation: "sit on" gives "on", and "wear" gives "wearing".

    A verb with no place in the tables is named by its -ing form. Canonical names map to themselves.
    """
    words = " ".join(words.lower().replace("-", " ").replace("_", " ").split())
    if not words or words in PREPOSITIONS:
        return PREPOSITIONS.get(words, words)
    verb, _, rest = words.partition(" ")
    if verb in ("is", "are") and rest:
        return canonical(rest)
    if words in ("left", "right"):
        return f"{words} of"
    ongoing = f"{participle(verb)} {rest}".strip()
    return _PHRASAL.get(words) or _PHRASAL.get(ongoing) or PREPOSITIONS.get(rest, ongoing)


def is_verb_form(word: str) -> bool:
    """Return whether a word has the ending of an inflected verb, or is an irregular form of one."""
    return word in _IRREGULAR or word.endswith(("ing", "ed", "s"))
