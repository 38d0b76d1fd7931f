"""Deciding whether a comparison calls for an automated sync. Pure."""

from dataclasses import dataclass, field
from datetime import datetime

from tideward import names
from tideward.application import (
    automated_policy,
    has_multiple_sources,
    operation_running,
    operation_state,
    per_source,
    sources_of,
    sync_options_of,
)
from tideward.controlplane.settings import Settings
from tideward.objects import (
    Obj,
    annotations_of,
    dig,
    fingerprint,
    is_deleting,
    with_annotation,
    without_empty,
)
from tideward.reconcile.comparison import OUT_OF_SYNC, SYNCED, Comparison, Item
from tideward.reconcile.desired import Condition
from tideward.reconcile.messages import Render, Wake
from tideward.reconcile.status import namespace_metadata_changed
from tideward.reconcile.target import Target
from tideward.sync import operation
from tideward.sync.attempts import AttemptRecord, last_real_attempt, with_record
from tideward.sync.hooks import protection
from tideward.times import parse_timestamp

_DEFAULT_RETRY = {"limit": 5}
_MAX_NAMED = 500
"""A self-heal of more objects applies all, since the Application has no room for their list."""
_SETTING = "controller.self.heal"
_VARIABLE = "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL"


@dataclass
class Decision:
    operation: Obj | None = None
    wake: Wake | None = None
    conditions: list[Condition] = field(default_factory=list)
    drifted: list[Item] = field(default_factory=list)
    drift: str = ""
    repeats: int = 0
    """How many self-heals in a row have already mended this same drift."""
    synced_content: str = ""
    """Content that was found in sync without having been deployed: later differences from it are drift."""


def decide(app: Obj, target: Target, comparison: Comparison, render: Render, at: datetime) -> Decision:
    """`app` already has the status of this comparison."""
    policy, verdict = automated_policy(app), dig(app, "status", "sync", "status")
    if policy is None or operation_running(app) or is_deleting(app):
        return Decision()
    last = last_real_attempt(app)
    attempted = _already_attempted(app, last, render)
    # A superseded sync left steps undone, so its successor runs even if no object differs.
    unfinished = last is not None and last.superseded and verdict in (SYNCED, OUT_OF_SYNC)
    if verdict == SYNCED and not attempted and not unfinished:
        return Decision(synced_content=render.content_key)
    if verdict != OUT_OF_SYNC and not unfinished:
        return Decision()
    outstanding = [item for item in comparison.items if _is_outstanding(app, policy, item)]
    if not (outstanding or unfinished or namespace_metadata_changed(app)):
        return Decision()
    in_sync_before = annotations_of(app).get(names.SYNCED_CONTENT) == render.content_key
    if attempted and last and last.phase != operation.SUCCEEDED:
        message = (
            f"Failed last sync attempt to [{' '.join(last.revisions or render.revisions)}]: {last.message}\n"
            "Auto-sync has stopped until a commit changes this Application, or someone syncs it."
        )
        return Decision(conditions=[Condition("SyncError", message)])
    if _would_wipe_out(policy, comparison):
        message = (
            f"Skipping sync attempt to [{' '.join(render.revisions)}]: auto-sync will wipe out all resources"
        )
        return Decision(conditions=[Condition("SyncError", f"{message}; set allowEmpty if that is meant")])
    drifted = (attempted or in_sync_before) and not namespace_metadata_changed(app)
    if drifted and not policy.get("selfHeal"):
        return Decision()
    window = target.project.sync_window(app, manual=False, at=at)
    if not window.allowed:
        return Decision(wake=wake_at(window.next_change, at, "Wait for the sync window"))
    if drifted:
        return _self_heal(app, target.settings, outstanding, last, render, at)
    return Decision(operation=_operation(app, policy, render))


def carry_out(app: Obj, decision: Decision, render: Render, at: datetime) -> Obj:
    """The Application with the decision, but for its conditions, written into it."""
    if decision.synced_content:
        app = with_annotation(app, names.SYNCED_CONTENT, decision.synced_content)
    if decision.operation is None:
        return app
    app = {**app, "operation": decision.operation}
    if not operation.can_start(app, at):
        return app
    # Starting it in the same write as the status saves one.
    app = operation.started(app, at)
    app = operation.pinned(app, operation.subject_of(app), render)
    heals = dig(decision.operation, "sync", "autoHealAttemptsCount", default=0)
    return with_record(app, drift=decision.drift, heals=heals)


