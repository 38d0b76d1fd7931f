"""An Application's `status`, as Argo CD writes it. Pure."""

from collections.abc import Iterable

from tideward import names
from tideward.application import (
    has_multiple_sources,
    operation_running,
    operation_state,
    per_source,
    sources_of,
    sync_options_of,
)
from tideward.health.builtin import children
from tideward.health.status import HEALTHY, MISSING, UNKNOWN, worst
from tideward.objects import Obj, annotations_of, dig, group_version, key_from, without_empty
from tideward.reconcile.comparison import OUT_OF_SYNC, SYNCED, Comparison, Item
from tideward.reconcile.desired import Condition
from tideward.reconcile.messages import Render
from tideward.reconcile.size import bounded_resources
from tideward.sync.hooks import is_hook, object_options, option_value, wave_of

APPLICATION_KIND = ("argoproj.io", "Application")
DELETION_HELD = "DeletionHeldWarning"
DELETION_CONDITIONS = ("DeletionError", DELETION_HELD)
"""A sync or a cascade sets and clears these, so a comparison leaves them."""
_NAMED_CAUSES = 3
_MAX_CAUSE = 300
_MAX_MESSAGE = 8000


def compared_status(app: Obj, comparison: Comparison, render: Render | None, at: str) -> Obj:
    """The status after a comparison. Conditions, the summary and `reconciledAt` are set apart."""
    status = _with_verdict(app, render, _sync_verdict(app, comparison), _health_verdict(app, comparison), at)
    resources = [_resource(app, item, failed=comparison.failed) for item in comparison.items]
    if comparison.failed:
        # The list says which kinds to watch, so a failure must not shorten it.
        listed = {item.pair.key for item in comparison.items}
        resources += [entry for entry in _unknown_resources(app) if key_from(entry) not in listed]
        resources.sort(key=lambda entry: str(key_from(entry)))
    return without_empty({**status, "resources": bounded_resources(resources)})


def unknown_status(app: Obj, render: Render | None, at: str) -> Obj:
    """The status when the spec is invalid or the cluster cannot be read."""
    status = _with_verdict(app, render, UNKNOWN, {"status": UNKNOWN}, at)
    return without_empty({**status, "resources": _unknown_resources(app)})


def with_conditions(
    status: Obj, conditions: Iterable[Condition], at: str, *, keep: Iterable[str] = ()
) -> Obj:
    """Replace the conditions, but for the types in `keep`. One that is unchanged keeps its time."""
    old = {Condition(c["type"], c["message"]): c for c in status.get("conditions") or []}
    wanted = {Condition(c.type, c.message[:_MAX_MESSAGE]) for c in conditions}
    wanted |= {condition for condition in old if condition.type in keep}
    listed = [old.get(c) or {**c._asdict(), "lastTransitionTime": at} for c in sorted(wanted)]
    return without_empty({**status, "conditions": listed})


def with_condition(app: Obj, kind: str, message: str, at: str) -> Obj:
    """The Application with this one type of condition set or, given no message, cleared."""
    status = app.get("status") or {}
    others = {c["type"] for c in status.get("conditions") or []} - {kind}
    wanted = [Condition(kind, message)] if message else []
    return {**app, "status": with_conditions(status, wanted, at, keep=others)}


def _with_verdict(app: Obj, render: Render | None, sync: str, health: Obj, at: str) -> Obj:
    status = {k: v for k, v in (app.get("status") or {}).items() if k != "resourceHealthSource"}
    multiple = has_multiple_sources(app)
    sources = [source for source in sources_of(app) if source.get("repoURL")]
    compared_to = {
        **per_source("source", sources, multiple=multiple),
        "destination": dig(app, "spec", "destination", default={}),
        **without_empty({"ignoreDifferences": dig(app, "spec", "ignoreDifferences")}),
    }
    revisions = per_source("revision", render.revisions if render else [], multiple=multiple)
    status["sync"] = {"status": sync, "comparedTo": compared_to, **revisions}
    if render and render.source_types:
        status.pop("sourceType" if multiple else "sourceTypes", None)
        status |= per_source("sourceType", render.source_types, multiple=multiple)
    unchanged = dig(status, "health", "status") == health["status"]
    since = dig(status, "health", "lastTransitionTime") if unchanged else None
    status["health"] = {**health, "lastTransitionTime": since or at}
    return status


def _unknown_resources(app: Obj) -> list[Obj]:
    return [
        {**{k: v for k, v in entry.items() if k not in ("health", "requiresPruning")}, "status": UNKNOWN}
        for entry in dig(app, "status", "resources", default=[])
    ]


def _sync_verdict(app: Obj, comparison: Comparison) -> str:
    if comparison.failed:
        return UNKNOWN
    # A forbidden object makes the Application OutOfSync, so that a sync can say why it is refused.
    differs = any(item.spoils_sync or item.status == UNKNOWN for item in comparison.items)
    return OUT_OF_SYNC if differs or namespace_metadata_changed(app) else SYNCED


def namespace_metadata_changed(app: Obj) -> bool:
    wanted = dig(app, "spec", "syncPolicy", "managedNamespaceMetadata")
    result = operation_state(app).get("syncResult")
    return wanted is not None and result is not None and wanted != result.get("managedNamespaceMetadata")


def _health_verdict(app: Obj, comparison: Comparison) -> Obj:
    items = [i for i in comparison.items if not is_hook(i.pair.live) and not i.pair.is_skipped]
    if items and all(item.pair.live is None for item in items):
        return {"status": MISSING}
    judged = [(item.pair.key, item.health) for item in items if item.health and _counts(app, item)]
    status = worst(health.status for _, health in judged)
    if status == HEALTHY:
        return {"status": status}
    causes = [
        f"{'/'.join(filter(None, key[:2]))}:{'/'.join(filter(None, key[2:]))}"
        + (f" ({health.message[:_MAX_CAUSE]})" if key.group_kind in children.KINDS and health.message else "")
        for key, health in judged
        if health.status == status
    ]
    more = f" and {len(causes) - _NAMED_CAUSES} more" if len(causes) > _NAMED_CAUSES else ""
    return {"status": status, "message": f"Caused by {', '.join(causes[:_NAMED_CAUSES])}{more}"}


def _counts(app: Obj, item: Item) -> bool:
    live = item.pair.live
    if live is None:
        return item.is_needed and not operation_running(app)  # A sync may be about to create it.
    if annotations_of(live).get(names.IGNORE_HEALTHCHECK) == "true":
        return False
    if item.pair.key.group_kind == APPLICATION_KIND:
        itself = dig(live, "metadata", "uid") == dig(app, "metadata", "uid")
        return not itself and item.health is not None and item.health.status not in (MISSING, UNKNOWN)
    return True


def _resource(app: Obj, item: Item, *, failed: bool) -> Obj:
    pair = item.pair
    options = object_options(pair.live), sync_options_of(app)
    confirm = "confirm" in (option_value("Delete", *options), option_value("Prune", *options))
    return without_empty(
        {
            **pair.key._asdict(),
            "version": group_version(pair.obj)[1],
            "status": item.status,
            "health": item.health and item.health.as_dict(),
            "hook": pair.is_live_hook,
            "requiresPruning": item.requires_pruning and not failed and not pair.is_live_hook,
            "requiresDeletionConfirmation": confirm and pair.live is not None,
            "syncWave": wave_of(pair.obj),
        }
    )
