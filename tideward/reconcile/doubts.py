"""Saying on the Applications that a process which they rely on is in trouble.

These conditions are written directly, since the trouble may be that no workflow runs.
"""

import asyncio
import contextlib
from collections.abc import Callable

from tideward.concurrency import map_limited
from tideward.controlplane.plane import ControlPlane
from tideward.errors import TidewardError
from tideward.objects import Obj, dig
from tideward.reconcile.applications import Applications
from tideward.reconcile.status import with_condition
from tideward.times import timestamp

CONTROLLER_WARNING = "ControllerWarning"
BRIDGE_WARNING = "BridgeWarning"

_LOOK_SECONDS = 2.0
_WRITERS = 4


async def show_doubts(
    plane: ControlPlane, condition: str, troubles: Callable[[], list[str]], relies: Callable[[Obj], bool]
) -> None:
    """Keep that condition on each Application that `relies` for as long as there are troubles."""
    applications = Applications(plane)
    message, settled, seen = "", False, -1

    async def show(app: Obj) -> None:
        nonlocal settled
        try:
            await applications.update(app, lambda now: with_condition(now, condition, message, timestamp()))
        except TidewardError:
            settled = False

    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        found = troubles()
        wanted = f"The status may be out of date: {'; '.join(found)}" if found else ""
        # A restore or a move between shards can bring a condition that this process never wrote.
        if settled and (wanted, plane.applications.changes) == (message, seen):
            continue
        message, settled, seen = wanted, True, plane.applications.changes
        with contextlib.suppress(TidewardError):
            apps = [app for app in plane.applications.items() if _shown(app, condition) != message]
            await map_limited(show, [app for app in apps if relies(app)], _WRITERS)


def _shown(app: Obj, condition: str) -> str:
    conditions = dig(app, "status", "conditions") or ()
    return next((each.get("message", "") for each in conditions if each.get("type") == condition), "")
