"""Keeping each workflow on the shard where it belongs, as the number of shards changes."""

import asyncio
import contextlib
from collections.abc import Iterable

import structlog
from temporalio.service import RPCError

from tideward.controlplane.placement import queue_lease
from tideward.controlplane.settings import SettingsError
from tideward.errors import TidewardError
from tideward.kube.lease import Lease
from tideward.model.status import status_of
from tideward.objects import Obj, dig
from tideward.reconcile.applications import Applications
from workers.runtime import Runtime
from workers.signals import (
    APPLICATION_SET_WORKFLOW,
    APPLICATION_WORKFLOW,
    NOTIFICATION_WORKFLOW,
    PUSH_WORKFLOW,
)

log = structlog.get_logger()

SHARD_WARNING = "ShardWarning"
_HANDOVER_SECONDS = 60.0
_POLL_SECONDS = 1.0
_WAKING_SIGNALS = {
    APPLICATION_WORKFLOW: "refresh",
    APPLICATION_SET_WORKFLOW: "wake",
    PUSH_WORKFLOW: "refresh",
}
_ON_SHARDS = APPLICATION_WORKFLOW, APPLICATION_SET_WORKFLOW, NOTIFICATION_WORKFLOW, PUSH_WORKFLOW
_RUNNING_ON_SHARDS = f"WorkflowType IN {_ON_SHARDS} AND ExecutionStatus = 'Running'"


async def serve_until_retired(runtime: Runtime, queue: str) -> None:
    """For a controller, whose worker runs meanwhile: returns once a retired shard has been handed over."""
    while True:
        await _until_retired(runtime, queue)
        log.info("this shard is retired: handing its workflows over", queue=queue)
        # What has not moved by then is restarted by the bridge, which loses nothing either.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(_hand_over(runtime, queue), _HANDOVER_SECONDS)
        if _is_retired(runtime, queue):
            return


async def _until_retired(runtime: Runtime, queue: str) -> None:
    changed = asyncio.Event()
    with contextlib.ExitStack() as stack:
        stack.callback(runtime.plane.config_maps.subscribe(lambda _old, _new: changed.set()))
        while not _is_retired(runtime, queue):
            await changed.wait()
            changed.clear()


def _is_retired(runtime: Runtime, queue: str) -> bool:
    try:
        return queue not in runtime.placement.queues
    except SettingsError:
        return False


async def _hand_over(runtime: Runtime, queue: str) -> None:
    """A workflow that is woken moves by itself. A shared poll then ends, as notifications do anyway."""
    query, woken = f"{_RUNNING_ON_SHARDS} AND TaskQueue = '{queue}'", set[str]()
    while _is_retired(runtime, queue):
        await asyncio.sleep(_POLL_SECONDS)
        with contextlib.suppress(RPCError):
            runs = [run async for run in runtime.temporal.list_workflows(query)]
            if not runs:
                return
            for run in runs:
                if run.run_id not in woken and (signal := _WAKING_SIGNALS.get(run.workflow_type)):
                    with contextlib.suppress(RPCError):
                        await runtime.temporal.get_workflow_handle(run.id, run_id=run.run_id).signal(signal)
                        woken.add(run.run_id)


class ShardMonitor:
    """The bridge's part: it clears retired queues, and reports shards that nobody serves."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._leases: dict[str, Lease] = {}

    async def clear_retired_queues(self) -> bool:
        """End the workflows that nobody polls for, so that they can be started anew. True if any were."""
        queues = ", ".join(f"'{queue}'" for queue in self._runtime.placement.queues)
        orphaned: dict[str, list[tuple[str, str]]] = {}
        query = f"{_RUNNING_ON_SHARDS} AND TaskQueue NOT IN ({queues})"
        async for run in self._runtime.temporal.list_workflows(query):
            orphaned.setdefault(run.task_queue, []).append((run.id, run.run_id))
        return any([await self._clear(queue, runs) for queue, runs in orphaned.items()])

    async def warn_of_unserved_shards(self) -> None:
        """Runs until cancelled."""
        applications = Applications(self._runtime.plane)
        while True:
            await asyncio.sleep(self._runtime.config.lease_seconds / 3)
            try:
                for app, message in await self._warnings():
                    if message != status_of(app).condition(SHARD_WARNING).message:
                        await applications.set_condition(app, SHARD_WARNING, message)
            except TidewardError as error:
                # Controllers could not renew their Leases either, and need time to get them back.
                self._leases.clear()
                log.warning("cannot check that each shard has a controller", error=str(error))

    async def _clear(self, queue: str, runs: Iterable[tuple[str, str]]) -> bool:
        """Under the shard's Lease, so that no controller is still at work on them, or begins to be."""

        async def terminate() -> None:
            for workflow_id, run_id in runs:
                with contextlib.suppress(RPCError):
                    handle = self._runtime.temporal.get_workflow_handle(workflow_id, run_id=run_id)
                    await handle.terminate(reason="shard retired")

        lease = self._lease(queue)
        if not await lease.try_acquire():
            log.info("the Lease of a retired shard is still held", queue=queue)
            return False
        await lease.hold_while(terminate)
        log.info("restarting the workflows of a retired shard", queue=queue)
        return True

    async def _warnings(self) -> list[tuple[Obj, str]]:
        placement = self._runtime.placement
        apps = self._runtime.plane.applications.items()
        try:
            messages = {queue: await self._missing_controller(queue) for queue in placement.queues}
            if first := next(filter(placement.manages, apps), None):
                placement.queue_for(first)  # Raises if the settings are invalid.
            if not any(messages.values()):
                return [
                    (app, "") for app in apps if dig(app, "status", "conditions") and placement.manages(app)
                ]
            return [
                (app, messages.get(placement.queue_for(app), "")) for app in filter(placement.manages, apps)
            ]
        except SettingsError as error:
            message = f"no shard can be chosen, so nothing is synced: {error}"
            return [(app, message) for app in filter(placement.manages, apps)]

    async def _missing_controller(self, queue: str) -> str:
        """Empty unless the Lease has been unheld for longer than a takeover needs."""
        lease = self._lease(queue)
        if await lease.seconds_unheld() < self._runtime.config.lease_seconds:
            return ""
        return (
            f"no controller holds the Lease {lease.name}, so this Application is neither compared nor "
            "synced, and its status is stale: run one `tideward worker controller` for each shard"
        )

    def _lease(self, queue: str) -> Lease:
        # In `tideward run` the controller has this process's identity, and its Lease is not the bridge's.
        return self._leases.setdefault(queue, self._runtime.lease(queue_lease(queue), suffix="_bridge"))
