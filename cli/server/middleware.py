"""Checks every request before it reaches a route, and adds security headers to every response."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deixis.cli.server.access import Access
from deixis.cli.server.accounts import account_of
from deixis.cli.server.responses import error_response

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]
_COOKIE_SECONDS = 30 * 86_400


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [*message["headers"], *_HEADERS]
                if b"cache-control" not in dict(headers):
                    headers.append((b"cache-control", b"private, no-cache"))
                message["headers"] = headers
            await send(message)

        answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        access, headers = self._access, request.headers
        if not access.answers_to(headers.get("host", "")):
            return error_response(400, "this server does not answer to that host name; see --allow-host")
        if (
            access.accounts is not None
            and account_of(request.client, request.scope.get("server")) not in access.accounts
        ):
            return error_response(
                403, "only the account that started this server may use it; see DEIXIS_TOKEN"
            )
        is_page = request.method == "GET" and request.scope["path"] == "/"
        # Another site may link to the page. It may not make its visitors' browsers search or upload.
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_page:
            return error_response(403, "requests from other sites are refused")
        if not access.token:
            return None
        if is_page and access.accepts(request.query_params.get("token", "")):
            return self._sign_in(request)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if access.accepts(bearer if scheme.lower() == "bearer" else request.cookies.get(access.cookie, "")):
            return None
        message = "a token is needed: open the link that `deixis serve` printed, or send it as a bearer token"
        return error_response(401, message, {"www-authenticate": "Bearer"})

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
