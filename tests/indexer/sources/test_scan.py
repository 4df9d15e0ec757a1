import errno
import os
import pickle
import threading

import pytest
from scans import found, names

from deixis.errors import UsageError
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.scan import Scan

JPEG = b"\xff\xd8\xff\xe0 enough to be recognised"


def make(root, *names, data=JPEG):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def test_photos_are_found_whatever_their_extension_and_the_rest_is_counted(tmp_path):
    photos = ["a.JPG", "b.Heic", "deep/er/c.tiff", "jpg", "misnamed.txt", "shot.jpg_large", "x.jpg/y.png"]
    make(tmp_path, *photos)
    make(
        tmp_path, "film.WMV", "clip.wmv", "a.JPG.xmp", "README", "BMW.txt", data=b"BMW service history, 1998"
    )
    make(tmp_path, "empty.jpg", data=b"")
    os.mkfifo(tmp_path / "pipe.jpg")
    scan = Scan(str(tmp_path))
    assert names(scan) == sorted([*photos, "empty.jpg"])
    assert scan.unsupported == {".wmv": 2, ".txt": 1, "no extension": 1}


def test_clutter_and_the_index_are_skipped(tmp_path):
    root = tmp_path / ".a hidden root"
    make(root, "a.jpg", "._a.jpg", ".hidden.jpg", ".Trash-1000/b.jpg", "@eaDir/a.jpg/THUMB.jpg", "Thumbs.db")
    make(root, "$RECYCLE.BIN/c.jpg", "#recycle/d.jpg", "index/thumbnails/e.jpg")
    scan = Scan(str(root), skip=[root / "index", root / "not there"])
    assert (names(scan), scan.unsupported) == (["a.jpg"], {})


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("*.gif", ["2019/a.GIF"]),
        ("private", ["2019/private/b.jpg", "private/c.jpg"]),
        ("**/private/**", ["2019/private/b.jpg", "private/c.jpg"]),
        ("/private", ["private/c.jpg"]),
        ("2019/private/", ["2019/private/b.jpg"]),
        ("./photos/private", ["private/c.jpg"]),
        ("{root}/2019/", ["2019/a.GIF", "2019/private/b.jpg"]),
        ("[old]", ["[old]/d.jpg"]),
        ("#1", ["#1/e.jpg"]),
        ("Caf\u00e9", ["cafe\u0301/f.jpg"]),
        ("{root}/*/private", ["2019/private/b.jpg"]),
        ("{root.parent}/*/private", ["private/c.jpg"]),
        ("{root}/[old]", ["[old]/d.jpg"]),
        ("photos/private", ["private/c.jpg"]),
        ("/{root.parts[1]}", []),
        ("{root.parent.name}", []),
    ],
)
def test_exclude(tmp_path, monkeypatch, pattern, gone):
    files = [
        "2019/a.GIF",
        "2019/private/b.jpg",
        "private/c.jpg",
        "[old]/d.jpg",
        "#1/e.jpg",
        "cafe\u0301/f.jpg",
    ]
    make(tmp_path / "photos", *files)
    monkeypatch.chdir(tmp_path)
    kept = names(Scan("photos"), exclude=[pattern.format(root=tmp_path / "photos")])
    assert sorted(set(files) - set(kept)) == gone


def test_links_are_followed_once_and_loops_stop_nothing(tmp_path):
    root = tmp_path / "photos"
    make(tmp_path, "photos/real/a.jpg", "elsewhere/b.jpg", "neighbour.jpg")
    links = {
        "alias": "real",
        "real/up": "..",
        "above": "..",
        "out": "../elsewhere",
        "c.jpg": "../neighbour.jpg",
    }
    for name, target in (links | {"self": "self", "disk": "/not/mounted"}).items():
        (root / name).symlink_to(target)
    scan = Scan(str(root))
    assert names(scan) == ["c.jpg", "out/b.jpg", "real/a.jpg"]
    assert sorted(scan.unreadable) == [f"{root}/disk", f"{root}/self"]
    assert not scan.covers(f"{root}/disk/2019/d.jpg")
    assert scan.covers(f"{root}/diskette/d.jpg")