def wake_at(moment: datetime | None, at: datetime, summary: str) -> Wake | None:
    return Wake(seconds=max((moment - at).total_seconds(), 0), summary=summary) if moment else None


def self_heal_delay(settings: Settings, repeats: int) -> float:
    """Seconds from the end of the last sync, when this same drift has already been mended `repeats` times."""
    least = settings.param_seconds(f"{_SETTING}.timeout.seconds", f"{_VARIABLE}_TIMEOUT_SECONDS", default=5)
    first = settings.param_seconds(
        f"{_SETTING}.backoff.timeout.seconds", f"{_VARIABLE}_BACKOFF_TIMEOUT_SECONDS", default=2
    )
    factor = settings.param_seconds(f"{_SETTING}.backoff.factor", f"{_VARIABLE}_BACKOFF_FACTOR", default=3)
    backoff: float = first * factor ** min(repeats - 1, 32) if repeats else 0
    return max(least, min(backoff, _backoff_cap(settings)))


def drift_memory_seconds(settings: Settings) -> float:
    """A drift that returns later than this after its self-heal counts as a new one."""
    return 2 * _backoff_cap(settings)


def _backoff_cap(settings: Settings) -> float:
    return settings.param_seconds(
        f"{_SETTING}.backoff.cap.seconds", f"{_VARIABLE}_BACKOFF_CAP_SECONDS", default=300
    )


def _already_attempted(app: Obj, last: AttemptRecord | None, render: Render) -> bool:
    if last is None or last.superseded:
        return False
    if not last.sources_key:
        # It failed before anything was rendered, so only what it asked for can be compared.
        asked = operation.subject_of(app)
        return (asked.revisions, asked.sources) == (render.revisions, sources_of(app))
    same_commit = (last.revisions, last.sources_key) == (render.revisions, fingerprint(sources_of(app)))
    return same_commit or last.content_key == render.content_key


def _is_outstanding(app: Obj, policy: Obj, item: Item) -> bool:
    if item.status in ("", SYNCED):
        return False
    if not item.requires_pruning:
        return True
    kept = protection(item.pair.live, "Prune", sync_options_of(app))
    return bool(policy.get("prune")) and not kept and not is_deleting(item.pair.live)


def _would_wipe_out(policy: Obj, comparison: Comparison) -> bool:
    listed = [item for item in comparison.items if item.status]
    wiped = bool(listed) and all(item.requires_pruning for item in listed)
    return wiped and bool(policy.get("prune")) and not policy.get("allowEmpty")


def _self_heal(
    app: Obj, settings: Settings, items: list[Item], last: AttemptRecord | None, render: Render, at: datetime
) -> Decision:
    drift = fingerprint(
        [[*i.pair.key, sorted(c.pointer for c in i.diff.changes) if i.diff else None] for i in items]
    )
    ended = parse_timestamp(last.finished_at if last else operation_state(app).get("finishedAt"))
    since = (at - ended).total_seconds() if ended else float("inf")
    repeats = last.heals if last and last.drift == drift and since < drift_memory_seconds(settings) else 0
    decision = Decision(drifted=items, drift=drift, repeats=repeats)
    next_second = 0 if operation.can_start(app, at) else 1.005 - at.microsecond / 1e6
    if (left := max(self_heal_delay(settings, repeats) - since, next_second)) > 0:
        decision.wake = Wake(seconds=left, summary="Self-heal delay")
        return decision
    decision.operation = _operation(app, automated_policy(app) or {}, render)
    if len(items) <= _MAX_NAMED:
        decision.operation["sync"]["resources"] = [without_empty(item.pair.key._asdict()) for item in items]
    else:
        decision.operation["sync"]["syncStrategy"] = {"apply": {}}
    decision.operation["sync"]["autoHealAttemptsCount"] = repeats + 1
    return decision


def _operation(app: Obj, policy: Obj, render: Render) -> Obj:
    multiple = has_multiple_sources(app)
    sync = {
        **per_source("source", sources_of(app), multiple=multiple),
        **per_source("revision", render.revisions, multiple=multiple),
        **without_empty({"prune": policy.get("prune"), "syncOptions": sync_options_of(app)}),
    }
    retry = dig(app, "spec", "syncPolicy", "retry", default=_DEFAULT_RETRY)
    return {"sync": sync, "initiatedBy": {"automated": True}, "retry": retry}
