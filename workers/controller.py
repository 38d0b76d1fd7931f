"""The controller: runs the workflows of one shard, for as long as it holds that shard's Lease."""

import contextlib
from collections.abc import Callable
from datetime import timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities.application import ApplicationActivities
from activities.application_set import ApplicationSetActivities
from activities.notification import NotificationActivities
from activities.plumbing import Promotions
from activities.push import PushActivities
from tideward.appsets.reconciler import SetReconciler
from tideward.errors import TidewardError
from tideward.placement import queue_lease, shard_queue
from tideward.reconcile.engine import Engine
from workers.bridge import wake_all
from workers.observation import Observation
from workers.runtime import Runtime
from workers.shards import serve_until_retired
from workflows.application import ApplicationWorkflow
from workflows.application_set import ApplicationSetWorkflow
from workflows.notification import NotificationWorkflow
from workflows.push import PushWorkflow

# With many more, tasks of a burst time out while they wait for the event loop, and run twice.
_WORKFLOW_SLOTS = 16
_CACHED_WORKFLOWS = 5000


async def run_controller(runtime: Runtime, ready: Callable[[], None]) -> None:
    def leases() -> list[str]:
        chosen, queues = runtime.config.shard, runtime.placement.queues
        return [queue_lease(queue) for queue in queues if chosen is None or queue == shard_queue(chosen)]

    await runtime.lead(
        leases, lambda lease: _serve(runtime, lease.removeprefix(queue_lease("")), ready), standing_by=ready
    )


async def _serve(runtime: Runtime, queue: str, ready: Callable[[], None]) -> None:
    config = runtime.config
    async with contextlib.AsyncExitStack() as stack:
        observation = (
            await stack.enter_async_context(Observation(runtime).running()) if config.observe else None
        )
        engine = Engine(
            runtime.plane,
            runtime.placement,
            runtime.store,
            queue=queue,
            sources=runtime.sources,
            wake=runtime.signals.refresh_application,
            health_scripts=config.health_scripts,
            observer=observation.record if observation else None,
        )
        await stack.enter_async_context(engine.running())
        promotions = Promotions()
        stack.push_async_callback(promotions.close)
        sets = SetReconciler(
            runtime.plane, runtime.sources, runtime.store, runtime.placement, observe=config.observe
        )
        worker = Worker(
            runtime.temporal,
            task_queue=queue,
            workflows=[ApplicationSetWorkflow, ApplicationWorkflow, NotificationWorkflow, PushWorkflow],
            activities=[
                *ApplicationActivities(engine, promotions).all(),
                *ApplicationSetActivities(sets).all(),
                NotificationActivities(runtime.plane).deliver,
                PushActivities(engine).triage,
            ],
            # The sandbox would import the workflow's module anew for each run; the replay tests use it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=_CACHED_WORKFLOWS,
            max_concurrent_workflow_tasks=_WORKFLOW_SLOTS,
            max_concurrent_activities=1000,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=config.failover_seconds),
        )
        await stack.enter_async_context(worker)
        # Also before the worker's shutdown, which can outlast the Lease.
        stack.push_async_callback(promotions.close)
        # The live cache is empty, and watches nothing until each Application has been compared.
        with contextlib.suppress(TidewardError):
            apps = runtime.plane.applications.items()
            wake_all(runtime, [app for app in apps if runtime.placement.queue_for(app) == queue])
        ready()
        await serve_until_retired(runtime, queue)
