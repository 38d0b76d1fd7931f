"""What people do to the cluster during a run, through the API server that no fault touches but a restore."""

import asyncio

from benchmarks.faults.workload import BY_HAND, SETTINGS
from tideward.kube.client import KubeClient
from tideward.kube.resources import APPLICATIONS, CONFIG_MAPS, ApiResource
from tideward.objects import dig

_LEASES = ApiResource("coordination.k8s.io", "v1", "Lease", "leases", True)


class User:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self.turn = asyncio.Lock()
        """Whoever takes that API server away holds this."""
        self.edits = 0

    async def refresh(self, app: str) -> None:
        annotations = {"argocd.argoproj.io/refresh": "normal"}
        async with self.turn:
            await self._kube.patch(
                APPLICATIONS, self._namespace, app, {"metadata": {"annotations": annotations}}
            )

    async def edit(self, app: str) -> None:
        async with self.turn:
            if await self._kube.get(CONFIG_MAPS, app, SETTINGS):
                await self._kube.patch(CONFIG_MAPS, app, SETTINGS, {"data": {"value": BY_HAND}})
                self.edits += 1

    async def holder_of(self, lease: str) -> str:
        async with self.turn:
            found = await self._kube.get(_LEASES, self._namespace, lease)
        return str(dig(found, "spec", "holderIdentity", default=""))
