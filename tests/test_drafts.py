"""Replacing a file in one step."""

import os
import subprocess
import sys

import pytest

from deixis import drafts
from deixis.drafts import replacing

WRITER = """
import os, pathlib, sys
from deixis.drafts import replacing
if sys.argv[2] == "named":
    vars(os).pop("O_TMPFILE", None)
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"theirs")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["unnamed", "named"])
def naming(request, monkeypatch):
    """Drafts have names on the systems that cannot make a file without one."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    return request.param


def start_writer(path, naming):
    writer = subprocess.Popen(
        [sys.executable, "-c", WRITER, path, naming], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert writer.stdout.readline()
    return writer


def write(path):
    with replacing(path) as file:
        file.write(b"ours")


def test_a_killed_writer_leaves_the_old_file_and_its_draft_does_not_last(tmp_path, naming):
    (tmp_path / "old").write_bytes(b"old")
    with start_writer(tmp_path / "old", naming) as writer:
        writer.kill()
    write(tmp_path / "new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"old", "new": b"ours"}


def test_a_living_writer_keeps_its_draft(tmp_path, naming):
    with start_writer(tmp_path / "a", naming):
        write(tmp_path / "b")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"theirs", "b": b"ours"}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_permissions_are_kept(tmp_path, naming, mode):
    (path := tmp_path / "hits.csv").touch()
    path.chmod(mode)
    write(path)
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (mode, b"ours")


def test_a_group_that_cannot_be_kept_passes_no_rights_on(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (path := tmp_path / "hits.csv").touch()
    path.chmod(0o640)
    monkeypatch.setattr(drafts.os, "fchown", refuse)
    write(path)
    assert path.stat().st_mode & 0o777 == 0o600
