"""Which changes of an Application call for a refresh. Pure.

Changes are told by content: status writes raise `generation` too, and a terminate is a status write.
"""

from tideward import names
from tideward.application import operation_running, operation_state, sources_in, sources_of
from tideward.kube.watch import version_of
from tideward.objects import Obj, annotations_of, dig, is_deleting, labels_of
from tideward.reconcile.check import refresh_request
from tideward.reconcile.messages import Hint
from tideward.sync.finalizers import controller_finalizers, keeps_objects

_ANSWERED = {names.REFRESH, names.REFRESH_TIMESTAMP}


def hint_for_change(old: Obj | None, new: Obj, at: float) -> Hint | None:
    """None for the controller's own writes."""
    if (
        old is None
        or dig(old, "metadata", "uid") != dig(new, "metadata", "uid")
        or sources_of(old) != sources_of(new)
    ):
        return Hint(refs_after=at, version=version_of(new))
    if old.get("spec") != new.get("spec") or (dig(old, "status", "sync") and not dig(new, "status", "sync")):
        return Hint(poll=True, version=version_of(new))
    before, after = operation_state(old), operation_state(new)
    # The controller starts an automated sync in the same write that requests it.
    requested = new.get("operation") not in (None, old.get("operation")) and after.get("phase") != "Running"
    changed = (
        requested
        or refresh_request(new) not in ("", refresh_request(old))
        or (after.get("phase") == "Terminating" and before.get("phase") != "Terminating")
        or (before and not after)
        or is_deleting(old) != is_deleting(new)
        or (
            is_deleting(new)
            and keeps_objects(new)
            and bool(controller_finalizers(new))
            and not keeps_objects(old)
        )
        or labels_of(old) != labels_of(new)
        or _others_annotations(old) != _others_annotations(new)
    )
    return Hint(version=version_of(new)) if changed else None


def is_waited_on(app: Obj) -> bool:
    """Whether someone is waiting for this Application, so that it goes first after a restart."""
    compared = sources_in(dig(app, "status", "sync", "comparedTo"))
    return (
        operation_running(app)
        or is_deleting(app)
        or bool(refresh_request(app))
        or compared != sources_of(app)
    )


def has_error(app: Obj) -> bool:
    return any(c.get("type", "").endswith("Error") for c in dig(app, "status", "conditions", default=[]))


def _others_annotations(app: Obj) -> dict[str, str]:
    ignored = names.CONTROLLER_ANNOTATIONS | _ANSWERED
    return {name: value for name, value in annotations_of(app).items() if name not in ignored}
