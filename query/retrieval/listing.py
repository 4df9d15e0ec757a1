"""Lists photos by date a page at a time. A page costs the same at any depth."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from typing import Self

from deixis.errors import UsageError
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.query.collection import StoredPhoto
from deixis.query.duplicates.stacking import stacks
from deixis.query.retrieval.by_date import DateKey, DateOrder
from deixis.query.retrieval.selection import LOOKAHEAD_BY_DATE

_MAX_STACKED = 200  # that a cursor remembers, so that it fits in an address. Any more are listed again.


@dataclass(frozen=True)
class Cursor:
    """Where a page ended. It names a photo and not a position, so it holds while photos come and go."""

    last: DateKey
    stacked: tuple[DateKey, ...] = ()  # later photos that have been shown, in the stack of an earlier one

    def __str__(self) -> str:
        return "_".join("-".join(f"{part:x}" for part in key) for key in (self.last, *self.stacked)) + "."

    @classmethod
    def parse(cls, text: str) -> Self:
        key = "[0-9a-f]{1,16}-[0-9a-f]{1,4}-[0-9a-f]{1,8}"
        if not re.fullmatch(rf"{key}(_{key})*\.", text):
            raise UsageError("that is not where a page of the listing ended; the link may be cut off")
        keys = (DateKey(*(int(part, 16) for part in key.split("-"))) for key in text[:-1].split("_"))
        return cls(next(keys), tuple(keys))


def next_page(
    order: DateOrder, after: Cursor | None, k: int, stack: bool, text: TextEncoder
) -> tuple[list[list[StoredPhoto]], Cursor | None]:
    """Return the next `k` stacks, and the cursor for the page after them if there is one."""
    shown = set(after.stacked if after else ())
    met: list[DateKey] = []

    def unshown() -> Iterator[StoredPhoto]:
        for key, photo in order.distinct_after(after and after.last):
            if key not in shown:
                met.append(key)
                yield photo

    photos = unshown()
    page = stacks(photos, k, LOOKAHEAD_BY_DATE, text) if stack else [[photo] for photo in islice(photos, k)]
    next(photos, None)
    shown.update(filter(None, map(order.key, chain.from_iterable(page))))
    if shown.issuperset(met):
        return page, None
    *_, last = takewhile(shown.__contains__, met)
    later = sorted((key for key in shown if order.precedes(last, key)), key=order.rank)
    return page, Cursor(last, tuple(later[:_MAX_STACKED]))
