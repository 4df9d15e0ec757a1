"""Collects the result of each file of a run, counts the results, and commits them in batches."""

import os
import time
import zlib
from collections.abc import Iterable
from typing import Any, Literal

from deixis.indexer.metadata.places import with_place
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.root import Root
from deixis.indexer.store.edit import Edit, FileResult, SpanResult
from deixis.indexer.store.layout import CRC, FILE, PHOTO, with_crc
from deixis.indexer.store.reader import Failure
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.videos import Span, first_moment, read_moment, read_spans
from deixis.indexer.store.writer import BATCH, Writer
from deixis.workers.indexing.replies import Features
from deixis.workers.indexing.summary import FAILURES_KEPT, RunCounts

type Lacking = Literal["cells", "pixel hash"] | None

_COMMIT_SECONDS = 0.5  # the most finished work that a crash can cost


class CommitBuffer:
    def __init__(self, writer: Writer, roots: Iterable[Root] = ()) -> None:
        """`roots` are committed with the first files, so that an unfinished run shows its sources."""
        self.counts = RunCounts()
        self._writer, self._roots = writer, iter(roots)
        self._results: list[FileResult | SpanResult] = []
        self._digests: set[bytes] = set()  # of the features that wait in `_results`
        self._finished_videos: set[bytes] = set()  # whose files wait there
        self._committed = time.monotonic()

    def known(self, digests: list[bytes]) -> dict[bytes, Lacking]:
        """Return the digests that already have features, each with what it lacks."""

        def lacking(tables: Transaction, key: bytes) -> Lacking:
            if not tables.get("cells", key):
                return "cells"
            return None if tables.get("pixels", key) else "pixel hash"

        def read(tables: Transaction) -> dict[bytes, Lacking]:
            numbers = {digest: tables.get("hashes", digest) for digest in digests}
            return {digest: lacking(tables, key) for digest, key in numbers.items() if key}

        uncommitted = self._digests.intersection(digests)
        return self._writer.store.database.read(read) | dict.fromkeys(uncommitted)

    def record_of_pixels(self, pixels: bytes) -> bytes | None:
        """Return the record of a stored photo with this hash of its picture, if it is whole and sound."""

        def read(tables: Transaction) -> bytes | None:
            key = tables.get("pixel_hashes", pixels)
            if not key or not (cells := tables.get("cells", key)):
                return None
            regions, crc = tables.require("records", key), PHOTO.unpack(tables.require("photos", key))[2]
            is_sound = zlib.crc32(regions) == crc and with_crc(cells[: -CRC.size]) == cells
            return regions + cells[: -CRC.size] if is_sound else None

        return self._writer.store.database.read(read)

    def has_video(self, digest: bytes) -> bool:
        """Return whether all the moments of a video are known."""
        first = self._writer.store.database.read(lambda tables: first_moment(tables, digest))
        return first is not None or digest in self._finished_videos

    def stored_spans(self, digest: bytes) -> dict[Span, list[int]]:
        """Return the committed spans of an unfinished video, each with the numbers of its moments."""
        return self._writer.store.database.read(lambda tables: read_spans(tables, digest))

    def stored_video(self, path: str) -> bytes | None:
        """Return the hash that a video's file had when it was indexed."""

        def read(tables: Transaction) -> bytes | None:
            entry = (key := tables.file_key(os.fsencode(path))) and tables.get("files", key)
            moment = read_moment(tables, FILE.unpack_from(entry)[2]) if entry else None
            return moment.video if moment else None

        return self._writer.store.database.read(read)

    def add_span(self, span: SpanResult) -> None:
        self.counts.moments_added += len(span.moments)
        self._results.append(span)

    def add_video(self, file: PendingFile, digest: bytes) -> None:
        """Record a video whose every span has been added, in this run or an earlier one."""
        self.counts.added += 1
        self.counts.videos_added += 1
        self._finished_videos.add(digest)
        self._append(file, digest, is_video=True)

    def add(self, file: PendingFile, digest: bytes, pixels: bytes, features: Features) -> None:
        self.counts.added += 1
        self._digests.add(digest)
        self._append(file, digest, pixels=pixels, record=features.record)

    def add_cells(self, file: PendingFile, digest: bytes, pixels: bytes, features: Features) -> None:
        self.counts.cells_added += 1
        self.reuse(file, digest, pixels=pixels, cells=features.record)

    def reuse(self, file: PendingFile, digest: bytes, **parts: Any) -> None:
        """Record a file whose features the index had. `parts` are the fields of `FileResult` to add."""
        if file.unchanged:
            self.counts.unchanged += 1
        else:
            self.counts.reused += 1
        self._digests.add(digest)
        self._append(file, digest, **parts)

    def fail_cells(self, file: PendingFile, digest: bytes, reason: str) -> None:
        """Record that the cells failed. The photo stays searchable, and the next run tries again."""
        self._count_failure(file, f"it stays searchable, but its cells cannot be computed: {reason}")
        self._append(file, digest)

    def fail(self, file: PendingFile, reason: str) -> None:
        """Record that the file's content is at fault. It is not tried again until it changes."""
        self._count_failure(file, reason)
        self._results.append(FileResult(file.path, size=file.size, stamp=file.stamp, failure=reason))

    def unreadable(self, file: PendingFile, reason: str) -> None:
        """Record that a file cannot be read. A searchable photo stays so, and the next run tries again."""
        self._count_failure(file, reason)
        if not file.indexed:
            self._results.append(FileResult(file.path, size=file.size, stamp=0, failure=reason))

    def commit_if_due(self) -> None:
        if len(self._results) >= BATCH or time.monotonic() - self._committed >= _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        results, self._results, self._digests, self._finished_videos = self._results, [], set(), set()
        if results:
            self._writer.edit(self._roots, Edit.set_root)
            self._writer.commit(results)
        self._committed = time.monotonic()

    def _append(self, file: PendingFile, digest: bytes, **parts: Any) -> None:
        # Places are looked up here, so that one process holds the gazetteer and not every worker.
        metadata, stamp = file.metadata and with_place(file.metadata), file.sidecars.stamp
        self._results.append(
            FileResult(
                file.path,
                digest,
                size=file.size,
                stamp=file.stamp,
                metadata=metadata,
                sidecars=stamp,
                **parts,
            )
        )

    def _count_failure(self, file: PendingFile, reason: str) -> None:
        self.counts.failed += 1
        if len(self.counts.failures) < FAILURES_KEPT:
            self.counts.failures.append(Failure(file.path, reason))
