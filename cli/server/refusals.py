"""Turns every error into a status, a code and a plain sentence: as JSON, or as a page for a browser."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from deixis.cli.output.pictures import OfflineError
from deixis.cli.server.responses import json_response
from deixis.errors import DeixisError, UsageError

type Code = Literal[
    "bad_request", "no_token", "forbidden", "read_only", "not_found", "upload_expired", "download_expired",
    "wrong_method", "offline", "word_exists", "word_is_english", "too_large", "not_json", "too_fast",
    "bad_range", "unavailable",
]  # fmt: skip

_STATUSES: dict[Code, int] = {
    "bad_request": 400,
    "no_token": 401,
    "forbidden": 403,
    "read_only": 403,
    "not_found": 404,
    "upload_expired": 404,
    "download_expired": 404,
    "wrong_method": 405,
    "offline": 409,
    "word_exists": 409,
    "word_is_english": 409,
    "too_large": 413,
    "not_json": 415,
    "bad_range": 416,
    "too_fast": 429,
    "unavailable": 503,
}

# It loads nothing, since a visitor who is refused could not fetch a style sheet either.
_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Deixis</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 34rem; margin: 20vh auto; padding: 0 1rem">
<h1>Deixis</h1>
<p style="overflow-wrap: anywhere">{detail}</p>
"""
_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Refusal:
    """`detail` is for people and `code` for programs. `field` is the request's field at fault, if one is."""

    detail: str
    code: Code
    field: str | None


class RefusedError(DeixisError):
    """An error that names its own code, and so its status."""

    def __init__(
        self, code: Code, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.refusal, self.headers = Refusal(as_sentence(detail), code, field), dict(headers or {})

    def response(self, request: Request) -> Response:
        status = _STATUSES[self.refusal.code]
        if "text/html" not in request.headers.get("accept", ""):
            return json_response(self.refusal, status, self.headers)
        detail = re.sub("`(.+?)`", r"<code>\1</code>", escape(self.refusal.detail))
        headers = self.headers | {"content-security-policy": _PAGE_POLICY}
        return Response(_PAGE.format(detail=detail).encode(errors="replace"), status, headers, "text/html")


def as_sentence(message: str) -> str:
    """Return a message with a capital and a full stop. A path or a quotation at its start is left alone."""
    message = re.sub(r"^[a-z](?=[a-z]* )", lambda letter: letter[0].upper(), message)
    return message if message.endswith((".", "?")) else f"{message}."


async def handle_error(request: Request, error: Exception) -> Response:
    return _as_refused(error).response(request)


def _as_refused(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case RequestValidationError():
            return _invalid(error.errors()[0])
        case HTTPException(status_code=404):
            return RefusedError("not_found", "there is nothing at this address")
        case HTTPException(status_code=405):
            return RefusedError("wrong_method", "this address takes another method", headers=error.headers)
        case HTTPException(status_code=413):
            return RefusedError("too_large", error.detail)  # `BodyLimitMiddleware` words it
        case HTTPException():
            return RefusedError("bad_request", "the request's body cannot be read")
        case UsageError():
            return RefusedError("bad_request", str(error))
        case OfflineError():
            return RefusedError("offline", f"the file is offline, or has changed ({error})")
        case _:
            return RefusedError("unavailable", str(error))


def _invalid(problem: Mapping[str, Any]) -> RefusedError:
    """Return the refusal for the first thing that Pydantic found wrong with a request."""
    names = [name for name in problem["loc"][1:] if isinstance(name, str)]
    subject = f'"{names[-1]}"' if names else "the request"
    match problem["type"]:
        case "value_error":
            detail = problem["msg"].removeprefix("Value error, ")
        case "json_invalid":
            detail = "the request is not valid JSON"
        case "extra_forbidden":
            detail = f"there is no field called {subject}"
        case "too_long" if "box" not in names and not (names[-1:] == ["boxes"] and _is_item(problem)):
            detail = f"{subject} has too many entries; the limit is {problem['ctx']['max_length']:,}"
        case _ if names[-1:] in (["box"], ["boxes"]):
            detail = "a box is four numbers: x0, y0, x1, y1. If this came from a link, it may be cut off"
        case "string_pattern_mismatch":
            detail = "that is not a photo's whole id. If it came from a link, the link may be cut off"
        case "missing":
            detail = f"{subject} is missing" if names else "the request has no body"
        case "too_short":
            detail = f"{subject} is empty"
        case "model_type" | "model_attributes_type":
            detail = f"{subject} must be a JSON object" + ", sent as application/json" * (not names)
        case _:  # such as "Input should be a valid integer, unable to parse string as an integer"
            wanted = problem["msg"].partition(" should ")[2].partition(", unable")[0]
            detail = f"{subject} must {wanted or 'be given in another form'}"
    return RefusedError("bad_request", detail, names[0] if names else None)


def _is_item(problem: Mapping[str, Any]) -> bool:
    return isinstance(problem["loc"][-1], int)
