"""What all activities need: heartbeats, failures that reveal nothing, and a way out of a slow local run."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from tideward.errors import TidewardError

T = TypeVar("T")
log = structlog.get_logger()

LOCAL_BUDGET_SECONDS = 2.0
"""A signal waits for a workflow's local activities, and each of them holds one of few task slots."""
_HEARTBEAT_SECONDS = 2.0
_UNCLAIMED_SECONDS = 60.0


async def _redacted(work: Awaitable[T]) -> T:
    """Temporal stores failure text readable, and it may quote a manifest. So only the log gets it."""
    try:
        return await work
    except Exception as error:
        info, kind = activity.info(), type(error).__name__
        context = {"workflow": info.workflow_id, "activity": info.activity_type}
        if isinstance(error, TidewardError):
            log.warning("an activity failed", error=str(error), **context)
        else:
            log.exception("an activity failed unexpectedly", **context)
    raise ApplicationError("see the worker's log", type=kind)


async def run_activity(work: Awaitable[T]) -> T:
    return await _with_heartbeats(_redacted(work))


async def _with_heartbeats(work: Awaitable[T]) -> T:
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_HEARTBEAT_SECONDS))[0]:
            activity.heartbeat()
        return task.result()
    finally:
        task.cancel()


class Promotions:
    """Lets a step start as a local activity, and go on as a regular one if it turns out to be slow.

    A local run that outlasts its budget answers None and leaves the work running. The workflow then
    schedules the same activity as a regular one, which joins that work or, on another worker, repeats it.
    """

    def __init__(self) -> None:
        self._unfinished: dict[tuple[str | None, str], asyncio.Task[Any]] = {}

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        info = activity.info()
        key = info.workflow_run_id, info.activity_type
        earlier = self._unfinished.pop(key, None)
        if not info.is_local:
            result: T = await _with_heartbeats(earlier or _redacted(work()))
            return result
        if earlier:
            earlier.cancel()
        task = asyncio.create_task(_redacted(work()))
        self._unfinished[key] = task
        if (await asyncio.wait([task], timeout=LOCAL_BUDGET_SECONDS))[0]:
            self._drop(key, task)
            return task.result()
        task.add_done_callback(lambda _: self._keep_for_a_while(key, task))
        return None

    async def close(self) -> None:
        """A worker that has lost its shard must stop writing."""
        tasks = list(self._unfinished.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _keep_for_a_while(self, key: tuple[str | None, str], task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # It is in the log already, and may never be claimed.
        asyncio.get_running_loop().call_later(_UNCLAIMED_SECONDS, self._drop, key, task)

    def _drop(self, key: tuple[str | None, str], task: asyncio.Task[Any]) -> None:
        if self._unfinished.get(key) is task:
            del self._unfinished[key]
