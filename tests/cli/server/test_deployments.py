"""The server as it is deployed: over S3, and behind a reverse proxy with an archive that needs FAISS."""

import zipfile
from contextlib import closing
from datetime import date
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from urllib.parse import urlsplit

import httpx
import pytest
import standins
from gallery import serving
from servers import s3_client

from benchmarks.synthetic import Collages
from deixis.indexer.ann import segments
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.query.engine import Engine
from deixis.query.retrieval.snapshot import IndexSnapshot
from deixis.query.teaching.lexicon import Lexicon

NAME, PHOTOS = "photos.example", 4_000


def test_photos_in_s3_are_browsed_shown_and_downloaded(archive, s3, tmp_path):
    client, bucket = s3_client(), s3.removeprefix("s3://")
    files = {
        name: standins.put_photo(tmp_path / "a.png", seed).read_bytes() for seed, name in enumerate("abc")
    }

    def put(name, data):
        with client.open_output_stream(f"{bucket}/trip/{name}/photo.png") as file:
            file.write(data)

    for name, data in files.items():
        put(name, data)
    standins.index(f"{s3}/trip", archive.folder / "remote")
    local = archive.add("local.png", 9)
    api = archive.api("index", "remote")
    sources = {each["path"]: each["photos"] for each in api.get("folders").json()["folders"]}
    assert sources == {str(archive.folder / "photos"): 1, f"{s3}/trip": 3}
    folders = [each["path"] for each in api.get("folders", params={"parent": f"{s3}/trip"}).json()["folders"]]
    a, b, c = (api.get("search", params={"folder": folder}).json()["hits"][0]["id"] for folder in folders)
    assert [api.get(f"photos/{id}/picture").status_code for id in (a, b, c)] == [200] * 3
    client.delete_file(f"{bucket}/trip/b/photo.png")
    put("c", files["c"] + b"more")
    assert [api.get(f"photos/{id}/picture").status_code for id in (a, b, c)] == [200, 409, 409]
    assert api.get(f"photos/{a}/file").content == files["a"]
    prepared = api.post("downloads", json={"photos": [a, b, c, local]}).json()
    assert [each["id"] for each in prepared["missing"]] == [b, c]
    with zipfile.ZipFile(BytesIO(api.get(prepared["zip"].removeprefix("api/")).content)) as found:
        assert found.namelist() == ["photo.png", "local.png", "MISSING.txt"]
        assert found.read("photo.png") == files["a"]


class Proxy(BaseHTTPRequestHandler):
    """Serves another server under /deixis/, and replaces the Host header, as Apache's proxy does."""

    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers["x-forwarded-host"] = headers.pop("host")
        if self.server.keeps_host:
            headers["host"] = headers.pop("x-forwarded-host")
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path.removeprefix("/deixis"), body, headers)
            response = upstream.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.read())

    do_GET = do_POST = forward


@pytest.fixture(scope="module")
def large(gallery, tmp_path_factory):
    """An index of collages of the gallery's photos, whose files do not exist."""
    source, folder = Store.open(gallery.index), tmp_path_factory.mktemp("large")
    records = Collages(source.records(source.numbers())).make(PHOTOS, 0)
    with Writer.open(folder, source.backbones, source.heads_version) as writer:
        paths = [f"/albums/{n % 4}/{n}.jpg" for n in range(PHOTOS)]
        standins.add_records(
            writer, paths, records, captured=[date(2000 + n % 9, 1, 1) for n in range(PHOTOS)]
        )
        segments.publish(writer.store)
    return folder


@pytest.fixture(scope="module")
def proxy(gallery, large):
    with (
        serving(large, "--index", gallery.index, "--allow-host", NAME, "--writable") as link,
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server,
    ):
        server.upstream, server.sign_in, server.keeps_host = urlsplit(link).netloc, urlsplit(link).query, True
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def visitor(proxy):
    """It connects to loopback, and only its Host header has the public name."""
    address = f"http://127.0.0.1:{proxy.server_port}/deixis/"
    with httpx.Client(base_url=address, headers={"host": NAME}, timeout=120, trust_env=False) as client:
        yield client


def test_a_browser_is_told_in_words_that_it_needs_the_link(proxy, visitor):
    page = visitor.get("", headers={"accept": "text/html"})
    assert (page.status_code, page.headers["content-type"]) == (401, "text/html; charset=utf-8")
    assert "<code>deixis serve</code>" in page.text
    assert visitor.get("api/status").json()["code"] == "no_token"
    assert visitor.get(f"?{proxy.sign_in}", headers={"host": "other.example"}).status_code == 400
    signed_in = visitor.get(f"?{proxy.sign_in}&q=cat", follow_redirects=True)
    assert (signed_in.status_code, signed_in.url.raw_path) == (200, b"/deixis/?q=cat")


@pytest.mark.parametrize(("name", "keeps_host"), [("zorp", True), ("blick", False)])
def test_a_word_is_saved_through_the_proxy_while_an_indexer_holds_the_index(
    proxy, visitor, gallery, large, monkeypatch, name, keeps_host
):
    monkeypatch.setattr(proxy, "keeps_host", keeps_host)
    word, own = {"name": name, "like": {"photo": gallery.ids[gallery.cat]}}, {"origin": f"http://{NAME}"}
    assert visitor.post("api/words", json=word, headers=own).status_code == 401
    visitor.get(f"?{proxy.sign_in}")
    assert visitor.post("api/words", json=word, headers={"origin": f"http://{NAME}:81"}).status_code == 403
    with Writer.open(large):
        visitor.post("api/words", json=word, headers=own).raise_for_status()
    assert visitor.get("api/parse", params={"q": f"a {name}"}).json()["taught"] == [name]
    assert name not in Lexicon([gallery.index]).words()


def test_a_large_archive_is_searched_approximately_and_listed_to_its_end(
    proxy, visitor, gallery, large, monkeypatch
):
    visitor.get(f"?{proxy.sign_in}")
    used, searches = [], IndexSnapshot.searches.func
    monkeypatch.setattr(IndexSnapshot.searches, "func", lambda self: used.append(self) or searches(self))
    expected = Engine([large, gallery.index]).search("a cat", 10)
    hits = visitor.get("api/search?q=a cat").json()["hits"]
    assert used and len(hits) == 10 and [hit["id"] for hit in hits] == [hit.id for hit in expected]

    hits = visitor.get("api/search?q=a cat&k=20").json()["hits"]
    marks = [{"photo": hit["id"], "box": hit["matches"][0]["box"]} for hit in hits]
    request = {"query": "a cat", "like": marks[2:], "unlike": marks[:2], "k": 50}
    marked = [hit["id"] for hit in visitor.post("api/search", json=request).raise_for_status().json()["hits"]]
    assert marked[0] in {mark["photo"] for mark in marks[2:]} and marks[0]["photo"] not in marked[:-2]

    listed, request, page = [], {"k": 400, "folder": "/albums/1"}, {"next": None}
    while not listed or page["next"]:
        page = visitor.post("api/search", json=request | {"after": page["next"]}).json()
        listed += [(hit["captured"], hit["id"]) for hit in page["hits"]]
    assert len(set(listed)) == len(listed) == page["total"] == PHOTOS // 4
    assert listed == sorted(listed, key=lambda hit: hit[0], reverse=True)
