"""Reading Applications, and writing them without losing anyone else's change."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from tideward.controlplane.plane import ControlPlane
from tideward.errors import TidewardError
from tideward.kube.client import JSON_PATCH, ApiError, ReadOnlyError
from tideward.kube.resources import APPLICATIONS
from tideward.kube.watch import is_newer, version_of
from tideward.model.conditions import with_condition
from tideward.model.size import with_bounded_results
from tideward.model.status import status_of
from tideward.notifications.outbox import with_notifications
from tideward.notifications.triggers import with_triggered
from tideward.objects import AppKey, Obj, app_key, dig
from tideward.tasks import map_limited
from tideward.times import timestamp

_TRIES = 10
_TELLING_FIELDS = ("/metadata/generation", "/status/operationState/startedAt", "/status/operationState/phase")
CONTROLLER_WARNING = "ControllerWarning"
BRIDGE_WARNING = "BridgeWarning"

_LOOK_SECONDS = 2.0
_WRITERS = 4


class Applications:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane

    async def read(self, name: AppKey, *, at_least: str = "") -> Obj | None:
        """From the watch, unless that lacks the Application or is behind the given resourceVersion."""
        app = self.plane.applications.get(*name)
        if app is None or (at_least and is_newer(at_least, version_of(app))):
            return await self.fetch(name)
        return app

    async def fetch(self, name: AppKey) -> Obj | None:
        """From the API server."""
        if not self.plane.serves_namespace(name[0]):
            return None
        app = await self.plane.kube.get(APPLICATIONS, *name)
        if app is not None:
            self.plane.applications.feed(app)
        return app

    async def update(self, app: Obj, *changes: Callable[[Obj], Obj | None]) -> Obj | None:
        """Make the changes in one write, guarded by resourceVersion; on a conflict, ask them again.

        The notifications that each gives rise to are queued in the same write.
        Returns the Application as stored, or None if it is gone or a change gave up by returning None.
        """
        name, uid = app_key(app), dig(app, "metadata", "uid")
        for _ in range(_TRIES):
            changed = app
            for change in changes:
                if (result := change(changed)) is None:
                    return None
                changed = await with_triggered(self.plane, changed, with_notifications(changed, result))
            if not (patch := list(_patch(app, with_bounded_results(changed), ""))):
                return app
            try:
                stored = await self.plane.kube.patch(
                    APPLICATIONS, *name, [*_guards(app), *patch], content_type=JSON_PATCH
                )
            except ApiError as error:
                # A patch that no longer fits the stored object is refused as invalid, not as a conflict.
                if error.status not in (404, 409, 422):
                    raise
                current = await self.fetch(name)
                if current is None or dig(current, "metadata", "uid") != uid:
                    return None
                if _guards(current) == _guards(app):
                    raise
                app = current
            else:
                self.plane.applications.feed(stored)
                return stored
        raise ApiError(409, "Conflict", f"Application {name[1]} kept changing while it was being written")

    async def set_condition(self, app: Obj, kind: str, message: str) -> None:
        """An empty message clears it."""
        await self.update(app, lambda current: with_condition(current, kind, message, timestamp()))


def _guards(app: Obj) -> list[Obj]:
    """After a restore of etcd, the same resourceVersion can be given to another state of the Application."""
    return [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version_of(app)},
        *(
            {"op": "test", "path": path, "value": value}
            for path in _TELLING_FIELDS
            if (value := dig(app, *path.split("/")[1:])) is not None
        ),
    ]


def _patch(old: Obj, new: Obj, path: str) -> Iterator[Obj]:
    """A JSON patch, since a merge patch would drop the nulls that Helm values may hold."""
    for name in old.keys() | new.keys():
        here = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
        before, after = old.get(name), new.get(name)
        if name not in new:
            yield {"op": "remove", "path": here}
        elif isinstance(before, dict) and isinstance(after, dict):
            if before is not after:
                yield from _patch(before, after, here)
        elif name not in old or before != after:
            yield {"op": "add", "path": here, "value": after}


async def publish_warnings(
    plane: ControlPlane, condition: str, problems: Callable[[], list[str]], relies: Callable[[Obj], bool]
) -> None:
    """Keep that condition on each Application that `relies`. Its workflow may not be running."""
    applications = Applications(plane)
    message, changed = "", set[AppKey]()
    shown_under: object = None
    """The configuration under which all had the message. It decides who relies on this process."""

    async def show(app: Obj) -> None:
        nonlocal shown_under
        try:
            await applications.set_condition(app, condition, message)
        except ReadOnlyError:
            pass
        except TidewardError:
            shown_under = None

    def note(_old: Obj | None, new: Obj | None) -> None:
        # A restore or a move between shards can bring a condition that this process never wrote.
        if new:
            changed.add(app_key(new))

    with contextlib.ExitStack() as stack:
        stack.callback(plane.applications.subscribe(note))
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            found = problems()
            wanted = f"The status may be out of date: {'; '.join(found)}" if found else ""
            if (wanted, plane.config_version) != (message, shown_under):
                apps = plane.applications.items()
            else:
                apps = [app for key in changed if (app := plane.applications.get(*key))]
            message, shown_under = wanted, plane.config_version
            changed.clear()
            with contextlib.suppress(TidewardError):
                apps = [app for app in apps if status_of(app).condition(condition).message != message]
                await map_limited(show, [app for app in apps if relies(app)], _WRITERS)
