"""Stops a long command cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from deixis.cli.output.terminal import say


@contextmanager
def stoppable(message: str) -> Iterator[None]:
    """Let a scheduler's SIGTERM stop the block as Ctrl-C does, so that it cleans up. Then say `message`."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        say(message)
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, before)
