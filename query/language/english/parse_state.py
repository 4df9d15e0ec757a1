"""A query graph while its sentence is being read, with what later words may refer back to."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from deixis.query.graph import Count, Phrase, Position, Relation
from deixis.query.language.english.lexicon import BODY_PARTS, CLOTHING, is_animate, is_person
from deixis.query.language.english.nouns import head_of

ABSENT = ("without", "with no")


class Owner(NamedTuple):
    phrase: int
    how: str  # a relation such as "holding", or one of `ABSENT`


@dataclass
class ParseState:
    """A graph that is still being built. Every number in it is an index into `phrases`."""

    phrases: list[Phrase] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    mentions: list[int] = field(default_factory=list)  # in the order of the sentence; a thing may recur
    subjects: list[int] = field(default_factory=list)  # of each clause
    conjuncts: list[int] = field(default_factory=list)  # the latest subjects, where "and" joins them
    owners: dict[int, Owner] = field(default_factory=dict)  # by the phrase that is owned
    # Said before its subject: "left of a tree is a dog", "on the left is a dog".
    fronted_relations: list[Relation] = field(default_factory=list)
    fronted_position: Position | None = None

    @property
    def last(self) -> int:
        return self.mentions[-1]

    def add(self, phrase: Phrase) -> int:
        self.phrases.append(phrase)
        return len(self.phrases) - 1

    def update(self, at: int, **changes: Any) -> None:
        self.phrases[at] = replace(self.phrases[at], **changes)

    def split_pair(self, at: int) -> int:
        """Makes two phrases of "two cars", so that each can be related. Returns the second."""
        self.update(at, plural=False, count=None)
        return self.add(self.phrases[at])

    def is_pair(self, at: int) -> bool:
        return self.phrases[at].count == Count(2, None) and not self.phrases[at].negated

    def is_animate(self, at: int) -> bool:
        return is_animate(head_of(self.phrases[at]))

    def how_owned(self, at: int) -> str:
        return self.owners[at].how if at in self.owners else ""

    def is_person(self, at: int) -> bool:
        return is_person(head_of(self.phrases[at]))

    def is_worn(self, at: int) -> bool:
        head = head_of(self.phrases[at])
        return head in CLOTHING or head in BODY_PARTS or self.how_owned(at) == "wearing"

    def wearer(self, at: int) -> int:
        """Returns the owner of clothing or a body part, and any other phrase itself."""
        return self.owners[at].phrase if at in self.owners and self.is_worn(at) else at

    def animates(self) -> list[int]:
        """Returns the people and animals of the current clause that are in the photo, in order."""
        start = len(self.mentions) - 1 - self.mentions[::-1].index(self.subjects[-1])
        return [at for at in self.mentions[start:] if self.is_animate(at) and not self.phrases[at].negated]

    def drop_with(self, at: int) -> None:
        """Drops a "with" that only introduced a thing, as in "a bed with a lamp above it"."""
        self.relations = [r for r in self.relations if (r.relation, r.object) != ("with", at)]
