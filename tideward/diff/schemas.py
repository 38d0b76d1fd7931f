"""Notices that the schema of an API group has changed, by the digests in the server's OpenAPI index."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable

from tideward.kube.client import ApiError, KubeClient
from tideward.objects import fingerprint

_POLL_SECONDS = 10.0


class Schemas:
    """Every account may read the index, and it covers CRDs, aggregated APIs and the server's own kinds."""

    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._digests: dict[str, str] = {}

    def digest(self, group: str) -> str:
        """As of the last `refresh`."""
        return self._digests.get(group, "")

    async def refresh(self) -> set[str]:
        """Returns the groups whose schema is new or has changed. The first answer is no change."""
        index = await self._kube.request("GET", "/openapi/v3", timeout=_POLL_SECONDS)
        documents = defaultdict(list)
        for path, document in sorted((index.get("paths") or {}).items()):
            match path.split("/"):
                case ["api", _]:
                    documents[""].append(document)
                case ["apis", group, _]:
                    documents[group].append(document)
        before = self._digests
        self._digests = before | {group: fingerprint(found) for group, found in documents.items()}
        return {group for group, digest in self._digests.items() if before and before.get(group) != digest}

    async def follow(self, on_change: Callable[[set[str]], None]) -> None:
        """Refresh for ever. Whether the cluster can be reached is for its live cache to say."""
        while True:
            with contextlib.suppress(ApiError):
                if changed := await self.refresh():
                    on_change(changed)
            await asyncio.sleep(_POLL_SECONDS)
