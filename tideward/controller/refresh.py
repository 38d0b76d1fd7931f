"""The second step of a refresh: compare, and hand the findings on to be recorded."""

import asyncio
import contextlib
import time
from functools import partial

from tideward.controller import recording
from tideward.controller.check import STEP_SECONDS
from tideward.controller.recording import Findings, Recorder
from tideward.errors import TidewardError
from tideward.kube.client import ApiError
from tideward.metrics import counters
from tideward.model.conditions import Condition
from tideward.model.messages import Checked, CompareInput, Verdict
from tideward.objects import Obj, app_key, dig, namespace_of, uid_of
from tideward.policies.dependencies import dependency_keys
from tideward.policies.gate_state import gating_of
from tideward.reconcile.comparison import compare, hold_flapping
from tideward.reconcile.inventory import find_orphans, release_pairs, take_inventory
from tideward.reconcile.live_state import LiveState
from tideward.reconcile.publisher import Publisher
from tideward.reconcile.renders import RenderLostError, Renders, RenderUnavailableError, request_key
from tideward.reconcile.shard import Shard
from tideward.reconcile.target import InvalidSpecError, Target
from tideward.sources.service import SourceError
from tideward.tasks import count_failure
from tideward.tree.build import crash_loops, summarize

_ORPHAN_MAX_AGE = 90.0
_FINISH_SECONDS = 2.0


class _StaleError(Exception):
    """The Application or the store changed since the render was made."""


async def refresh(
    shard: Shard, live: LiveState, renders: Renders, request: CompareInput, record: Recorder
) -> Verdict:
    key, checked, render = request.app.key, request.checked, request.render
    async with live.watchlist.working_on(key):
        app = await shard.read(key)
        if app is None or app["metadata"]["uid"] != checked.uid or not shard.reconciles(app):
            return Verdict(stale=True)
        findings = Findings(app, checked, render, shard.plane.config_version)
        if render:
            renders.set_latest(key, render)
        try:
            await _examine(live, renders, findings)
        except _StaleError:
            return Verdict(stale=True)
        return await _recorded(findings, record)


async def finish_with_comparison(
    shard: Shard, live: LiveState, renders: Renders, app: Obj, finished: Obj
) -> Verdict | None:
    """Write the end of a sync together with the comparison that would follow. None if it is still unwritten.

    The caller is `working_on` the Application. Whatever may be slow, or is in doubt, is left to a refresh.
    """
    render = renders.latest(app_key(app))
    if not render or render.failure or render.looks_up or gating_of(shard.plane, app) or dependency_keys(app):
        return None
    checked = Checked(state="active", uid=uid_of(app))
    findings = Findings(finished, checked, render, shard.plane.config_version, unfinished=app)
    with contextlib.suppress(_StaleError, TimeoutError, ApiError):
        async with asyncio.timeout(_FINISH_SECONDS):
            await _examine(live, renders, findings)
        if findings.comparison:
            verdict = await _recorded(findings, partial(recording.record, shard, renders.sources))
            return None if verdict.stale else verdict
    return None


async def _recorded(findings: Findings, record: Recorder) -> Verdict:
    verdict = await record(findings)
    if findings.target and not verdict.operation:
        release_pairs(findings.target)
    return verdict


async def _examine(live: LiveState, renders: Renders, findings: Findings) -> None:
    started = time.monotonic()
    await _compare_or_say_why(live, renders, findings)
    server = findings.target.cluster.server if findings.target else ""
    counters.observe_reconcile(namespace_of(findings.app), server, started)


