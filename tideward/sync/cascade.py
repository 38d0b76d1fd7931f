"""Deleting an Application: PreDelete hooks, its objects wave by wave, PostDelete hooks, then clean-up.

Each stage ends by removing its finalizer, so the finalizers that are left say where to go on.
"""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from tideward import names
from tideward.application import operation_running, sync_options_of
from tideward.concurrency import map_limited
from tideward.controlplane.clusters import UnknownClusterError
from tideward.errors import TidewardError
from tideward.health.status import DEGRADED, HEALTHY, PROGRESSING, worst
from tideward.objects import Obj, ResourceKey, annotations_of, dig, finalizers_of, is_deleting, key_of
from tideward.policies.dependency_gate import deletion_wait
from tideward.reconcile import target as targets
from tideward.reconcile.check import is_skipped
from tideward.reconcile.comparison import apply_options
from tideward.reconcile.engine import Engine, app_key
from tideward.reconcile.inventory import recorded_kinds, take_inventory
from tideward.reconcile.messages import CascadeInput, CascadeProgress, Render, Wake
from tideward.reconcile.status import with_condition
from tideward.reconcile.target import Target
from tideward.sync import finalizers, holds, hooks
from tideward.sync.delete_gate import DeleteGate, Route, Ruling
from tideward.sync.plan import CONTAINER_KINDS, generated_name
from tideward.sync.writer import ClusterWriter
from tideward.times import now, parse_timestamp, timestamp

_RECHECK_SECONDS = 30.0
_RETRY_SECONDS = 10.0
_PARALLEL = 16


class DeletionError(TidewardError):
    pass


async def cascade(engine: Engine, request: CascadeInput) -> CascadeProgress:
    async with engine.watchlist.working_on((request.app.namespace, request.app.name)):
        app = await engine.applications.fetch(request.app)
        if app is None or not is_deleting(app) or not finalizers.controller_finalizers(app):
            return CascadeProgress()
        if is_skipped(engine, app) or not engine.placement.manages(app) or operation_running(app):
            return CascadeProgress(
                wake=Wake(seconds=_RECHECK_SECONDS, summary="Delete: wait for the operation")
            )
        if wake := deletion_wait(engine, app):
            return CascadeProgress(wake=wake)
        problem, held = "", None
        try:
            waiting, held = await _delete(engine, app, request.render)
            seconds = holds.recheck_seconds(app, now()) if held else _RECHECK_SECONDS
            wake = Wake(seconds=seconds, summary=f"Delete: {waiting}") if waiting else None
        except TidewardError as error:
            problem = str(error)
            wake = Wake(seconds=_RETRY_SECONDS, summary="Delete: try again after an error")

        def report(latest: Obj) -> Obj:
            if held is not None:
                latest = holds.with_holds(latest, held, app["metadata"]["deletionTimestamp"], timestamp())
            return with_condition(latest, "DeletionError", problem, timestamp())

        if current := engine.plane.applications.get(*app_key(app)) if wake else None:
            await engine.applications.update(current, report)
        return CascadeProgress(wake=wake)


async def _delete(engine: Engine, app: Obj, render: Render | None) -> tuple[str, dict[ResourceKey, str]]:
    """Go through the stages. Returns what the deletion now waits for, if anything, and what is held."""
    try:
        engine.plane.resolve_destination(dig(app, "spec", "destination"))
    except UnknownClusterError:
        engine.events.record(
            app, "ResourceDeleted", "The cluster is unknown, so its objects stay", warning=True
        )
        await _drop(engine, app, finalizers.controller_finalizers(app))
        return "", {}
    if finalizers.keeps_objects(app):
        # Delete hooks belong to the deletion of the objects. One may have begun before that was called off.
        with contextlib.suppress(TidewardError):
            await _Cascade(
                engine, targets.locate(engine.plane, engine.destinations, app), render
            ).release_hooks()
        await _drop(engine, app, finalizers.controller_finalizers(app))
        return "", {}
    target = targets.locate(engine.plane, engine.destinations, app)
    if target.project.problems:
        raise DeletionError(f"project {target.project.name} cannot be enforced: {target.project.problems[0]}")
    deletion = _Cascade(engine, target, render)
    return await deletion.run(), deletion.held


