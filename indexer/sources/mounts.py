"""Tells which file system a path lies on, and whether another machine can change it unnoticed."""

import os
from collections.abc import Mapping

import psutil

from deixis.indexer.sources.paths import ancestry

# How the types begin whose locks, cached pages and change notifications stop at this machine's kernel.
# FUSE stands for any program, and most of them reach a server.
REMOTE_TYPES = (
    *("acfs", "afpfs", "afs", "beegfs", "ceph", "cifs", "coda", "davfs", "gfs2", "glusterfs", "gpfs"),
    *("lustre", "ncpfs", "nfs", "ocfs2", "panfs", "pvfs2", "smb", "webdav", "wekafs"),
    *("9p", "drvfs", "fakeowner", "grpcfuse", "prl_fs", "vboxsf", "virtiofs", "vmhgfs"),  # a VM's host
    *("fuse.", "fusefs", "macfuse", "osxfuse"),
)
# FUSE programs that only add a layer to a folder of this machine.
_LOCAL_FUSE = {f"fuse.{name}" for name in ("cryfs", "encfs", "fuse-overlayfs", "gocryptfs", "securefs")}


def mounts() -> dict[str, str]:
    """Return the type of each mounted file system, by its mount point."""
    return {mount.mountpoint.rstrip("/"): mount.fstype for mount in psutil.disk_partitions(all=True)}


def mount_point(path: str, mounted: Mapping[str, str]) -> str | None:
    """Return the innermost of the mount points that a path lies under."""
    return max(mounted.keys() & ancestry(path), key=len, default=None)


def remote_type(path: str | os.PathLike[str]) -> str | None:
    """Return the type of a path's file system if other machines may share it, and None for a local one."""
    mounted = mounts()
    point = mount_point(os.path.realpath(path).rstrip("/"), mounted)
    kind = "" if point is None else mounted[point]
    # A FUSE program that gives no name is listed as plain "fuse". "fuseblk" is a disk, as with NTFS.
    return kind if kind == "fuse" or (kind.startswith(REMOTE_TYPES) and kind not in _LOCAL_FUSE) else None
