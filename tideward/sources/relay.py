"""Asking a renderer in another process. Questions and answers go through the store; only digests travel."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import orjson
from pydantic import BaseModel

from tideward.errors import TidewardError
from tideward.sources import service
from tideward.sources.service import SourceError, SourceService
from tideward.store import Store

Reply = TypeVar("Reply", bound=BaseModel)

_REQUESTS: dict[str, type[BaseModel]] = {
    "render": service.RenderRequest,
    "look_up": service.LookUp,
    "resolve": service.RevisionRequest,
    "revision_metadata": service.RevisionRequest,
    "list_directories": service.TreeRequest,
    "read_files": service.TreeRequest,
    "check_repository": service.RepositoryRequest,
}


class RelayedSources:
    """A SourceService. `send` hands a question's digest to a renderer, and returns the answer's."""

    def __init__(self, store: Store, send: Callable[[str], Awaitable[str]]) -> None:
        self._store = store
        self._send = send

    async def render(self, request: service.RenderRequest) -> service.Rendered:
        return await self._ask("render", request, service.Rendered)

    async def render_if_quick(self, request: service.RenderRequest) -> service.Rendered | None:
        return None

    async def look_up(self, request: service.LookUp) -> service.LookedUp:
        return await self._ask("look_up", request, service.LookedUp)

    async def resolve(self, request: service.RevisionRequest) -> service.Resolved:
        return await self._ask("resolve", request, service.Resolved)

    async def revision_metadata(self, request: service.RevisionRequest) -> service.RevisionMetadata:
        return await self._ask("revision_metadata", request, service.RevisionMetadata)

    async def list_directories(self, request: service.TreeRequest) -> service.Directories:
        return await self._ask("list_directories", request, service.Directories)

    async def read_files(self, request: service.TreeRequest) -> service.Files:
        return await self._ask("read_files", request, service.Files)

    async def check_repository(self, request: service.RepositoryRequest) -> service.ConnectionState:
        return await self._ask("check_repository", request, service.ConnectionState)

    async def _ask(self, method: str, request: BaseModel, reply: type[Reply]) -> Reply:
        question = await self._store.put_content(orjson.dumps([method, request.model_dump()]))
        digest = await self._send(question)
        if not digest or (data := await self._store.get_content(digest)) is None:
            raise SourceError(
                "the renderer's answer did not arrive: check that all roles reach the same store"
            )
        body = orjson.loads(data)
        if "error" in body:
            raise SourceError(body["error"])
        return reply.model_validate(body["reply"])


async def answer(store: Store, sources: SourceService, question: str) -> str:
    """The digest of the answer; empty if the question is not in the store."""
    if (data := await store.get_content(question)) is None:
        return ""
    method, request = orjson.loads(data)
    parsed = _REQUESTS[method].model_validate(request)
    try:
        body = {"reply": (await getattr(sources, method)(parsed)).model_dump()}
    except TidewardError as error:
        body = {"error": str(error)}
    return await store.put_content(orjson.dumps(body))