async def _drop(engine: Engine, app: Obj, removed: list[str]) -> Obj | None:
    return await engine.applications.update(
        app, lambda latest: finalizers.without_finalizers(latest, removed)
    )


class _Cascade:
    def __init__(self, engine: Engine, target: Target, render: Render | None) -> None:
        self._engine = engine
        self._target = target
        self._render = render
        self._app = target.app
        self._key = app_key(target.app)
        asked = parse_timestamp(self._app["metadata"]["deletionTimestamp"])
        self._asked_at = int(asked.timestamp()) if asked else 0
        self._gate = DeleteGate(engine, target)
        self._writer = ClusterWriter(target, self._gate, lambda entry: engine.watchlist.saw(self._key, entry))
        self.held: dict[ResourceKey, str] = {}

    async def run(self) -> str:
        before, after = hooks.PRE_DELETE, hooks.POST_DELETE
        update, app = self._engine.applications.update, self._app
        if finalizers.has_hooks(app) and not finalizers.stage_of(app):
            # No hook runs for a deletion that may never be approved, or that is really a rename.
            rulings = await self._rulings()
            if waiting := self._stopped_by(rulings):
                return waiting
            moving = sum(ruling.handed_over for _, ruling in rulings)
            renamed = moving > sum(not ruling.keep and not hooks.is_hook(live) for live, ruling in rulings)
            if (
                begun := await update(app, lambda latest: finalizers.begun(latest, with_hooks=not renamed))
            ) is None:
                return ""
            app = begun
        stages: list[tuple[list[str], Callable[[], Awaitable[str]]]] = [
            ([names.PRE_DELETE_FINALIZER], lambda: self.run_hooks(before)),
            (finalizers.cascade_finalizers(app), self.delete_objects),
            ([names.POST_DELETE_FINALIZER], lambda: self.run_hooks(after)),
            ([finalizers.cleanup_finalizer(before)], lambda: self.clean_up(before)),
            ([finalizers.cleanup_finalizer(after)], lambda: self.clean_up(after)),
        ]
        for holding, stage in stages:
            if set(holding) & set(finalizers_of(app)):
                if finalizers.keeps_objects(app):
                    return "its objects are to stay after all"
                if waiting := await stage():
                    return waiting
                if (updated := await update(app, partial(finalizers.stage_done, removed=holding))) is None:
                    return ""
                app = updated
        self._engine.events.record(app, "ResourceDeleted", "The Application's deletion is complete")
        return ""

    async def delete_objects(self) -> str:
        rulings = await self._rulings()
        if waiting := self._stopped_by(rulings):
            return waiting
        objects = [live for live, ruling in rulings if ruling.allows and not self._outlives_us(live)]
        if not objects:
            return self._wait_for_approval()
        turn = max(map(_turn, objects))
        doomed = [live for live in objects if _turn(live) == turn]
        background = f"{names.RESOURCES_FINALIZER}/background" in finalizers_of(self._app)

        async def delete(live: Obj) -> None:
            await self._writer.release(live)
            if not is_deleting(live):
                await self._writer.delete(live, Route.CASCADE, "Background" if background else "Foreground")

        await map_limited(delete, doomed, _PARALLEL)
        more = f" and {len(doomed) - 1} more" if len(doomed) > 1 else ""
        return f"wave {turn[1]}: wait for {key_of(doomed[0]).short}{more} to be gone"

    async def _rulings(self) -> list[tuple[Obj, Ruling]]:
        return [(live, await self._gate.rule(live, Route.CASCADE)) for live in await self._tracked()]

    def _stopped_by(self, rulings: list[tuple[Obj, Ruling]]) -> str:
        """Note what is held. Returns what to wait for, if nothing may be deleted meanwhile."""
        stopped = any(ruling.stops_all for _, ruling in rulings)
        # What keeps a Namespace or a project in use is often among the objects that are about to go.
        settled = stopped or not any(ruling.allows and not is_deleting(live) for live, ruling in rulings)
        self.held = {key_of(live): ruling.hold for live, ruling in rulings if ruling.hold and settled}
        return self._wait_for_approval() if stopped else ""

    def _wait_for_approval(self) -> str:
        return f"wait for {names.DELETION_APPROVED} to delete {min(self.held).short}" if self.held else ""

    def _outlives_us(self, live: Obj) -> bool:
        """The Application's own project, once deleted, lingers until the Application has gone."""
        return is_deleting(live) and any(app_key(app) == self._key for app in self._gate.users_of(live))

    async def run_hooks(self, phase: str) -> str:
        """Create them all at once. A failed one is deleted, so that the next pass tries it again."""
        if self._render is None:
            raise DeletionError(
                f"the {phase} hooks cannot be rendered: see the Application's other conditions"
            )
        inventory = await take_inventory(self._target, await self._engine.renders.manifests(self._render))
        self._engine.watchlist.watch(self._key, self._target.destination, inventory.entries)
        wanted = [
            self._named(hook, phase) for hook in inventory.desired.hooks if hooks.runs_on_delete(hook, phase)
        ]
        waiting = []
        for hook in wanted:
            options = apply_options(self._app, hook, sync_options_of(self._app))
            if await self._writer.run_hook(hook, self._stamp(phase), options, "Foreground") == "blocked":
                waiting.append(hook)
        lives = await self._own_hooks(phase)
        verdicts = [await self._health(live) for live in lives]
        waiting += [live for live, verdict in zip(lives, verdicts, strict=True) if verdict == PROGRESSING]
        if waiting:
            return f"{phase}: wait for {key_of(waiting[0]).short}"
        if failed := [live for live, verdict in zip(lives, verdicts, strict=True) if verdict == DEGRADED]:
            await self._remove(failed)
            self._engine.watchlist.unwatch(self._key)  # The retry waits for its timer, not for this deletion.
            raise DeletionError(f"{phase} hook {key_of(failed[0]).short} failed, and will be tried again")
        return ""

    async def clean_up(self, phase: str) -> str:
        await self._tracked()
        lives = await self._own_hooks(phase)
        verdict = worst([await self._health(live) for live in lives])
        policy = {HEALTHY: hooks.ON_SUCCESS, DEGRADED: hooks.ON_FAILURE}.get(verdict)
        for live in lives:
            await self._writer.release(live)
        await self._remove([live for live in lives if policy in hooks.delete_policies(live)])
        return ""

    async def release_hooks(self) -> None:
        if any(
            entry.get("hook") for entry in dig(self._app, "status", "resources", default=[])
        ) or finalizers.stage_of(self._app):
            await self._tracked()
            for phase in finalizers.HOOK_FINALIZERS:
                for live in await self._own_hooks(phase):
                    await self._writer.release(live)

    async def _tracked(self) -> list[Obj]:
        """All that is marked for the Application and that the project permits, of whatever kind."""
        await self._target.destination.sweep_completely(since=self._asked_at, uses=recorded_kinds(self._app))
        inventory = await take_inventory(self._target, [])
        self._engine.watchlist.watch(self._key, self._target.destination, inventory.entries)
        return [pair.live for pair in inventory.pairs if pair.live]

    async def _own_hooks(self, phase: str) -> list[Obj]:
        stamp = self._stamp(phase)
        lives = (entry.load() for entry in self._target.destination.index.owned_by(self._target.instance))
        return [
            live
            for live in lives
            if annotations_of(live).get(names.HOOK_ATTEMPT) == stamp
            and (names.HOOK_FINALIZER in finalizers_of(live) or not is_deleting(live))
        ]

    async def _remove(self, lives: list[Obj]) -> None:
        for live in lives:
            await self._writer.release(live)
            await self._writer.delete(live, Route.HOOK, "Foreground", self._gate.is_ours)

    async def _health(self, live: Obj) -> str:
        health = await self._engine.checker.assess(live, self._target.settings)
        return health.status if health else HEALTHY

    def _stamp(self, phase: str) -> str:
        return f"{self._app['metadata']['uid']}/deletion/{phase}"

    def _named(self, hook: Obj, phase: str) -> Obj:
        named = generated_name(hook, phase, "delete", self._asked_at)
        return self._target.destination.tracking.stamp(named, self._target.instance, self._target.namespace)


def _turn(live: Obj) -> tuple[bool, int]:
    """The highest goes first."""
    return key_of(live).group_kind not in CONTAINER_KINDS, hooks.wave_of(live)
