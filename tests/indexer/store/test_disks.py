import errno
import fcntl
from types import SimpleNamespace

import psutil
import pytest
from standins import add_photos, contents

from deixis.indexer.sources.mounts import remote_type
from deixis.indexer.store.disks import SharedDiskError
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.backup import backup
from deixis.models.backbone.checkpoints import Backbones
from deixis.workers.check import check

SHARED = "nfs nfs4 cifs smb3 smbfs 9p virtiofs ceph lustre gpfs gfs2 fuse fuse.sshfs fuse.rclone fuse.new"
LOCAL = "ext4 xfs btrfs zfs apfs overlay tmpfs exfat fuseblk fuse.gocryptfs fuse.fuse-overlayfs"


@pytest.fixture
def mount(monkeypatch):
    """Adds a line to the table of mounts that Deixis sees."""
    table = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    return lambda path, kind: table.append(SimpleNamespace(mountpoint=str(path), fstype=kind))


@pytest.fixture
def folder(tmp_path):
    with Writer.open(tmp_path / "nas" / "index", Backbones.choose()) as writer:
        add_photos(writer, "/p", 3)
    return tmp_path / "nas" / "index"


def test_file_systems_are_told_apart_by_the_innermost_and_latest_mount(mount, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nas")
    mount(tmp_path / "nas" / "disk", "xfs")
    for kind in f"{SHARED} {LOCAL}".split():
        mount(tmp_path / "nas", kind)
        assert remote_type(tmp_path / "link" / "index") == (kind if kind in SHARED.split() else None)
        assert remote_type(tmp_path / "nas" / "disk" / "index") is remote_type(tmp_path / "nas2") is None


def test_no_index_is_made_or_changed_on_a_shared_disk(folder, mount, monkeypatch):
    mount(folder.parent, "virtiofs")
    new = folder.with_name("new")
    with pytest.raises(SharedDiskError, match=r"virtiofs.*Put --index"), Writer.open(new, Backbones.choose()):
        pass
    assert not new.exists()
    with pytest.raises(SharedDiskError, match="deixis backup"), Writer.open(folder):
        pass
    monkeypatch.setenv("DEIXIS_SINGLE_MACHINE", "1")
    with Writer.open(folder) as writer:
        add_photos(writer, "/later", 1)
    assert Store.open(folder).count() == 4


def test_an_index_on_a_shared_disk_is_checked_and_backed_up_there_and_elsewhere(folder, mount, tmp_path):
    mount(folder.parent, "nfs4")
    assert check(folder).photos == 3
    for copy in (tmp_path / "local", folder.with_name("copy")):
        assert contents(backup(folder, copy).folder).keys() == contents(folder).keys()


def test_a_shared_disk_is_read_without_locks(folder, mount, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    mount(folder.parent, "lustre")
    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert len(contents(folder)) == 3
