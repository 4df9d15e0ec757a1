import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standins
from scans import found, names
from servers import read_file, s3_client

from deixis.errors import UsageError
from deixis.indexer.outputs import OutputKind, check_output
from deixis.indexer.sources import locations
from deixis.indexer.sources import s3 as s3_storage
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.scan import Scan

JPEG = b"\xff\xd8\xff\xe0 enough to be recognised"
RESULTS = OutputKind("a table", lambda file: file.read() == b"results")


def put(path, data=JPEG):
    with locations.writing(path) as file:
        file.write(data)


def test_a_prefix_is_scanned_by_the_rules_of_a_folder(s3):
    photos = ["2019/a b+c%20?.JPG", "2019/夏/猫.heic", "lone.nef", "misnamed.dat", "pair.cr2", "pair.jpg"]
    for name in [*photos, ".hidden.jpg", "@eaDir/thumb.jpg", "private/me.jpg"]:
        put(f"{s3}/trip/{name}")
    put(f"{s3}/trip/notes.txt", b"words")
    put(f"{s3}/trip-2/neighbour.jpg")
    scan = Scan(f"{s3}/trip/")
    assert (scan.root, names(scan, exclude=["private"])) == (f"{s3}/trip", photos)
    assert (scan.unsupported, scan.unreadable) == ({".txt": 1}, {})
    for path, (size, stamp) in found(Scan(f"{s3}/trip")).items():
        assert (locations.read_photo(path), locations.stat(path)) == (JPEG, (size, stamp))
    assert names(Scan(s3), exclude=["trip"]) == ["trip-2/neighbour.jpg"]
    single = Scan(f"{s3}/trip/pair.jpg")
    assert (single.root, names(single)) == (f"{s3}/trip", ["pair.jpg"])


def test_a_listing_longer_than_a_page_is_whole(s3):
    expected = [f"{number:04}.jpg" for number in range(1030)]
    direct = s3_client(allow_delayed_open=True)  # one request an object
    for name in expected:
        direct.open_output_stream(f"{s3[5:]}/{name}").close()
    assert names(Scan(s3)) == expected


