"""Decides what words refer to: whom a relation is said of, and which thing "it", "one" or "the sofa" is."""

from collections.abc import Sequence
from dataclasses import replace

from deixis.query.graph import Phrase
from deixis.query.language.english.lexicon import (
    BODY_PARTS,
    CLOTHING,
    DETERMINERS,
    PLACES,
    POSSESSIVES,
    is_animate,
)
from deixis.query.language.english.links import Link
from deixis.query.language.english.nouns import head_of
from deixis.query.language.english.parse_state import ABSENT, ParseState

# Said of what is held rather than of its holder: "a woman holding an umbrella over a child".
_LOCAL = ("on", "in", "inside of", "at", "with", "around", "above")
_RESTING = ("on", "in", "inside of", "at")
_DIRECTED = (
    "left of",
    "right of",
    "above",
    "below",
    "under",
    "in front of",
    "behind",
    "next to",
    "near",
    "between",
)
_SHARED = ("on", "in", "inside of", "at", "under", "riding")  # "a fork and a knife on a plate"
_SHARED_BY_ANIMATES = (*_SHARED, "in front of", "behind", "near", "next to")


def subjects_of(state: ParseState, relation: str, thing: Phrase, link: Link) -> list[int]:
    """Returns the phrases that stand in `relation` to `thing`, the noun just read."""
    subject = _subject(state, relation, thing, link)
    if subject not in state.conjuncts:
        return [subject]
    kinds = {state.is_animate(at) for at in state.conjuncts}
    shared = relation in (_SHARED_BY_ANIMATES if kinds == {True} else _SHARED) and len(kinds) == 1
    return state.conjuncts if shared or link.plural else [subject]


def _subject(state: ParseState, relation: str, thing: Phrase, link: Link) -> int:
    """Returns the one earlier phrase that the relation is most likely said of."""
    last, subject, animates = state.last, state.subjects[-1], state.animates()
    if link.has("who"):
        return animates[-1] if animates and state.wearer(last) != last else last
    if link.finite or link.has("they"):
        return subject
    if link.has("and", "clause") or link.continues:
        goes_on = state.relations and state.relations[-1].object == last and not link.verbal
        return state.relations[-1].subject if goes_on else subject
    head = head_of(thing)
    if link.verbal and link.participle and not state.is_worn(last):  # "a table topped with pizza"
        return last if relation == "with" or not animates else animates[-1]
    if link.verbal:
        return animates[-1] if animates else subject
    personal = head in CLOTHING or is_animate(head)
    personal |= relation == "with" and (head in BODY_PARTS or thing.text.lower().split()[0] in POSSESSIVES)
    if animates and personal and relation in ("with", "in"):
        return animates[-1]
    # "A cup on a table left of a laptop": the cup is, whether or not the table is meant.
    resting = [
        r.subject for r in state.relations if r.object == last and r.relation in _RESTING and not r.negated
    ]
    if resting and relation in _DIRECTED and not state.is_worn(last):
        return resting[-1]
    owner = state.owners.get(last)
    of_holder = relation not in _LOCAL or head in PLACES
    if owner and state.is_animate(owner.phrase) and (owner.how in ABSENT or of_holder):
        return owner.phrase
    if animates and not owner and head_of(state.phrases[last]) in BODY_PARTS:
        return animates[-1]  # "a woman with a cup in her hand next to a man"
    return state.wearer(last)


def pronoun_ends(state: ParseState, pronoun: str, link: Link) -> tuple[int, int] | None:
    """Returns the subject and object of a relation that ends in a pronoun: "a lamp above it"."""
    subject = state.subjects[-1] if link.finite else state.last
    introduced = subject in state.subjects or state.how_owned(subject) in ("with", *ABSENT)
    if link.verbal and not introduced and state.animates():
        subject = state.animates()[-1]  # "a boy holding a toy and looking at it"
    others = [at for at in reversed(state.mentions) if at != subject and not state.phrases[at].negated]
    if subject in state.owners and (pronoun == "it" or state.is_animate(state.owners[subject].phrase)):
        return subject, state.owners[subject].phrase
    personal = pronoun not in ("it", "them")
    fitting = [at for at in others if state.is_animate(at) == personal and not state.is_worn(at)]
    fitting.sort(key=lambda at: at in state.owners and state.how_owned(at) == "with")
    found = [*fitting, *(at for at in reversed(state.subjects) if at in others), *others]
    return (subject, found[0]) if found else None


def antecedent_of(state: ParseState, phrase: Phrase, link: Link, ahead: Sequence[str]) -> int | None:
    """Returns the earlier phrase that "the sofa" names again, or None if it is a new thing."""
    if phrase.text.lower().split()[0] not in ("the", "that", "this") or phrase.extreme or link.excludes:
        return None
    name = phrase.names[0].removeprefix("same ")
    for at in reversed(state.mentions):
        earlier = state.phrases[at]
        if (
            earlier.negated
            or earlier.plural != phrase.plural
            or not f" {earlier.names[0]}".endswith(f" {name}")
        ):
            continue
        # Two in one relation, or two that are told apart: "the man in red and the man in blue".
        itself = link.relations and any(at in subjects_of(state, r, phrase, link) for r in link.relations)
        contrast = not link.relations and at in state.subjects and earlier.text.lower().startswith("the ")
        if not itself and not contrast and not (earlier.position and "position" in ahead[:2]):
            return at
    return None


def elided(state: ParseState, phrase: Phrase) -> Phrase | None:
    """Returns "a blue one" or "another" with the subject's noun, or None if it is no new thing."""
    if not state.subjects:
        return None
    subject = state.phrases[state.subjects[-1]]
    adjectives = [word for word in phrase.names[0].split()[:-1] if word not in DETERMINERS]
    if subject.plural and not adjectives and not subject.position:
        return None
    return replace(phrase, names=(" ".join([*adjectives, head_of(subject)]),))
