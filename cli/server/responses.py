"""JSON responses, and the status that each kind of error gets."""

import json
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from deixis.cli.output.pictures import OfflineError
from deixis.errors import UsageError


def to_json(value: object) -> str:
    """Return a value, which may hold dataclasses, as JSON in ASCII, whose escapes carry any file name.

    FastAPI's own encoder fails on names that are not UTF-8, and takes many times as long.
    """
    return json.dumps(value, default=vars, separators=(",", ":"))


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def error_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response({"detail": detail}, status, headers)


async def handle_error(_: Request, error: Exception) -> Response:
    """Return the response for a DeixisError, or for a request that does not fit the schema."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place, cause = ".".join(map(str, first["loc"][1:])), first["msg"].removeprefix("Value error, ")
        return error_response(
            400, f"{place}: {cause}" if place and first["type"] != "json_invalid" else cause
        )
    status = 400 if isinstance(error, UsageError) else 409 if isinstance(error, OfflineError) else 503
    return error_response(status, str(error))
