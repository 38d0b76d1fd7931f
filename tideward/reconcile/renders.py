"""Getting an Application's manifests, by way of the store."""

import asyncio

import orjson

from tideward.errors import TidewardError
from tideward.objects import Obj, fingerprint
from tideward.reconcile.messages import Render, Ticket
from tideward.sources.service import LookUp, Rendered, RenderRequest, SourceError, SourceService
from tideward.store import Store

_PARSE_IN_THREAD_BYTES = 2**20
_CACHE_FAILED = "the render did not pass through the cache: check that all roles can reach the same store"


class RenderLostError(TidewardError):
    """The store no longer has the render: make it again."""


class RenderUnavailableError(SourceError):
    """Nothing is wrong with the source, so it is worth asking again soon."""


def request_key(request: RenderRequest) -> str:
    """Identifies what is asked for, whatever the freshness demanded."""
    return fingerprint({k: v for k, v in request.__dict__.items() if k not in ("refs_after", "hard")})


class Renders:
    def __init__(self, store: Store, sources: SourceService) -> None:
        self._store = store
        self._sources = sources

    async def quickly(self, request: RenderRequest) -> Render | Ticket:
        """The render, if it takes only milliseconds; else a ticket for the `render` task queue."""
        key = request_key(request)
        try:
            if rendered := await self._sources.render_if_quick(request):
                return _succeeded(key, rendered)
        except TidewardError as error:
            return await self._failed(key, error)
        return Ticket(
            digest=await self._store.put_content(request.model_dump_json().encode()), request_key=key
        )

    async def look_up(self, requests: list[RenderRequest]) -> list[Render | None]:
        """For each request the render, unless that takes a tool or fails."""
        found = await self._sources.look_up(LookUp.model_construct(requests=requests))
        return [
            _succeeded(request_key(request), rendered) if rendered else None
            for request, rendered in zip(requests, found.renders, strict=True)
        ]

    async def redeem(self, ticket: Ticket) -> Render:
        data = await self._store.get_content(ticket.digest)
        if data is None:
            return Render(request_key=ticket.request_key, failure="cache")
        try:
            rendered = await self._sources.render(RenderRequest.model_validate_json(data))
        except TidewardError as error:
            return await self._failed(ticket.request_key, error)
        return _succeeded(ticket.request_key, rendered)

    async def manifests(self, render: Render) -> list[Obj]:
        """Raises SourceError for a render that failed, and RenderLostError for one that was evicted."""
        if render.failure == "no-renderer":
            raise RenderUnavailableError("no renderer answered: check that `tideward worker renderer` runs")
        if render.failure == "cache":
            raise RenderUnavailableError(_CACHE_FAILED)
        data = await self._store.get_content(render.error_digest or render.digest)
        if data is None:
            raise RenderLostError(_CACHE_FAILED)
        if render.failure:
            raise SourceError(data.decode())
        large = len(data) > _PARSE_IN_THREAD_BYTES
        manifests: list[Obj] = await asyncio.to_thread(orjson.loads, data) if large else orjson.loads(data)
        return manifests

    async def _failed(self, key: str, error: TidewardError) -> Render:
        # A tool's message can quote Helm values, so it stays out of Temporal too.
        digest = await self._store.put_content(str(error).encode())
        return Render(request_key=key, failure="source", error_digest=digest)


def _succeeded(key: str, rendered: Rendered) -> Render:
    return Render(
        request_key=key,
        digest=rendered.digest,
        content_key=rendered.content_key,
        revisions=rendered.revisions,
        source_types=rendered.source_types,
    )
