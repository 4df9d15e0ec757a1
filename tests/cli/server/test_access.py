"""Who the server answers. The application is called directly, so nothing listens beyond loopback."""

import os
import socket
import sys

import pytest
from fastapi.testclient import TestClient

from deixis.cli.server.access import Access
from deixis.cli.server.accounts import account_of
from deixis.cli.server.app import create_app
from deixis.errors import UsageError
from deixis.query.engine import Engine

TOKEN = "sixteen+letters/or=more"


@pytest.fixture(scope="module")
def client(gallery):
    engine = Engine(gallery.index)
    return lambda access: TestClient(create_app(engine, access), "http://localhost")


@pytest.mark.parametrize(
    ("host", "names", "needed"),
    [
        ("127.0.0.1", (), False),
        ("::1", (), False),
        ("localhost", (), False),
        ("127.0.0.1", ("photos.example",), True),
        ("0.0.0.0", (), True),
        ("", (), True),
        ("::", (), True),
        ("192.0.2.1", (), True),
        ("localhost.example", (), True),
    ],
)
def test_a_token_is_made_wherever_others_can_connect(host, names, needed):
    access = Access.for_address(host, names, token="")
    assert bool(access.token) == ("?token=" in access.link(host, 80)) == needed


def test_loopback_needs_a_token_where_accounts_cannot_be_told_apart(monkeypatch):
    monkeypatch.setattr("deixis.cli.server.access.accounts_are_known", lambda: False)
    assert Access.for_address("127.0.0.1").token


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names the owner of a connection")
def test_by_default_only_the_owners_connections_are_served(gallery):
    engine = Engine(gallery.index)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        with socket.create_connection(server) as connection:
            visitor = connection.getsockname()

            def status(access):
                client = TestClient(
                    create_app(engine, access), f"http://127.0.0.1:{server[1]}", client=visitor
                )
                return client.get("/api/status").status_code

            assert account_of(visitor, server) == os.geteuid()
            assert status(Access.for_address("127.0.0.1")) == 200
            assert status(Access(accounts=frozenset({os.geteuid() + 1}))) == 403
        assert status(Access.for_address("127.0.0.1")) == 403  # a closed socket is nobody's


@pytest.mark.parametrize("options", [{"token": "short"}, {"names": ["https://photos.example"]}])
def test_bad_settings_are_refused(options):
    with pytest.raises(UsageError):
        Access.for_address("127.0.0.1", **options)


@pytest.mark.parametrize(
    ("host", "on_loopback", "elsewhere"),
    [
        ("localhost:8420", 200, 200),
        ("[::1]:8420", 200, 200),
        ("192.0.2.1:8420", 400, 200),
        ("Photos.Example", 400, 200),
        ("other.example", 400, 400),
        ("127.0.0.1.other.example", 400, 400),
        ("localhost@other.example", 400, 400),
        ("", 400, 400),
    ],
)
def test_the_host_header_is_checked(client, host, on_loopback, elsewhere):
    headers = {"host": host, "authorization": f"Bearer {TOKEN}"}
    accesses = Access(), Access.for_address("0.0.0.0", ["photos.example"], TOKEN)
    statuses = [client(access).get("/api/status", headers=headers).status_code for access in accesses]
    assert statuses == [on_loopback, elsewhere]


def test_nothing_is_served_without_the_token(client, gallery):
    access, picture = Access(TOKEN), f"/api/photos/{gallery.ids[gallery.upright]}/picture"
    visitor = client(access)
    for path in ("/", "/?token=wrong", "/app.js", "/openapi.json", "/api/search?q=flag", picture):
        for headers in ({}, {"authorization": b"Bearer \xe9"}, {"cookie": f"{access.cookie}={TOKEN[:-1]}"}):
            assert visitor.get(path, headers=headers).status_code == 401
    signed_in = visitor.get(access.link("localhost", 80) + "&q=flag")
    assert (signed_in.status_code, signed_in.url.query) == (200, b"q=flag")
    assert "HttpOnly" in signed_in.history[0].headers["set-cookie"]
    assert visitor.get(picture).status_code == 200


def test_other_sites_may_link_to_the_page_and_no_more(client):
    visitor, headers = client(Access()), {"sec-fetch-site": "cross-site"}
    assert "default-src 'self'" in visitor.get("/?q=flag", headers=headers).headers["content-security-policy"]
    assert visitor.get("/?q=flag", headers=headers).status_code == 200
    assert visitor.get("/api/search?q=flag", headers=headers).status_code == 403
    assert visitor.post("/api/examples", headers=headers, content=b"").status_code == 403
