"""Checks every request before it reaches a route, and adds security headers to every response."""

from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY, RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deixis.cli.server.access import Access
from deixis.cli.server.accounts import account_of
from deixis.cli.server.refusals import RefusedError

_DEFAULT_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"private, no-cache"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]
_COOKIE_SECONDS = 30 * 86_400
_NO_TOKEN = (
    "A token is needed. Open the whole link that `deixis serve` printed when it last started, or ask whoever "
    "runs it for that link. A program sends the token as a bearer token."
)


class BodyLimitMiddleware:
    """Starlette's limit on a request's body, which a route may raise, with a refusal that names the limit."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app = RequestBodyLimitMiddleware(app, limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = False

        async def send_reworded(message: Message) -> None:
            nonlocal is_refused
            if message.get("status") == 413:
                is_refused, limit = True, scope[MAX_BODY_SIZE_SCOPE_KEY]
                size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
                refused = RefusedError("too_large", f"what was sent is too large; the limit is {size}")
                await refused.response(Request(scope))(scope, receive, send)
            elif not is_refused:
                await send(message)

        await self._app(scope, receive, send_reworded)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = dict(message["headers"])
                defaults = (header for header in _DEFAULT_HEADERS if header[0] not in given)
                message["headers"] = [*message["headers"], *defaults]
            await send(message)

        try:
            answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        except RefusedError as error:
            answer = error.response(Request(scope))
        await (answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return the response to a sign-in, or None for any other request that is let in."""
        access, headers = self._access, request.headers
        if not access.answers_to(headers.get("host", "")):
            raise RefusedError(
                "bad_request", "this server does not answer to that host name; see `--allow-host`"
            )
        if (
            access.accounts is not None
            and account_of(request.client, request.scope.get("server")) not in access.accounts
        ):
            raise RefusedError(
                "forbidden", "only the account that started this server may use it; see `DEIXIS_TOKEN`"
            )
        is_page = request.method == "GET" and request.scope["path"] == "/"
        # Another site may link to the page. It may not make its visitors' browsers search or upload.
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_page:
            raise RefusedError("forbidden", "requests from other sites are refused")
        if not access.token:
            return None
        if is_page and access.accepts(request.query_params.get("token", "")):
            return self._sign_in(request)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if access.accepts(bearer if scheme.lower() == "bearer" else request.cookies.get(access.cookie, "")):
            return None
        raise RefusedError("no_token", _NO_TOKEN, headers={"www-authenticate": "Bearer"})

    def _sign_in(self, request: Request) -> Response:
        """Moves the token from the address into a cookie, so that a shared link does not carry it."""
        rest = request.url.remove_query_params("token").query
        response = RedirectResponse(f"./?{rest}" if rest else "./", 303)
        response.set_cookie(
            self._access.cookie,
            request.query_params["token"],
            _COOKIE_SECONDS,
            secure=request.url.scheme == "https",
            httponly=True,
        )
        return response
