"""`deixis index` and the commands around it, as a user runs them, with the real models."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys

import psutil
import pytest
import standins

from deixis.indexer.store.reader import Store


def test_everything_works_offline_once_the_models_are_prepared(deixis, photos, photo_index, tmp_path):
    root, folder = tmp_path / "photos", tmp_path / "index"
    root.mkdir()
    shutil.copy(photos / "chelsea.png", root)
    (root / os.fsdecode(b"bad\xff\n.jpg")).touch()
    (root / "notes.txt").write_text("not a photo")
    with socket.create_server(("127.0.0.1", 0)) as network:
        url = f"http://127.0.0.1:{network.getsockname()[1]}"
        names = ["HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
        env = dict.fromkeys(names, url) | {"DEIXIS_INDEX": str(folder)}
        assert os.path.isdir(deixis("prepare", env=env).stdout.strip())  # noqa: PTH112
        summary = json.loads(deixis("index", root, "--format", "json", env=env).stdout)
        status = json.loads(deixis("status", "--format", "json", env=env).stdout)
        text = deixis("status", env=env).stdout
        assert select.select([network], [], [], 0)[0] == []  # nobody has called
    assert (summary["added"], summary["skipped"], summary["failed"]) == (1, 0, 1)
    assert summary["rate"] > 0
    assert (status["photos"], status["unsupported"]) == (1, {".txt": 1})
    assert status["failed"] == [
        {"path": os.fsdecode(b"%s/bad\xff\n.jpg" % root), "reason": "the file is empty"}
    ]
    assert rf"{root}/bad\xff\n.jpg: the file is empty" in text
    store = Store.open(folder)
    assert store.records([0])["size"].tolist() == [[451, 300]]


def test_a_rescan_loads_no_model_and_no_ray(photos, index_copy):
    script = (
        "import sys; from deixis.workers.indexing.job import index\n"
        "print(index(*sys.argv[1:]).skipped, {'torch', 'transformers', 'ray'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, photos, index_copy], text=True)
    assert output == f"{len(list(photos.iterdir()))} set()\n"


def test_mistakes_get_one_message_and_leave_no_index(deixis, photos, tmp_path):
    folder = tmp_path / "index"
    for arguments, status, message in [
        (["index", tmp_path / "typo"], 1, "typo: no such file or directory"),
        (["index", ""], 2, "empty string"),
        (["index", photos, "--detector", tmp_path], 1, str(tmp_path)),
        (["index", photos, "--address", "nonsense"], 2, "HOST:PORT"),
        (["status"], 1, "there is no index"),
        (["check"], 1, "there is no index"),
        (["remove", photos], 1, "there is no index"),
    ]:
        done = deixis(*arguments, "--index", folder, status=status)
        assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
        assert message in done.stderr
        assert not folder.exists()


def test_an_archive_is_unmounted_moved_backed_up_and_removed(deixis, tmp_path):
    old, new, env = tmp_path / "old", tmp_path / "new", {"DEIXIS_INDEX": str(tmp_path / "index")}
    standins.put_photos(old, 3)
    assert "Would read 3 files" in deixis("index", old, "--dry-run", env=env).stdout
    standins.index(old, tmp_path / "index")
    old.rename(new)
    warning = deixis("index", old, env=env, status=1).stderr
    assert f"{old} is unavailable" in warning and "3 photos out of reach" in warning
    assert "Relocated 3 files" in deixis("relocate", old, new, env=env).stdout
    assert "0 added, 3 unchanged" in deixis("index", new, env=env).stdout
    assert "Copied 3 photos" in deixis("backup", tmp_path / "copy", env=env).stdout
    assert "Removed 3 files" in deixis("remove", new, env=env).stdout
    assert [Store.open(tmp_path / name).count() for name in ("index", "copy")] == [0, 3]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system cannot bind a process")
def test_workers_caps_the_cores_of_every_process_of_a_run(tmp_path):
    before, seen = os.sched_getaffinity(0), set()
    others = set(psutil.Process().children(recursive=True))

    def look(stage, done, total):
        if stage == "Indexing":
            family = set(psutil.Process().children(recursive=True)) - others
            seen.update(core for process in family for core in process.cpu_affinity())

    standins.put_photos(tmp_path / "photos", 2)
    standins.index(tmp_path / "photos", tmp_path / "index", workers=1, progress=look)
    assert (len(seen), os.sched_getaffinity(0)) == (1, before)
