"""`check` and `backup`."""

import os
import shutil

import pytest
from standins import add_records, contents, expected, index, put_photos, records_for

from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.store.edit import FileResult, MomentResult, SpanResult
from deixis.indexer.store.layout import METADATA_TABLES, TABLES, digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.videos import Span
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import audit
from deixis.indexer.upkeep.backup import backup
from deixis.query.engine import Engine
from deixis.workers.check import Findings, check


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    place = tmp_path_factory.mktemp("upkeep")
    files = put_photos(place / "photos", 12)
    (place / "photos" / "empty.jpg").touch()
    index(place / "photos", place / "index")
    return files, place / "index"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[1], tmp_path / "index")


def test_a_sound_index_is_left_as_it_is(folder):
    before = (folder / "store.lmdb").read_bytes()
    assert check(folder) == Findings(12, [], False, [], False)
    assert (folder / "store.lmdb").read_bytes() == before


@pytest.mark.parametrize("padded", [False, True], ids=["short", "padded with zeros"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_half_copied_store_is_found(folder, share, padded):
    data = (folder / "store.lmdb").read_bytes()
    (folder / "store.lmdb").write_bytes(data[: int(len(data) * share)].ljust(len(data) * padded, b"\0"))
    with pytest.raises(DeixisError, match=r"is damaged.*restore a backup"):
        check(folder)
    if not padded:
        with pytest.raises(DeixisError, match="is damaged"):
            Store.open(folder)


# What the next run can fill in again is no damage to the index, and has tests of its own.
REPLACEABLE = {"cells", "pixel_hashes", *METADATA_TABLES}


@pytest.mark.parametrize("table", sorted(set(TABLES) - {"meta", "roots", *REPLACEABLE}))
def test_an_entry_lost_from_any_table_is_found(folder, table):
    moments = [MomentResult(0, records_for([b"frame"]).tobytes(), digest(b"frame"))]
    with Writer.open(folder) as writer:
        writer.commit(SpanResult(digest(name), 1, Span(0, 1), moments) for name in (b"whole", b"unfinished"))
        writer.commit([FileResult("/whole.mp4", digest(b"whole"), is_video=True)])
        assert not audit(writer.store).problems
        writer.store.database.write(lambda tables: tables.delete(table, next(tables.items(table))[0]))
    with pytest.raises(DeixisError, match="is damaged"):
        check(folder)


def test_one_flipped_bit_is_traced_to_its_photo_and_mended(original, folder, deixis):
    files = original[0]
    data = bytearray((folder / "store.lmdb").read_bytes())
    data[data.index(expected(files)[str(files[5])][:4000]) + 1000] ^= 1
    (folder / "store.lmdb").write_bytes(data)
    done = deixis("check", "--index", folder, status=1)
    assert done.stdout == f"Damaged features: {files[5]}\n"
    assert "check --repair" in done.stderr
    assert "sound: 11 photos" in deixis("check", "--index", folder, "--repair").stdout
    assert index(files[0].parent, folder).added == 1
    assert contents(folder) == expected(files)


def test_a_backup_is_a_whole_index_and_overwrites_nothing(folder, tmp_path):
    (folder / "heads").mkdir()
    (folder / "heads" / "notes.txt").write_text("trained in May")
    copy = backup(folder, tmp_path / "copy")
    assert contents(copy.folder) == contents(folder)
    assert copy.failures() == Store.open(folder).failures()
    assert (copy.folder / "heads" / "notes.txt").read_text() == "trained in May"
    assert check(copy.folder) == Findings(12, [], False, [], False)
    with pytest.raises(DeixisError, match="holds other things"):
        backup(folder, copy.folder)


@pytest.mark.parametrize("harm", ["altered", "deleted"])
def test_faiss_files_are_built_again_from_the_store(folder, tmp_path, harm):
    names = [f"/more/{number}.jpg" for number in range(segments.SMALLEST)]
    with Writer.open(folder) as writer:
        add_records(writer, names, records_for(map(str.encode, names)))
        segments.publish(writer.store)
    # The copy's name is not UTF-8, so LMDB cannot take it as text.
    folder = backup(folder, tmp_path / os.fsdecode(b"caf\xe9")).folder
    if harm == "deleted":
        shutil.rmtree(folder / "faiss")
    else:
        file = next(folder.glob("faiss/*.regions"))
        file.write_bytes(file.read_bytes()[::-1])
    assert [check(folder).rebuilt for _ in range(2)] == [True, False]
    assert len(Engine(folder).search("a cat", 5, min_score=0)) == 5
