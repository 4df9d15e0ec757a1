"""Finds which account of this machine is at the other end of a connection. This works only on Linux."""

import os
import socket
import struct
import sys
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

# From sock_diag(7): a request for one TCP socket by its two ends, and the parts of the reply that are used.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY_STATE, _NO_COOKIE, _LISTENING = 0xFFFFFFFF, b"\xff" * 8, 10
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16s4x8s")
_REPLY = struct.Struct("=4xH10x xB2x 48x 12xII")


def account_of(client: Sequence[Any] | None, server: Sequence[Any] | None) -> int | None:
    """Return the user id that owns the client's socket, or None. Each end is a host and a port."""
    if sys.platform != "linux" or not client or not server:
        return None
    try:
        source, destination = ip_address(client[0]), ip_address(server[0])
        header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
        wanted = socket.AF_INET if source.version == 4 else socket.AF_INET6, socket.IPPROTO_TCP, _ANY_STATE
        ends = struct.pack("!HH", client[1], server[1]), source.packed, destination.packed, _NO_COOKIE
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1)
            kernel.send(_REQUEST.pack(*header, *wanted, *ends))
            kind, state, account, inode = _REPLY.unpack_from(kernel.recv(4096))
    except (OSError, ValueError, struct.error):
        return None
    # A socket that its owner has closed has no inode, and is reported as root's.
    return account if kind == _SOCK_DIAG_BY_FAMILY and inode and state != _LISTENING else None


def accounts_are_known() -> bool:
    """Return whether this system names the account behind a connection, by trying one of our own."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        return account_of(client.getsockname(), listener.getsockname()) == os.geteuid()
