"""Who may use the server: which host names it answers to, and whether it asks for a token."""

import hashlib
import os
import re
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlencode

from deixis.cli.server.accounts import accounts_are_known
from deixis.errors import UsageError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)


@dataclass(frozen=True)
class Access:
    """The rules of access. Either a token or the visitor's account is checked, as `for_address` decides."""

    token: str | None = field(default=None, repr=False)
    names: frozenset[str] = frozenset()  # besides loopback's
    accounts: frozenset[int] | None = None  # the user ids that may connect, or None for any
    writable: bool = False  # whether words may be saved

    @classmethod
    def for_address(
        cls, host: str, names: Iterable[str] = (), token: str | None = None, writable: bool | None = None
    ) -> "Access":
        """Return rules that admit only this account and root, if visitors are local and identifiable.

        Otherwise a token is needed, and is made if none is given. A proxy has one of `names`.
        Unless `writable` says otherwise, words may be saved only on a server that is shared with no one.
        """
        if token and not re.fullmatch(r"[\w.~+/=-]{16,}", token, re.ASCII):
            raise UsageError("the token must be 16 or more ASCII letters, digits or marks of -._~+/=")
        known = {_name(name) for name in names}
        if "" in known:
            raise UsageError("an allowed host is a name such as photos.example.org, with no scheme or path")
        if not _is_loopback(host):
            own = socket.gethostname().lower()
            known |= {host.lower(), own, f"{own}.local"} - {""}
        is_private = not token and not known
        writable = is_private if writable is None else writable
        if is_private and accounts_are_known():
            return cls(accounts=frozenset({os.geteuid(), 0}), writable=writable)
        return cls(token or secrets.token_urlsafe(24), frozenset(known), writable=writable)

    def answers_to(self, host_header: str) -> bool:
        """Return whether a Host header is allowed.

        A web site can point a name of its own at this server, and so read it, but it cannot own an address.
        """
        name = _name(host_header)
        return _is_loopback(name) or name in self.names or bool(self.token and _address(name))

    def accepts(self, token: str) -> bool:
        return not self.token or secrets.compare_digest(token.encode(errors="replace"), self.token.encode())

    @property
    def cookie(self) -> str:
        """The cookie's name. Browsers share cookies between ports, so each token has its own."""
        return f"deixis-{hashlib.sha256(f'cookie {self.token}'.encode()).hexdigest()[:8]}"

    def link(self, host: str, port: int) -> str:
        """Return the address to open in a browser."""
        address = _address(host or "0.0.0.0")
        name = socket.gethostname() if address and address.is_unspecified else host
        secret = f"?{urlencode({'token': self.token})}" if self.token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{port}/{secret}"


def _name(host_header: str) -> str:
    """Return the host name without its port or brackets, or "" if the header is malformed."""
    found = _HOST.fullmatch(host_header.lower())
    return found[1] or found[2] if found else ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
