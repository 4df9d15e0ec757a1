"""Photos that are out of reach stay in the index, and photos that were deleted leave it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deixis.indexer.upkeep import source_folders
from deixis.workers.indexing.job import forecast

ON_USB = ["usb/b.png", "usb/2019/c.png", "usb/2019/d.png"]
ALL = sorted(["a.png", *ON_USB])

either_index = pytest.mark.parametrize("first_release", [False, True], ids=["new index", "first release's"])


def indexed(place, first_release=False):
    place.put(*ALL)
    place.index()
    if first_release:
        place.forget_folders()


def unmount(path):
    """Leave another, empty folder at the path, and return a function that brings the first back."""
    away = Path(path).rename(Path(path).with_name(".away"))
    Path(path).mkdir()
    return lambda: (shutil.rmtree(path), away.rename(path))


@either_index
@pytest.mark.parametrize("stray", [[], ["stray.png"]], ids=["empty", "with a stray photo"])
@pytest.mark.parametrize("mount_point", ["", "usb/"], ids=["the source", "in the source"])
def test_an_unmounted_disk_is_no_deletion(disk, first_release, stray, mount_point):
    indexed(disk, first_release)
    mount = unmount(disk / mount_point)
    strays = [mount_point + name for name in stray]
    disk.put(*strays)
    assert forecast(disk.root, disk.folder, prune=True).pruned == 0
    for _ in range(2):  # in the second run the stray photo is an unchanged, indexed one
        summary = disk.index(prune=True)
        assert (summary.removed, summary.pruned, disk.searchable()) == (0, 0, sorted(ALL + strays))
        [place] = summary.unavailable
        assert (place.path, place.whole_source) == ((disk / mount_point).rstrip("/"), not mount_point)
    mount()
    disk.delete("usb/b.png")
    summary = disk.index()
    assert (summary.skipped, summary.unavailable) == (3, [])
    assert disk.searchable() == ["a.png", "usb/2019/c.png", "usb/2019/d.png"]


def test_only_remove_gives_up_a_source_that_is_away(place, deixis):
    indexed(place)
    place.delete("")
    done = deixis("index", place.root, "--prune", "--index", place.folder, status=1)
    assert "`deixis remove` gives them up" in done.stderr
    place.put("stray.png")
    place.forget_folders()
    assert place.index(prune=True).kept == 4
    assert source_folders.remove(place.folder, place.root, prune=True) == (5, 5)


def test_pruning_spares_what_lies_behind_a_dangling_link(disk, tmp_path):
    disk.put("a.png", "../elsewhere/b.png")
    Path(disk / "link").symlink_to("../elsewhere")
    disk.index()
    shutil.rmtree(tmp_path / "elsewhere")
    assert (disk.index(prune=True).pruned, disk.searchable()) == (0, ["a.png", "link/b.png"])


@either_index
def test_deleted_files_and_folders_leave_the_results(place, first_release):
    indexed(place, first_release)
    place.delete("usb/2019")
    place.delete("a.png")
    assert (place.index().unavailable, place.searchable()) == ([], ["usb/b.png"])


def test_a_folder_that_is_emptied_or_refilled_is_a_deletion(place):
    indexed(place)
    place.put("usb/2019/new.png")
    for name in ON_USB:
        place.delete(name)
    assert (place.index().unavailable, place.searchable()) == ([], ["a.png", "usb/2019/new.png"])
    place.delete("usb/2019/new.png")
    assert (place.index().unavailable, place.searchable()) == ([], ["a.png"])


@either_index
def test_renaming_every_photo_is_not_taken_for_another_disk(disk, first_release):
    indexed(disk, first_release)
    for number, name in enumerate(ALL):
        Path(disk / name).rename(disk / f"{number}.png")
    shutil.rmtree(disk / "usb")
    assert (disk.index().unavailable, disk.searchable()) == ([], ["0.png", "1.png", "2.png", "3.png"])


REAL_MOUNTS = """
import subprocess, sys
from pathlib import Path
from places import Place

def shell(command):
    subprocess.run(command, shell=True, check=True, cwd=sys.argv[1])

def after(command):
    shell(command)
    print(disk.index(prune=True).kept, *disk.searchable())

disk = Place(Path(sys.argv[1], "p"), Path(sys.argv[1]))
shell("mkdir -p one two p/usb && mount -t tmpfs none one && mount -t tmpfs none two")
disk.put("a.png", "../one/b.png", "../one/c.png", "../two/d.png")
after("mount --bind one p/usb")
after("umount p/usb && rmdir p/usb")
after("mkdir p/usb && mount --bind two p/usb")
after("umount p/usb && mount --bind one p/usb && rm one/c.png")
"""


def test_real_disks_that_vanish_with_their_mount_point_or_take_turns(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    trial = [*private, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this system gives a process no mounts of its own")
    output = subprocess.check_output([*private, sys.executable, "-c", REAL_MOUNTS, tmp_path], text=True)
    assert output.splitlines() == [
        "0 a.png usb/b.png usb/c.png",
        "2 a.png usb/b.png usb/c.png",
        "2 a.png usb/b.png usb/c.png usb/d.png",
        "1 a.png usb/b.png usb/d.png",
    ]
