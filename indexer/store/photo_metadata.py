"""A photo's stored metadata. It is kept for each file, since copies may have different sidecars."""

import os
from dataclasses import dataclass, field

from deixis.indexer.metadata.fields import Metadata, merge
from deixis.indexer.metadata.terms import Field, shapes, terms_of
from deixis.indexer.store.layout import CRC, ID, METADATA, NO_SIDECARS, file_name, with_crc
from deixis.indexer.store.postings import term_key
from deixis.indexer.store.transaction import Transaction


@dataclass(frozen=True)
class Derived:
    """What the inverted index and the columns hold for a photo. It is empty if no metadata has been read."""

    terms: dict[bytes, str] = field(default_factory=dict)  # the spelling, by term key
    day: int | None = None  # an ordinal, or 0 if the metadata has no date
    second: int = 0  # of that day


def stored_metadata(tables: Transaction, number: int) -> Metadata:
    """Return the merged metadata of a photo's files."""
    return merge([_parse(entry) for _, entry in _entries(tables, number)])


def derive(tables: Transaction, number: int) -> Derived:
    """Return what a photo's metadata puts in the inverted index and the columns."""
    if not (entries := _entries(tables, number)):
        return Derived()
    copies = [_parse(entry) for _, entry in entries]
    merged = merge(copies)
    terms: list[tuple[Field, str]] = [("shape", s) for s in shapes(*METADATA.unpack_from(entries[0][1])[1:])]
    if merged.rating is not None:
        terms.append(("rating", str(merged.rating)))
    for (key, _), copy in zip(entries, copies, strict=True):
        terms += terms_of(copy, os.fsdecode(file_name(key, tables.require("files", key))))
    spellings = {term_key(*term): term[1] for term in dict.fromkeys(terms)}
    if (time := merged.time) is None:
        return Derived(spellings, 0)
    return Derived(spellings, time.toordinal(), time.hour * 3600 + time.minute * 60 + time.second)


def _entries(tables: Transaction, number: int) -> list[tuple[bytes, bytes]]:
    """Return the key and entry of each file. Those with sidecars come first, as those hold corrections."""
    keys = [link[ID.size :] for link, _ in tables.items("paths", ID.pack(number))]
    entries = [(key, entry) for key in keys if (entry := tables.get("metadata", key))]
    return sorted(entries, key=lambda item: METADATA.unpack_from(item[1])[0] == NO_SIDECARS)


def _parse(entry: bytes) -> Metadata:
    """Return an entry's metadata. A damaged entry reads as empty, and `deixis check` reports it."""
    content = entry[: -CRC.size]
    return Metadata.from_json(content[METADATA.size :]) if with_crc(content) == entry else Metadata()
