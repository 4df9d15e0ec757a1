"""Refuses a request that gives a value twice, since all but the last would be silently dropped."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from fastapi import Request

from deixis.cli.server.refusals import RefusedError


async def refuse_repeated_parameters(request: Request) -> None:
    _refuse_repeats(request.query_params.multi_items())


async def refuse_repeated_fields(request: Request) -> None:
    """Refuse repeats, and any parameter in the address, on a route that takes a JSON body."""
    if name := next(iter(request.query_params), None):
        raise RefusedError(
            "bad_request", f'"{name}" belongs in the body of this request, not its address', name
        )
    with suppress(ValueError, RecursionError):  # the route says what is wrong with a body that is not JSON
        json.loads(await request.body(), object_pairs_hook=_refuse_repeats)


def _refuse_repeats(pairs: Iterable[tuple[str, object]]) -> None:
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1:
            raise RefusedError("bad_request", f'"{name}" is given {times} times, and takes one value', name)
