"""What became of each file of a run, gathered into commits."""

import time
from collections.abc import Iterable

from deixis.indexer.sources.listing import Pending
from deixis.indexer.sources.root import Root
from deixis.indexer.store.edit import Edit, Entry
from deixis.indexer.store.reader import Failure
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.writer import BATCH, Writer
from deixis.workers.indexing.photo_worker import Features
from deixis.workers.indexing.summary import FAILURES_KEPT, Tally

_COMMIT_SECONDS = 0.5  # the most finished work that a crash can cost


class Ledger:
    def __init__(self, writer: Writer, roots: Iterable[Root] = ()) -> None:
        """The roots go in with the first files, so that an unfinished run shows its sources."""
        self.tally = Tally()
        self._writer, self._roots = writer, iter(roots)
        self._entries: list[Entry] = []
        self._digests: set[bytes] = set()  # of the features among those
        self._committed = time.monotonic()

    def known(self, digests: list[bytes]) -> dict[bytes, bool]:
        """Return those of the contents that have features already, and whether each has its cells."""

        def read(tables: Transaction) -> dict[bytes, bool]:
            numbers = {digest: tables.get("hashes", digest) for digest in digests}
            return {digest: bool(tables.get("cells", key)) for digest, key in numbers.items() if key}

        uncommitted = self._digests.intersection(digests)
        return self._writer.store.database.read(read) | dict.fromkeys(uncommitted, True)

    def add(self, file: Pending, digest: bytes, features: Features) -> None:
        self.tally.added += 1
        self._digests.add(digest)
        self._entries.append(
            Entry(file.path, digest, features.record, features.captured, file.size, file.stamp)
        )

    def add_cells(self, file: Pending, digest: bytes, features: Features) -> None:
        self.tally.cells_added += 1
        self._digests.add(digest)
        self.reuse(file, digest, features.record)

    def reuse(self, file: Pending, digest: bytes, cells: bytes | None = None) -> None:
        if file.unchanged:
            self.tally.unchanged += 1
        else:
            self.tally.reused += 1
        self._entries.append(Entry(file.path, digest, size=file.size, stamp=file.stamp, cells=cells))

    def fail_cells(self, file: Pending, digest: bytes, reason: str) -> None:
        """The photo stays searchable without its cells, and the next run tries again."""
        self._count_failure(file, f"it stays searchable, but its cells cannot be computed: {reason}")
        self._entries.append(Entry(file.path, digest, size=file.size, stamp=file.stamp))

    def fail(self, file: Pending, reason: str) -> None:
        """The file's content is at fault, so it is left alone until it changes."""
        self._count_failure(file, reason)
        self._entries.append(Entry(file.path, size=file.size, stamp=file.stamp, failure=reason))

    def unreadable(self, file: Pending, reason: str) -> None:
        """Nothing is known of the content: a searchable photo stays so, and the next run tries again."""
        self._count_failure(file, reason)
        if not file.indexed:
            self._entries.append(Entry(file.path, size=file.size, stamp=0, failure=reason))

    def commit_if_due(self) -> None:
        if len(self._entries) >= BATCH or time.monotonic() - self._committed >= _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        entries, self._entries, self._digests = self._entries, [], set()
        if entries:
            self._writer.edit(self._roots, Edit.set_root)
            self._writer.commit(entries)
        self._committed = time.monotonic()

    def _count_failure(self, file: Pending, reason: str) -> None:
        self.tally.failed += 1
        if len(self.tally.failures) < FAILURES_KEPT:
            self.tally.failures.append(Failure(file.path, reason))
