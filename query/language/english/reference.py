"""Decides what words refer to: whom a relation is said of, and which thing "it", "one" or "the sofa" is."""

from collections.abc import Sequence
from dataclasses import replace

from deixis.query.graph import Phrase
from deixis.query.language.english.draft import ABSENT, Draft
from deixis.query.language.english.lexicon import (
    BODY_PARTS,
    CLOTHING,
    DETERMINERS,
    PLACES,
    POSSESSIVES,
    is_being,
)
from deixis.query.language.english.links import Link
from deixis.query.language.english.nouns import head_of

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
_SHARED_BY_BEINGS = (*_SHARED, "in front of", "behind", "near", "next to")


def subjects_of(draft: Draft, relation: str, thing: Phrase, link: Link) -> list[int]:
    """Returns the phrases that stand in `relation` to `thing`, the noun just read."""
    subject = _subject(draft, relation, thing, link)
    if subject not in draft.partners:
        return [subject]
    kinds = {draft.is_being(at) for at in draft.partners}
    shared = relation in (_SHARED_BY_BEINGS if kinds == {True} else _SHARED) and len(kinds) == 1
    return draft.partners if shared or link.plural else [subject]


def _subject(draft: Draft, relation: str, thing: Phrase, link: Link) -> int:
    """Returns the one earlier phrase that the relation is most likely said of."""
    last, subject, beings = draft.last, draft.subjects[-1], draft.beings()
    if link.has("who"):
        return beings[-1] if beings and draft.wearer(last) != last else last
    if link.finite or link.has("they"):
        return subject
    if link.has("and", "clause") or link.continues:
        goes_on = draft.relations and draft.relations[-1].object == last and not link.verbal
        return draft.relations[-1].subject if goes_on else subject
    head = head_of(thing)
    if link.verbal and link.participle and not draft.is_worn(last):  # "a table topped with pizza"
        return last if relation == "with" or not beings else beings[-1]
    if link.verbal:
        return beings[-1] if beings else subject
    personal = head in CLOTHING or is_being(head)
    personal |= relation == "with" and (head in BODY_PARTS or thing.text.lower().split()[0] in POSSESSIVES)
    if beings and personal and relation in ("with", "in"):
        return beings[-1]
    # "A cup on a table left of a laptop": the cup is, whether or not the table is meant.
    resting = [
        r.subject for r in draft.relations if r.object == last and r.relation in _RESTING and not r.negated
    ]
    if resting and relation in _DIRECTED and not draft.is_worn(last):
        return resting[-1]
    owner = draft.owners.get(last)
    of_holder = relation not in _LOCAL or head in PLACES
    if owner and draft.is_being(owner.phrase) and (owner.how in ABSENT or of_holder):
        return owner.phrase
    if beings and not owner and head_of(draft.phrases[last]) in BODY_PARTS:
        return beings[-1]  # "a woman with a cup in her hand next to a man"
    return draft.wearer(last)


def pronoun_ends(draft: Draft, pronoun: str, link: Link) -> tuple[int, int] | None:
    """Returns the subject and object of a relation that ends in a pronoun: "a lamp above it"."""
    subject = draft.subjects[-1] if link.finite else draft.last
    introduced = subject in draft.subjects or draft.how_owned(subject) in ("with", *ABSENT)
    if link.verbal and not introduced and draft.beings():
        subject = draft.beings()[-1]  # "a boy holding a toy and looking at it"
    others = [at for at in reversed(draft.mentions) if at != subject and not draft.phrases[at].negated]
    if subject in draft.owners and (pronoun == "it" or draft.is_being(draft.owners[subject].phrase)):
        return subject, draft.owners[subject].phrase
    personal = pronoun not in ("it", "them")
    fitting = [at for at in others if draft.is_being(at) == personal and not draft.is_worn(at)]
    fitting.sort(key=lambda at: at in draft.owners and draft.how_owned(at) == "with")
    found = [*fitting, *(at for at in reversed(draft.subjects) if at in others), *others]
    return (subject, found[0]) if found else None


def mentioned(draft: Draft, phrase: Phrase, link: Link, ahead: Sequence[str]) -> int | None:
    """Returns the earlier phrase that "the sofa" names again, or None if it is a new thing."""
    if phrase.text.lower().split()[0] not in ("the", "that", "this") or phrase.extreme or link.excludes:
        return None
    name = phrase.names[0].removeprefix("same ")
    for at in reversed(draft.mentions):
        earlier = draft.phrases[at]
        if (
            earlier.negated
            or earlier.plural != phrase.plural
            or not f" {earlier.names[0]}".endswith(f" {name}")
        ):
            continue
        # Two in one relation, or two that are told apart: "the man in red and the man in blue".
        itself = link.relations and any(at in subjects_of(draft, r, phrase, link) for r in link.relations)
        contrast = not link.relations and at in draft.subjects and earlier.text.lower().startswith("the ")
        if not itself and not contrast and not (earlier.position and "position" in ahead[:2]):
            return at
    return None


def elided(draft: Draft, phrase: Phrase) -> Phrase | None:
    """Returns "a blue one" or "another" with the subject's noun, or None if it is no new thing."""
    if not draft.subjects:
        return None
    subject = draft.phrases[draft.subjects[-1]]
    adjectives = [word for word in phrase.names[0].split()[:-1] if word not in DETERMINERS]
    if subject.plural and not adjectives and not subject.position:
        return None
    return replace(phrase, names=(" ".join([*adjectives, head_of(subject)]),))
