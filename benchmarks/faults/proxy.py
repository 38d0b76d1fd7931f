"""A proxy on loopback in front of an API server, which can fall silent or answer with errors."""

import asyncio
import contextlib
import json
import random
import re
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from http import HTTPStatus

from workers.loopback import HOST

_LENGTH = re.compile(rb"\r\ncontent-length: *([0-9]+)", re.IGNORECASE)
_REASONS = {429: "TooManyRequests", 500: "InternalError", 503: "ServiceUnavailable"}
_REFUSED_SHARE = 0.6
_BROKEN = (OSError, EOFError, RuntimeError)


@dataclass(eq=False)
class _Link:
    client: asyncio.StreamWriter
    watching: bool = False
    muted: bool = False


class Proxy:
    def __init__(self, port: int, target: int, *, serving: ssl.SSLContext, trusting: ssl.SSLContext) -> None:
        self._port, self._target = port, target
        self._serving, self._trusting = serving, trusting
        self._links: set[_Link] = set()
        self._dice = random.Random(port)
        self.refusing = 0
        """While this is an HTTP status, most requests get it."""
        self.refused = self.muted = 0

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._serve, HOST, self._port, ssl=self._serving)
        try:
            yield
        finally:
            server.close()
            for link in self._links:
                link.client.transport.abort()

    def mute(self, *, only_watches: bool) -> None:
        """The connections of this moment stay open and pass nothing, for good. New ones work."""
        for link in self._links:
            if not link.muted and (link.watching or not only_watches):
                link.muted = True
                self.muted += 1

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        link = _Link(client)
        with contextlib.suppress(*_BROKEN), contextlib.ExitStack() as afterwards:
            afterwards.callback(client.transport.abort)
            answers, server = await asyncio.open_connection(HOST, self._target, ssl=self._trusting)
            afterwards.callback(server.transport.abort)
            afterwards.callback(asyncio.create_task(_pass_answers(answers, link)).cancel)
            self._links.add(link)
            afterwards.callback(self._links.discard, link)
            while True:
                head = await requests.readuntil(b"\r\n\r\n")
                body = await requests.readexactly(int(found[1]) if (found := _LENGTH.search(head)) else 0)
                if link.muted:
                    continue
                link.watching = b"watch=" in head.partition(b"\r\n")[0]
                if self.refusing and self._dice.random() < _REFUSED_SHARE:
                    client.write(await self._refuse(self.refusing, head, body))
                else:
                    server.write(head + body)

    async def _refuse(self, status: int, head: bytes, body: bytes) -> bytes:
        """Half of the writes that get a 500 are carried out, as when etcd answers too late."""
        self.refused += 1
        if status == 500 and not head.startswith(b"GET ") and self._dice.random() < 0.5:
            answers, server = await asyncio.open_connection(HOST, self._target, ssl=self._trusting)
            try:
                server.write(head + body)
                await answers.readline()
            finally:
                server.transport.abort()
        fields = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status}
        text = json.dumps(fields | {"reason": _REASONS[status], "message": "refused by the fault run"})
        headers = ["Content-Type: application/json", f"Content-Length: {len(text)}"]
        headers += ["Retry-After: 1"] if status == 429 else []
        return "\r\n".join([f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *headers, "", text]).encode()


async def _pass_answers(answers: asyncio.StreamReader, link: _Link) -> None:
    with contextlib.suppress(*_BROKEN):
        while data := await answers.read(1 << 18):
            if not link.muted:
                link.client.write(data)
                await link.client.drain()
    if not link.muted:
        link.client.close()
