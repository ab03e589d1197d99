"""Keeps web pages from other sites from changing anything, since a browser can reach a server on loopback."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class SameOriginOnly:
    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app = app
        self.on_loopback = _is_loopback(host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        origin = headers.get("origin")
        if origin is None or scope["method"] in ("GET", "HEAD") or self._is_ours(origin, headers.get("host", "")):
            await self.app(scope, receive, send)
        else:
            refusal = JSONResponse({"error": f"a page from another site ({origin!r}) may not make this request"}, 403)
            await refusal(scope, receive, send)

    def _is_ours(self, origin: str, host: str) -> bool:
        try:
            site = urlsplit(origin)
        except ValueError:
            return False
        # A site that points its own name at loopback sends an Origin that matches its Host.
        rebound = self.on_loopback and not _is_loopback(site.hostname or "")
        return bool(host) and site.netloc == host.lower() and not rebound


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
