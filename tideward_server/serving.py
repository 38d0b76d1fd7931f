"""Running the server: its socket, TLS, start-up and an orderly end."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import Callable, Iterator

import structlog
import uvicorn
from uvicorn.protocols.http.auto_zttp_impl import HTTP2_PREFACE, AutoZttpProtocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tideward.errors import TidewardError
from tideward.http.listening import listen
from tideward_server.app import create_app
from tideward_server.certificates import tls_context
from tideward_server.parts import ServerParts

log = structlog.get_logger()
_SHUTDOWN_SECONDS = 3
_MAX_MESSAGE_BYTES = 2**20
# Longer than most load balancers keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75


class EitherVersion(AutoZttpProtocol):
    """HTTP/2 and HTTP/1.1 on one port. The latter stays with httptools, the longer-proven parser.

    The `argocd` command falls back to gRPC-web only after an HTTP/2 handshake, and hangs without one.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        tls = transport.get_extra_info("ssl_object")
        if tls and tls.selected_alpn_protocol() != "h2":
            self._use_http1(transport)
        else:
            super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        seen = self.buffer + data
        if HTTP2_PREFACE.startswith(seen[: len(HTTP2_PREFACE)]):
            super().data_received(data)
        else:
            self.connection_lost(None)  # For this protocol: the next one takes over.
            self._use_http1(self.transport).data_received(seen)

    def _use_http1(self, transport: asyncio.Transport) -> HttpToolsProtocol:
        protocol = HttpToolsProtocol(self.config, self.server_state, self.app_state, self.loop)
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        return protocol


async def serve(parts: ServerParts, address: str, ready: Callable[[dict[str, str]], None]) -> None:
    """Until cancelled. `ready` gets the server's URL and, in the dev stack, an admin token."""
    await parts.authenticator.ensure_initialised()
    config = uvicorn.Config(
        create_app(parts),
        http=EitherVersion,
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=_MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    config.load()
    config.ssl = await tls_context(parts.plane) if parts.secure else None
    # Its warnings are about what clients and port scanners send.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    token = {"token": await parts.authenticator.mint_admin_token()} if parts.dev else {}
    with _listen(address, loopback_only=parts.dev) as listener:
        url = _url(listener, parts)
        server = _Server(config, parts.stopping)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            log.info("serving", url=url)
            ready({"server": url, **token})
            await asyncio.shield(serving)
        finally:
            parts.stopping.set()
            await asyncio.wait([serving])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: asyncio.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def main_loop(self) -> None:
        """Wakes only to renew the `Date` header. Uvicorn's own loop looks for its end ten times a second."""
        while not self._stopping.is_set():
            await self.on_tick(0)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._stopping.wait()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process has other roles, and ends this one by cancelling it."""
        yield


def _listen(address: str, *, loopback_only: bool) -> socket.socket:
    listener = listen(address, "--listen")
    if loopback_only and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        listener.close()
        raise TidewardError(f"the dev server has no TLS, so it listens only on loopback and not on {address}")
    return listener


def _url(listener: socket.socket, parts: ServerParts) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    scheme = "https" if parts.secure else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}{parts.root_path}"
