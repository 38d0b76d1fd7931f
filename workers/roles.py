"""Running some roles in one process, until a signal stops it."""

import asyncio
import contextlib
import importlib
import os
import signal
import sys

import structlog
import uvloop

from tideward import names
from tideward.errors import TidewardError
from tideward.garbage import keep_what_is_loaded
from tideward.kube.client import KubeClient
from tideward.kube.connection import load_connection
from tideward.tasks import cancel_all
from workers import argocd
from workers.assembly import assemble, check_split
from workers.config import Config
from workers.files import write_json
from workers.liveness import probe_temporal
from workers.logs import configure_logs
from workers.monitoring import Monitor
from workers.runtime import Runtime

log = structlog.get_logger()


def serve(config: Config, roles: list[str]) -> None:
    configure_logs(config)
    try:
        if uvloop.run(_until_signalled(config, roles)):
            os.execv(sys.executable, sys.orig_argv)
    except TidewardError as error:
        if config.log_format != "json":
            raise
        log.error("stopped by an error", error=str(error))
        raise SystemExit(error.exit_code) from None


async def _run_roles(config: Config, roles: list[str], monitor: Monitor, argocd_kinds: set[str]) -> None:
    """Runs until cancelled, or until a role fails."""
    async with monitor.serving(), assemble(config, roles, argocd_kinds) as runtime:
        monitor.runtime = runtime
        # The server writes: Secrets at its start, and whatever its users ask for.
        starting = {role for role in roles if not (config.observe and role == "server")}

        def ready(role: str) -> None:
            if starting == {role}:
                _announce(runtime)
                monitor.ready = True
            starting.discard(role)

        background, tasks = runtime.background, []
        runtime.signals.start(background)
        background.supervise("temporal-probe", lambda: probe_temporal(runtime.temporal, background))
        try:
            for role in sorted(starting):
                # Imported on demand, so that a process pays only for its own roles.
                run = importlib.import_module(f"workers.{role}").run
                tasks.append(asyncio.create_task(run(runtime, lambda role=role: ready(role))))
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
            raise TidewardError("a role stopped unexpectedly")
        finally:
            await cancel_all(tasks)
            await background.close()


async def _until_signalled(config: Config, roles: list[str]) -> bool:
    """Returns whether to start again, because Argo CD's controllers have come or gone."""
    monitor, signalled = Monitor(config), asyncio.Event()
    async with contextlib.AsyncExitStack() as stack:
        causes: list[asyncio.Task[object]] = [asyncio.create_task(signalled.wait())]
        controllers: dict[str, str] = {}
        if "controller" in roles and not config.observe:
            check_split(config, roles)  # before it may stand by
            connection = load_connection(config.kubeconfig, config.context)
            kube = await stack.enter_async_context(KubeClient(connection))
            controllers = await argocd.visible_controllers(kube, config.namespace)
            causes.append(asyncio.create_task(argocd.until_changed(kube, config, controllers)))
        stack.push_async_callback(cancel_all, causes)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        work = asyncio.create_task(_run_beside_argocd(controllers, config, roles, monitor))
        ended, _ = await asyncio.wait([work, *causes], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            monitor.ready = False
            log.info("stopping")
            if monitor.runtime and not await monitor.runtime.steps.drain(config.shutdown_seconds):
                log.warning("interrupting steps in flight: the next worker repeats them")
            work.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await work
        for task in ended - {work}:
            task.result()
    log.info("stopped" if signalled.is_set() else "starting again, since Argo CD's controllers came or went")
    return not signalled.is_set()


async def _run_beside_argocd(
    controllers: dict[str, str], config: Config, roles: list[str], monitor: Monitor
) -> None:
    """Run the roles as far as Argo CD's running controllers allow."""
    if controllers and config.selector:
        log.warning(
            f"Argo CD runs: only Applications annotated {names.SKIP_RECONCILE} are taken over",
            workloads=sorted(controllers),
        )
    elif controllers:
        command = f"kubectl -n {config.namespace} scale --replicas=0"
        log.warning(
            f"Argo CD runs, so Tideward writes nothing. To take over, stop these workloads: {command}",
            workloads=sorted(controllers),
        )
        if len(roles) == 1:
            async with monitor.serving():
                monitor.ready = True
                await asyncio.Event().wait()
        config, controllers = config.model_copy(update={"observe": True}), {}
    await _run_roles(config, roles, monitor, set(controllers.values()))


def _announce(runtime: Runtime) -> None:
    config = runtime.config
    facts = {
        "pid": os.getpid(),
        "temporal": config.temporal,
        "temporalUi": config.temporal_ui,
        **runtime.announced,
    }
    write_json(config.state_dir / "run.json", facts)
    log.info("ready", **{name: value for name, value in facts.items() if name != "token"})
    keep_what_is_loaded()