def test_an_index_follows_its_bucket_and_never_holds_a_credential(s3, tmp_path):
    logs, folder, s3 = [], tmp_path / "index", f"{s3}/photos"
    limited = os.environ | {"AWS_ACCESS_KEY_ID": "EDITOR"}

    def run(*fields, status=0, **variables):
        process = standins.start(
            "index", f"{s3}/", "--index", folder, "--format", "json", env=limited | variables
        )
        logs.extend(process.communicate())
        assert process.returncode == status, logs[-1]
        return [json.loads(logs[-2])[field] for field in fields]

    files = standins.put_photos(tmp_path / "photos", 4)
    for name, file in zip(["kept", "edited", "moved"], files, strict=False):
        put(f"{s3}/{name}.png", file.read_bytes())
    assert run("added") == [3]
    assert run("added", "reused", "skipped") == [0, 0, 3]
    time.sleep(1)  # stamps are whole seconds
    assert files[3].stat().st_size == files[1].stat().st_size
    put(f"{s3}/edited.png", files[3].read_bytes())
    s3_client().move(f"{s3[5:]}/moved.png", f"{s3[5:]}/there.png")
    assert run("added", "reused", "skipped", "removed") == [1, 1, 1, 1]
    assert run("kept", "removed", status=1, AWS_SECRET_ACCESS_KEY="a-wrong-secret") == [3, 0]
    assert "the secret key is wrong" in logs[-1]
    records = standins.expected([files[0], files[3], files[2]]).values()
    paths = [f"{s3}/{name}.png" for name in ("kept", "edited", "there")]
    assert standins.contents(folder) == dict(zip(paths, records, strict=True))
    written = "".join(logs).encode() + b"".join(
        path.read_bytes() for path in folder.rglob("*") if path.is_file()
    )
    for secret in (limited["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], "a-wrong-secret"):
        assert secret.encode() not in written


def test_an_object_appears_whole_or_not_at_all(s3):
    path, large = f"{s3}/hits.jsonl.gz", os.urandom(12 * 2**20)  # in several parts, and not to be compressed
    put(path, large)
    with pytest.raises(KeyboardInterrupt), locations.writing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert read_file(path) == large
    put(path, b"")
    assert read_file(path) == b""


def test_what_is_missing_is_named_and_is_no_deletion(s3):
    for source in (f"{s3}/nowhere", "s3://no-such-bucket/photos", "s3://no-such-bucket"):
        scan = Scan(source)
        assert (names(scan), scan.covers(f"{source}/a.jpg")) == ([], False)
        assert "no such bucket" in scan.error
    with pytest.raises(SourceError, match=r"gone\.jpg: no such") as caught:
        locations.read_photo(f"{s3}/gone.jpg")
    assert caught.value.missing
    with (
        pytest.raises(SourceError, match="no such bucket"),
        locations.writing("s3://no-such-bucket/hits.csv"),
    ):
        pytest.fail("the work should not have started")


@pytest.fixture
def use_keys(monkeypatch):
    """Sets or, given None, unsets AWS variables, and makes the client read them again."""

    def use(**variables):
        for name, value in variables.items():
            monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
        s3_storage._connect.cache_clear()

    yield use
    s3_storage._connect.cache_clear()


def test_keys_limited_to_a_prefix_read_and_write_there_and_nowhere_else(s3, use_keys):
    put(f"{s3}/other/b.jpg")
    use_keys(AWS_ACCESS_KEY_ID="EDITOR")
    assert Scan(f"{s3}/photos/").error == "no such bucket, prefix or object"
    put(f"{s3}/photos/2024/a.jpg")
    assert names(Scan(f"{s3}/photos/")) == ["2024/a.jpg"]
    for _ in ("new", "replaced"):
        check_output(f"{s3}/photos/hits.csv", RESULTS)
        put(f"{s3}/photos/hits.csv", b"results")
    check_output(f"{s3}/photos/hits.csv", RESULTS)
    assert read_file(f"{s3}/photos/hits.csv") == b"results"
    assert s3_storage._names_under(f"{s3[5:]}/photos") == {"2024", "hits.csv"}
    with pytest.raises(UsageError, match="is not a table"):
        check_output(f"{s3}/photos/2024/a.jpg", RESULTS)
    for outside in (s3, f"{s3}/other"):
        assert "may not list this prefix" in Scan(outside).error
    with pytest.raises(SourceError, match="may not list this prefix"):
        check_output(f"{s3}/hits.csv", RESULTS)
    with pytest.raises(SourceError, match="may not read this object"):
        read_file(f"{s3}/other/b.jpg")


def test_a_missing_right_is_named(s3, use_keys):
    put(f"{s3}/photos/a.jpg")
    use_keys(AWS_ACCESS_KEY_ID="VIEWER")
    with pytest.raises(SourceError, match="s3:PutObject"):
        check_output(f"{s3}/photos/hits.csv", RESULTS)
    with pytest.raises(SourceError, match="s3:PutObject"), locations.writing(f"{s3}/photos/hits.csv"):
        pytest.fail("the work should not have started")
    use_keys(AWS_ACCESS_KEY_ID="LISTER")  # every HEAD is refused, whether or not the object exists
    check_output(f"{s3}/photos/hits.csv", RESULTS)
    with pytest.raises(SourceError, match="s3:GetObject"):
        check_output(f"{s3}/photos/a.jpg", RESULTS)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": "NOBODY"}, "does not know the key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "the secret key is wrong"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}, "nor AWS_PROFILE is set"),
    ],
)
def test_wrong_keys_are_told_from_missing_rights(s3, use_keys, variables, cause):
    put(f"{s3}/photos/a.jpg")
    use_keys(**variables)
    assert cause in Scan(f"{s3}/photos").error
    for action in (read_file, put):
        with pytest.raises(SourceError, match=cause):
            action(f"{s3}/photos/a.jpg")


@pytest.mark.parametrize(
    "address",
    ["s3://key:hunter2@bucket/a", "s3://key:a/hunter2@bucket", "s3://bucket/a?secret_key=hunter2", "s3://"],
)
def test_credentials_in_an_address_are_refused_unseen(address):
    with pytest.raises(UsageError, match="Credentials go in") as caught:
        Scan(address)
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def endpoint(monkeypatch):
    """Points the client at a port on loopback."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return lambda port: monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{port}")


def test_a_busy_server_is_asked_again(endpoint):
    statuses = [503, 500, 200, 503, 206]

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status := statuses.pop(0))
            self.send_header("Content-Length", str(len(JPEG) if status < 300 else 0))
            self.end_headers()
            if status == 206:
                self.wfile.write(JPEG)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        endpoint(server.server_port)
        assert locations.read_photo("s3://bucket/a.jpg") == JPEG
        server.shutdown()
    assert statuses == []


def test_a_server_that_is_down_is_no_deletion(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint(closed.getsockname()[1])
        scan = Scan("s3://bucket/photos")
    assert "cannot be reached" in scan.error
    assert not scan.covers("s3://bucket/photos/a.jpg")
