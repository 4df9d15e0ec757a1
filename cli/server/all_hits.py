"""Streams every hit of a search as one JSON object, in the shape of any other search's."""

from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import Any

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from deixis.cli.server.responses import to_json
from deixis.query.collection import StageProgress
from deixis.query.hit import Hit

type Scan = Callable[[StageProgress], tuple[dict[str, Any], Iterator[Hit]]]
"""It returns a search's results, whose last field holds the first hits, and an iterator of the rest."""

_HITS_AT_ONCE = 100


async def stream_all_hits(scan: Scan, connection: Request, limiter: CapacityLimiter) -> Response:
    """Return the response once its first hits are found, so that a bad request still gets its status.

    The scan stops if the client leaves. A later failure leaves the object unclosed, so it cannot be parsed.
    """

    def stop_if_abandoned(*_: object) -> None:
        if from_thread.run(connection.is_disconnected):
            raise ClientDisconnect

    def write_parts() -> Iterator[str]:
        results, rest = scan(stop_if_abandoned)
        yield to_json(results).removesuffix("]}")
        while hits := list(islice(rest, _HITS_AT_ONCE)):
            yield "".join(f",{to_json(hit)}" for hit in hits)
        yield "]}"

    async def next_part() -> str:
        try:
            return await to_thread.run_sync(next, parts, "", limiter=limiter)
        except ClientDisconnect:
            return ""

    async def body(part: str) -> AsyncIterator[str]:
        while part:
            yield part
            part = await next_part()

    parts = write_parts()
    return StreamingResponse(body(await next_part()), media_type="application/json")
