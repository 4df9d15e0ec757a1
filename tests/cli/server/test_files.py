"""Pictures, originals and downloads, of files that stay, move or change."""

import csv
import os
import tempfile
import zipfile
from functools import partial
from io import BytesIO, StringIO

import numpy as np
import pytest
from gallery import astronaut
from photofiles import STORED_AS, save
from PIL import Image
from PIL.ExifTags import Base
from standins import put_photo

from deixis.cli.output import originals
from deixis.cli.output.pictures import OfflineError
from deixis.cli.server.zip_stream import Member, safe_name, zip_parts


def download(api, *ids):
    prepared = api.post("downloads", json={"photos": ids}).raise_for_status().json()
    return prepared, *(prepared[kind].removeprefix("api/") for kind in ("zip", "csv"))


@pytest.mark.parametrize("spoil", [os.remove, partial(put_photo, seed=2)])
def test_no_cache_shows_a_photo_whose_file_has_gone_or_changed(archive, spoil):
    id, path, api = archive.add("a.png", 1), archive.folder / "photos/a.png", archive.api()
    first = api.get(f"photos/{id}/picture")
    cached = {"if-none-match": first.headers["etag"]}
    assert first.headers["cache-control"] == "private, no-cache"
    assert api.get(f"photos/{id}/picture", headers=cached).status_code == 304
    assert api.get(f"photos/{id}/check").json() == {
        "path": str(path),
        "bytes": path.stat().st_size,
        "sha256": id,
    }
    spoil(path)
    for route, headers in (("picture", {}), ("picture", cached), ("check", {}), ("file", {})):
        response = api.get(f"photos/{id}/{route}", headers=headers)
        assert (response.status_code, response.json()["code"]) == (409, "offline")
    put_photo(path, 1)  # the same content, with another stamp
    assert api.get(f"photos/{id}/picture").content == first.content


def test_a_copy_in_another_index_stands_in(archive):
    id = archive.add("a.png", 1, "a")
    archive.add("b.png", 1, "b")
    put_photo(archive.folder / "photos/a.png", 2)
    assert (
        archive.api("a", "b").get(f"photos/{id}/file").content
        == (archive.folder / "photos/b.png").read_bytes()
    )


def test_a_file_that_changes_while_it_is_sent_never_arrives_whole(archive, monkeypatch):
    monkeypatch.setattr(originals, "PART_BYTES", 100)
    id, path = archive.add("a.png", 1), archive.folder / "photos/a.png"
    original = originals.Original(str(path), path.stat().st_size, id)
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    sent = []
    with pytest.raises(OfflineError, match="changed since"):
        sent.extend(
            zip_parts([lambda: Member(str(path), original.bytes, None, originals.read_parts(original))])
        )
    assert sent and not zipfile.is_zipfile(BytesIO(b"".join(sent)))


@pytest.mark.parametrize("format", ["HEIF", "WEBP"])
def test_an_upload_has_an_upright_preview_and_touches_no_disk(archive, format, tmp_path_factory, monkeypatch):
    archive.add("a.png", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary := tmp_path_factory.mktemp("temporary")))
    (exif := Image.Exif())[Base.Orientation] = 6
    upright, api = astronaut()[::4, ::4], archive.api()
    example = api.post("examples", content=save(STORED_AS[6](upright), format, exif=exif.tobytes())).json()
    assert api.get(f"examples/{example['id']}").json() == example
    preview = api.get(f"examples/{example['id']}/picture")
    assert np.abs(np.asarray(Image.open(BytesIO(preview.content)), int) - upright).mean() < 12
    assert preview.headers["cache-control"] == "no-store" and not any(temporary.iterdir())
    assert archive.api().get(f"examples/{example['id']}").json()["code"] == "upload_expired"  # a restart


def test_a_zip_has_every_file_under_its_own_name_or_says_which_it_lacks(archive):
    names = ["a/x.png", "b/X.png", "x (2).png", "missing.txt", "gone.png", "later.png"]
    ids = [archive.add(name, seed, taken="2020-02-03T04:05:06") for seed, name in enumerate(names)]
    api, folder = archive.api(), archive.folder / "photos"
    (folder / "gone.png").unlink()
    prepared, address, _ = download(api, *ids, ids[0], "0" * 64)
    assert prepared["photos"] == 5
    assert [each["path"] for each in prepared["missing"]] == [str(folder / "gone.png"), None]
    put_photo(folder / "later.png", 99)
    with zipfile.ZipFile(BytesIO(api.get(address).content)) as found:
        *members, note = found.namelist()
        assert [*members, note] == ["x.png", "X (2).png", "x (2) (2).png", "missing (2).txt", "MISSING.txt"]
        assert [found.read(name) for name in members] == [(folder / name).read_bytes() for name in names[:4]]
        assert all(text in found.read(note).decode() for text in ("gone.png", "later.png: changed", "0" * 64))
        assert found.getinfo("x.png").date_time == (2020, 2, 3, 4, 5, 6)
    assert api.get("downloads/other/photos.zip").json()["code"] == "download_expired"
    assert "limit is 10,000" in api.post("downloads", json={"photos": ids[:1] * 10_001}).json()["detail"]


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("..\\..\\a.jpg", "_.._a.jpg"),
        ("C:a?.jpg", "C_a_.jpg"),
        ("nul.jpg", "_nul.jpg"),
        ("a\u202egpj.exe\n", "a_gpj.exe_"),
        ("caf\udce9.jpg", "caf_.jpg"),
        ("cafe\u0301 日本.jpg", "café 日本.jpg"),
        ("é" * 300 + ".jpg", "é" * 100 + ".jpg"),
    ],
)
def test_names_in_a_zip_are_safe_everywhere(name, safe):
    assert safe_name(f"/photos/{name}") == safe


def test_a_large_file_is_streamed_as_zip64(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 2**12)
    parts = list(zip_parts([lambda: Member("film.mp4", 100_000, None, iter([b"x" * 1000] * 100))] * 2))
    assert max(map(len, parts)) < 1_200 and b"PK\x06\x06" in parts[-1]
    assert zipfile.ZipFile(BytesIO(b"".join(parts))).read("film (2).mp4") == b"x" * 100_000


def test_names_in_the_list_stay_text(archive):
    ids = [archive.add('é, "b"\n.png', 1, title="=1+1", people=("@Tom",)), archive.add("a.png", 2)]
    api = archive.api()
    text = api.get(download(api, *ids)[2]).content.decode("utf-8-sig")
    rows = list(csv.DictReader(StringIO(text, newline="")))
    assert [row["id"] for row in rows] == ids and rows[0]["path"].endswith('/é, "b"\n.png')
    assert (rows[0]["title"], rows[0]["people"]) == ("'=1+1", '["@Tom"]')
