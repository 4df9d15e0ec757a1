"""Reading records in order requests the coming pages, and reading scattered ones does not."""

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


@pytest.fixture
def requested(monkeypatch):
    """The addresses whose pages the system agreed to read ahead."""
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
