"""`deixis serve`."""

import os
import socket
from typing import Annotated

import typer

from deixis.cli.options import Indexes
from deixis.cli.output.terminal import photos_and_videos, say
from deixis.errors import DeixisError


def serve(
    indexes: Indexes,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Anywhere but loopback, a token is required."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8420,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Answer to this host name too, with a token. May be repeated."),
    ] = None,
    writable: Annotated[
        bool | None,
        typer.Option(
            "--writable/--read-only",
            help="Whether visitors may save taught words. By default, only if the server is yours alone.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Serve the search page and its JSON API. $DEIXIS_TOKEN sets the token."""
    import uvicorn

    from deixis.cli.server.access import Access
    from deixis.cli.server.app import create_app
    from deixis.indexer.store.reader import media_counts
    from deixis.query.engine import Engine

    access = Access.for_address(host, allow_host or (), os.environ.get("DEIXIS_TOKEN"), writable)
    engine = Engine(indexes)
    with _listen(host, port) as listener:
        engine.search("a dog left of a bicycle")  # loads the models, so that no visitor waits for them
        if engine.notice:
            say(engine.notice)
        say(f"Serving {photos_and_videos(*media_counts(engine.stores))}. Ctrl-C stops.")
        print(access.link(host, listener.getsockname()[1]), flush=True)
        # No access log: it would hold people's queries, and the token.
        config = uvicorn.Config(
            create_app(engine, access),
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=5,
            # A header must not stand in for the address by which a visitor's account is found.
            proxy_headers=access.accounts is None,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise DeixisError(f"cannot listen on {host}, port {port}: {cause}. See --host and --port.") from error
    # Else an answer's body waits 40 ms for its headers to be acknowledged. Connections inherit the option.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