async def _compare_or_say_why(live: LiveState, renders: Renders, findings: Findings) -> None:
    key = app_key(findings.app)
    try:
        findings.target = live.validate(findings.app)
        async with asyncio.timeout(STEP_SECONDS):
            await _compare(findings.target, renders, live.publisher, findings)
        return
    except _StaleError:
        raise
    except InvalidSpecError as error:
        findings.conditions = [Condition("InvalidSpecError", problem) for problem in error.problems]
        await live.hide_if_forbidden(findings.app)
    except TidewardError as error:
        kind = "ComparisonError" if findings.target else "UnknownError"
        prefix = "Failed to load live state: " if isinstance(error, ApiError) else ""
        findings.conditions = [Condition(kind, f"{prefix}{error}")]
        findings.retry = (isinstance(error, ApiError) or findings.render is None) and not (
            findings.target and findings.target.destination.live.error
        )
    except Exception as error:
        # The last verdict must not stay, and whoever asked for this refresh needs an answer.
        cause = count_failure("comparison", error)
        findings.conditions, findings.retry = (
            [Condition("UnknownError", f"The comparison failed: {cause}")],
            True,
        )
    findings.comparison = None
    live.publisher.forget(key)
    if findings.target:
        live.watchlist.watch_for_recovery(key, findings.target.destination)
    else:
        live.watchlist.unwatch(key)


async def _compare(target: Target, renders: Renders, publisher: Publisher, findings: Findings) -> None:
    key, checked, render, render_error = app_key(target.app), findings.checked, findings.render, ""
    await target.destination.live.ready()
    # Settings that would have stopped the render are reported from here.
    _ = target.settings.reconciliation_seconds, target.settings.hard_reconciliation_seconds
    # A cluster that has answered since the check is no cause to report.
    failure = renders.failures.pop(key, None)
    if render is None and failure and not isinstance(failure, ApiError | InvalidSpecError):
        raise failure
    if render is None or render.request_key != request_key(target.render_request()):
        raise _StaleError
    try:
        manifests = await renders.manifests(render)
    except RenderLostError as error:
        if not checked.full:
            raise _StaleError from None
        manifests, render_error, findings.retry = [], str(error), True
    except SourceError as error:
        manifests, render_error = [], str(error)
        findings.retry = isinstance(error, RenderUnavailableError)
    inventory = await take_inventory(target, manifests)
    # A sweep that ended during the inventory had nobody to wake.
    swept = target.destination.swept_kinds.get(target.instance, ())
    target.destination.live.watch_soon(target.destination.watchable(swept))
    children = target.destination.kinds_below({entry.uid for entry in inventory.entries.values() if entry})
    target.destination.live.watch_soon(children)
    if checked.hard:
        with contextlib.suppress(ApiError):  # They only fill the tree.
            await target.destination.live.watch(children)
    comparison = await compare(target, inventory, render_error=render_error, hard=checked.hard)
    if await renders.secrets_changed(render, target.lookups):
        raise _StaleError  # A password that was set since the check would pass for drift.
    hold_flapping(comparison, lambda resource: target.watchlist.held_health(key, resource))
    findings.comparison, findings.conditions = comparison, comparison.conditions
    findings.conditions += [
        Condition("WatchWarning", f"Changes in the cluster may show late: {problem}")
        for problem in target.destination.problems({each.group_kind for each in inventory.entries})
    ]
    findings.desired = None if render_error else inventory.desired
    invalid = any(condition.type == "InvalidSpecError" for condition in inventory.conditions)
    findings.retry |= comparison.failed and not render_error and not invalid
    max_age = (
        0 if checked.refresh_request else min(_ORPHAN_MAX_AGE, target.settings.reconciliation_seconds / 2)
    )
    orphans = await find_orphans(
        target, set(inventory.entries), max_age=max_age if checked.full else float("inf")
    )
    looked_up = await renders.looked_up(render)
    tree = await publisher.publish(target, comparison, orphans, looked_up, anew=checked.full)
    findings.conditions = [Condition(kind, publisher.masked(key, text)) for kind, text in findings.conditions]
    for item in comparison.items:
        item.health = publisher.masked_health(key, item.health)
    comparison.crash_loops = crash_loops(tree)
    findings.summary = summarize(tree, target.app)
    warns = dig(target.project.spec, "orphanedResources", "warn")
    if warns and (count := len(tree.get("orphanedNodes") or ())):
        findings.conditions.append(
            Condition("OrphanedResourceWarning", f"Application has {count} orphaned resources")
        )