def test_an_unreadable_folder_is_reported_and_is_no_deletion(tmp_path, monkeypatch):
    make(tmp_path, "locked/a.jpg", "open/b.jpg")
    real = os.scandir

    def deny(descriptor):  # permissions would not stop root, which tests often run as
        if os.path.samestat(os.fstat(descriptor), (tmp_path / "locked").stat()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny)
        scan = Scan(str(tmp_path))
        assert names(scan) == ["open/b.jpg"]
    assert scan.unreadable == {f"{tmp_path}/locked": "permission denied"}
    assert not scan.covers(f"{tmp_path}/locked/a.jpg")
    assert scan.covers(f"{tmp_path}/open/gone.jpg")


def test_a_missing_source_is_no_deletion(tmp_path):
    scan = Scan(str(tmp_path / "unmounted"))
    assert (names(scan), scan.error) == ([], "no such file or directory")
    assert not scan.covers(f"{scan.root}/a.jpg")
    with pytest.raises(UsageError, match="empty"):
        Scan("")  # an unset shell variable must not mean the current folder


def test_a_single_file_says_nothing_about_its_neighbours(tmp_path):
    make(tmp_path, ".a.jpg", "b.jpg")
    scan = Scan(str(tmp_path / ".a.jpg"))
    assert (scan.root, names(scan)) == (str(tmp_path), [".a.jpg"])


def test_odd_names_and_very_long_paths_can_be_read_back(tmp_path, monkeypatch):
    odd = [" a b .jpg", "new\nline.jpg", "猫/حصان.jpg", os.fsdecode(b"caf\xe9/\xff.jpg"), "-rf *?.jpg"]
    make(tmp_path, *odd)
    monkeypatch.chdir(tmp_path)
    for _ in range(25):
        os.mkdir("d" * 250)  # noqa: PTH102
        os.chdir("d" * 250)
    with open("deep.jpg", "wb") as file:  # noqa: PTH123
        file.write(JPEG)
    os.chdir(tmp_path)
    assert names(Scan(".")) == sorted([*odd, ("d" * 250 + "/") * 25 + "deep.jpg"])
    for path, (size, stamp) in found(Scan(".")).items():
        assert (locations.read_photo(path), locations.stat(path)) == (JPEG, (size, stamp))


def test_an_edit_that_keeps_size_and_modification_time_is_seen(tmp_path):
    make(tmp_path, "a.jpg", data=b"old")
    before, times = found(Scan(str(tmp_path))), (tmp_path / "a.jpg").stat()
    assert found(Scan(str(tmp_path))) == before
    while (tmp_path / "a.jpg").stat().st_ctime_ns == times.st_ctime_ns:  # the kernel's clock is coarse
        make(tmp_path, "a.jpg", data=b"new")
        os.utime(tmp_path / "a.jpg", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert found(Scan(str(tmp_path))) != before


def test_reading_names_the_file_and_the_cause(tmp_path):
    with pytest.raises(SourceError, match=r"gone\.jpg: no such file") as caught:
        locations.read_photo(str(tmp_path / "gone.jpg"))
    assert pickle.loads(pickle.dumps(caught.value)).missing
    with (tmp_path / "film.jpg").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(SourceError, match=r"3\.0 GB is over the limit of 2 GB"):
        locations.read_photo(str(tmp_path / "film.jpg"))


def test_a_file_is_written_whole_or_not_at_all(tmp_path):
    make(tmp_path, "real.csv", data=b"old")
    (tmp_path / "real.csv").chmod(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    with pytest.raises(KeyboardInterrupt), locations.writing(str(tmp_path / "link.csv")) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (tmp_path / "real.csv").read_bytes() == b"old"
    with locations.writing(str(tmp_path / "link.csv")) as file:
        file.write(b"new")
    assert (tmp_path / "real.csv").read_bytes() == b"new"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.csv", "real.csv"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    with locations.writing(str(pipe)) as file:
        file.write(b"hits")
    reader.join(10)
    assert (received, pipe.is_fifo()) == ([b"hits"], True)
