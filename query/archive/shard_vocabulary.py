"""The vocabulary of indexes that lie on other machines, put together from their answers to look-ups."""

from collections.abc import Mapping, Sequence
from typing import Any

from deixis.indexer.metadata.terms import words
from deixis.query.archive.vocabulary import ArchiveVocabulary
from deixis.query.graph import Tag, TagKind

type LookUp = tuple[str, str | Tag | None]
"""A member of `ArchiveVocabulary`, and its argument if it takes one."""


def look_up(vocabulary: ArchiveVocabulary, wanted: LookUp) -> Any:
    name, argument = wanted
    member = getattr(vocabulary, name)
    return member if argument is None else member(argument)


class ShardVocabulary(ArchiveVocabulary):
    """`answers` holds each machine's answer to some look-ups.

    Any other look-up finds nothing and joins `unanswered`. A reading is right only if it added none.
    """

    def __init__(self, answers: Mapping[LookUp, Sequence[Any]]) -> None:
        super().__init__([])
        self._answers = answers
        self.unanswered: list[LookUp] = []

    @property
    def has_dates(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return any(self._asked("has_dates", None))

    def named(self, text: str) -> dict[TagKind, tuple[str, ...]]:
        found: dict[TagKind, tuple[str, ...]] = {}
        for answer in self._asked("named", text):
            for kind, values in answer.items():
                found[kind] = tuple(dict.fromkeys((*found.get(kind, ()), *values)))
        return found

    def keywords(self, text: str) -> tuple[str, ...]:
        return tuple(sorted(set().union(*self._asked("keywords", text))))

    def holds(self, text: str) -> bool:
        held = [any(self._asked("holds", word)) for word in words(text)]  # each may be on another machine
        return bool(held) and all(held)

    def has_photos(self, tag: Tag) -> bool:
        return any(self._asked("has_photos", tag))

    def _asked(self, name: str, argument: str | Tag | None) -> Sequence[Any]:
        wanted = name, argument
        if wanted not in self._answers:
            self.unanswered.append(wanted)
        return self._answers.get(wanted, ())
