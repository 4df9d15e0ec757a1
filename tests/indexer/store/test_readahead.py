"""Reading records in order from the disk requests the coming pages, and no other reading does."""

from itertools import count, repeat
from types import SimpleNamespace

import pytest
import standins

from deixis.indexer.store import readahead
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.record import RECORD

PHOTOS = 600


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Writer.open(tmp_path_factory.mktemp("readahead"), Backbones(), "") as writer:
        standins.add_photos(writer, "/photos", PHOTOS)
        return writer.store


def report_disk_reads(monkeypatch, totals):
    monkeypatch.setattr(readahead.BulkReader, "_last_disk_reads", 0)
    usage = (SimpleNamespace(ru_majflt=total, ru_inblock=0) for total in totals)
    monkeypatch.setattr(readahead.resource, "getrusage", lambda who: next(usage))


@pytest.fixture
def requested(monkeypatch):
    """The addresses whose pages the system agreed to read ahead, while the disk seems to be read."""
    report_disk_reads(monkeypatch, count(1))
    addresses, madvise = set(), readahead._madvise

    def record(address, *rest):
        if madvise(address, *rest) == 0:
            addresses.add(address)

    monkeypatch.setattr(readahead, "_madvise", record)
    return addresses


def test_a_pass_over_the_records_requests_their_pages(store, requested):
    records = store.records(range(PHOTOS))
    assert records.tobytes() == standins.records_for(b"/photos/%d.jpg" % n for n in range(PHOTOS)).tobytes()
    assert len(requested) * readahead._REQUEST >= 0.9 * PHOTOS * RECORD.itemsize


def test_the_audit_requests_them_too(store, requested):
    assert audit(store) == Audit([], [])
    assert len(requested) * readahead._REQUEST >= 0.9 * PHOTOS * RECORD.itemsize


def test_scattered_records_request_nothing(store, requested):
    store.records(range(0, PHOTOS, 50))
    assert not requested


def test_cached_records_request_nothing(store, requested, monkeypatch):
    report_disk_reads(monkeypatch, repeat(0))
    store.records(range(PHOTOS))
    assert not requested
