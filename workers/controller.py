"""The controller: runs the workflows of one shard, for as long as it holds that shard's Lease."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities.application import ApplicationActivities
from activities.application_set import ApplicationSetActivities
from activities.notification import NotificationActivities
from activities.plumbing import Promotions
from activities.push import PushActivities
from tideward.appsets.reconciler import SetReconciler
from tideward.background import Background
from tideward.errors import TidewardError
from tideward.objects import Obj
from tideward.placement import application_workflow_id, queue_lease, shard_queue
from tideward.reconcile.doubts import CONTROLLER_WARNING, show_doubts
from tideward.reconcile.engine import Engine, app_key
from workers.bridge import BRIDGE_LEASE, wake_all
from workers.liveness import probe_bridge, until_pollers_hang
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
        # Closed before the engine is.
        loops = Background()
        stack.push_async_callback(loops.close)
        loops.supervise("worker", lambda: _poll(runtime, engine, ready))
        if not config.observe:
            bridge = runtime.lease(BRIDGE_LEASE, suffix="_controller")
            loops.supervise("bridge-probe", lambda: probe_bridge(bridge, config.lease_seconds, loops))

            def troubles() -> list[str]:
                return [*runtime.troubles, *engine.background.troubles, *loops.troubles]

            loops.supervise(
                "doubts", lambda: show_doubts(runtime.plane, CONTROLLER_WARNING, troubles, _on_shard(engine))
            )
        await serve_until_retired(runtime, queue)


async def _poll(runtime: Runtime, engine: Engine, ready: Callable[[], None]) -> None:
    """Run the shard's Temporal worker, until it fails or takes no more tasks."""
    config, promotions = runtime.config, Promotions()
    sets = SetReconciler(
        runtime.plane, runtime.sources, runtime.store, runtime.placement, observe=config.observe
    )
    worker = Worker(
        runtime.temporal,
        task_queue=engine.queue,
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

    def apps() -> Iterator[Obj]:
        return filter(_on_shard(engine), runtime.plane.applications.items())

    def a_workflow() -> str | None:
        return next((application_workflow_id(*app_key(app)) for app in apps()), None)

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(promotions.close)
        await stack.enter_async_context(worker)
        # Also before the worker's shutdown, which can outlast the Lease.
        stack.push_async_callback(promotions.close)
        # The live cache is empty, and watches nothing until each Application has been compared.
        wake_all(runtime, list(apps()))
        ready()
        await until_pollers_hang(runtime.temporal, lambda: runtime.steps.last_began, a_workflow)
        raise TimeoutError


def _on_shard(engine: Engine) -> Callable[[Obj], bool]:
    def belongs(app: Obj) -> bool:
        try:
            return engine.placement.manages(app) and engine.placement.queue_for(app) == engine.queue
        except TidewardError:
            return False

    return belongs
