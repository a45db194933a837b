"""Who may call: the right host, the service's own origin, and the holder of the token."""

import hmac
import re
from collections.abc import Iterator

from starlette.datastructures import Headers
from starlette.types import Scope

from brevox.service.refusals import Refusal
from brevox.service.settings import Settings, as_address, is_loopback

# A browser cannot set a WebSocket's headers, so it offers the token as a subprotocol.
TOKEN_PROTOCOL = "bearer."
PAGES = ("/", "/docs")
_NEED_NO_TOKEN = (*PAGES, "/openapi.json", "/health")
_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?", re.ASCII)

RESPONSE_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"permissions-policy", b"microphone=(self)"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._token = settings.token.encode() if settings.token else None
        self._names = {name.lower() for name in (settings.host, *settings.allowed_hosts)}

    def check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            raise Refusal(
                "foreign_host",
                "the service does not answer under this host name; start it with --allow-host NAME",
            )
        if _is_from_elsewhere(scope, headers, host):
            raise Refusal(
                "foreign_origin",
                "pages of other origins may not call the service; call it from your own server",
            )
        path = scope["path"]
        if self._token is None or path in _NEED_NO_TOKEN or path.startswith("/static/"):
            return
        if not any(hmac.compare_digest(one, self._token) for one in _tokens(scope, headers)):
            raise Refusal(
                "no_token", "the token is missing or wrong; send `Authorization: Bearer TOKEN`"
            )

    def _is_own(self, host: str) -> bool:
        if not (match := _AUTHORITY.fullmatch(host)):
            return False
        name = match["v6"] or match["name"]
        if name in self._names or is_loopback(name):
            return True
        # DNS rebinding needs a name, so any bare address will do where others may call.
        return self._token is not None and as_address(name) is not None


def _is_from_elsewhere(scope: Scope, headers: Headers, host: str) -> bool:
    # A proxy may have removed TLS, so either scheme may be the service's own.
    own = (f"http://{host}", f"https://{host}")
    if any(origin.lower() not in own for origin in headers.getlist("origin")):
        return True
    # Images, scripts and links carry no Origin. Only a link to a page may come from elsewhere.
    is_link = scope["path"] in PAGES and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link


def _tokens(scope: Scope, headers: Headers) -> Iterator[bytes]:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield credentials.strip().encode("latin-1")
    for protocol in scope.get("subprotocols", ()):
        if match := re.fullmatch(rf"{re.escape(TOKEN_PROTOCOL)}((?:[0-9a-f]{{2}})+)", protocol):
            yield bytes.fromhex(match[1])
