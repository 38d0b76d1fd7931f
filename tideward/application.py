"""Pure readers of an Application resource."""

from collections.abc import Mapping

from tideward import names
from tideward.objects import Obj, ResourceKey, annotations_of, dig, key_from, name_of, namespace_of

RUNNING_PHASES = ("Running", "Terminating")
_TRUE = ("true", "True", "TRUE", "t", "T", "1")


def project_of(app: Obj) -> str:
    return str(dig(app, "spec", "project") or "default")


def qualified_name(app: Obj) -> str:
    return f"{namespace_of(app)}/{name_of(app)}"


def instance_name(app: Obj, control_namespace: str) -> str:
    """The name by which the Application's objects are tracked."""
    namespace = namespace_of(app)
    return name_of(app) if namespace in ("", control_namespace) else f"{namespace}_{name_of(app)}"


def split_instance_name(instance: str, control_namespace: str) -> tuple[str, str]:
    """The namespace and name behind an instance name."""
    namespace, _, name = instance.rpartition("_")
    return namespace or control_namespace, name


def has_multiple_sources(app: Obj) -> bool:
    return bool(dig(app, "spec", "sources")) and not dig(app, "spec", "sourceHydrator")


def sources_of(app: Obj) -> list[Obj]:
    """The sources to render: a hydrator's sync source, else `sources`, else `source`."""
    if hydrator := dig(app, "spec", "sourceHydrator"):
        return [
            {
                "repoURL": dig(hydrator, "syncSource", "repoURL") or dig(hydrator, "drySource", "repoURL"),
                "path": dig(hydrator, "syncSource", "path"),
                "targetRevision": dig(hydrator, "syncSource", "targetBranch"),
            }
        ]
    return sources_in(app.get("spec"))


def sources_in(record: Obj | None) -> list[Obj]:
    """The `sources` or `source` of a spec, an operation, a sync result or a history entry."""
    single = dig(record, "source")
    return list(dig(record, "sources") or ([single] if single else []))


def revisions_in(record: Obj | None) -> list[str]:
    """The `revisions` or `revision` of a sync status, an operation, a result or a history entry."""
    single = dig(record, "revision")
    return list(dig(record, "revisions") or ([single] if single else []))


def ref_of(source: Obj) -> tuple[str, ...]:
    """What decides the revision that a source resolves to."""
    return tuple(source.get(name) or "" for name in ("repoURL", "chart", "targetRevision", "tagPrefix"))


def per_source(field: str, values: list[object] | list[str] | list[Obj], *, multiple: bool) -> Obj:
    """A value for each source, under the singular or plural field as Argo CD writes it."""
    if not values:
        return {}
    return {f"{field}s": values} if multiple else {field: values[0]}


def destination_namespace(app: Obj) -> str:
    return str(dig(app, "spec", "destination", "namespace", default=""))


def automated_policy(app: Obj) -> Obj | None:
    """`syncPolicy.automated` if auto-sync is on. An empty block is on."""
    policy = dig(app, "spec", "syncPolicy", "automated")
    return policy if isinstance(policy, dict) and policy.get("enabled") is not False else None


def sync_options_of(app: Obj) -> list[str]:
    return list(dig(app, "spec", "syncPolicy", "syncOptions", default=[]))


def declared_keys(app: Obj) -> list[ResourceKey]:
    """The objects that its sources had when it was last compared, but for hooks."""
    entries = dig(app, "status", "resources", default=[])
    return [key_from(each) for each in entries if each.get("status") and not each.get("requiresPruning")]


def operation_state(app: Obj | None) -> Obj:
    state: Obj = dig(app, "status", "operationState", default={})
    return state


def operation_running(app: Obj) -> bool:
    """Whether an operation is requested or under way."""
    return bool(app.get("operation")) or operation_state(app).get("phase") in RUNNING_PHASES


def asks_to_be_skipped(annotations: Mapping[str, str]) -> bool:
    return annotations.get(names.SKIP_RECONCILE) in _TRUE


def skips_reconcile(obj: Obj) -> bool:
    """Whether an Application or a cluster Secret asks the controller to leave it alone.

    With `take-over` beside it, the request is meant only for an Argo CD that runs on the same resources.
    """
    annotations = annotations_of(obj)
    return asks_to_be_skipped(annotations) and annotations.get(names.TAKE_OVER) not in _TRUE
