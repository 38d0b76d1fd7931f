"""What can hold up or cut short an operation that has started: windows, pauses, dependencies, deadlines."""

from datetime import datetime
from typing import NamedTuple

from tideward import names
from tideward.application import operation_state
from tideward.controlplane.settings import Settings
from tideward.objects import Obj
from tideward.policies.dependency_gate import blocked_by
from tideward.policies.options import duration_option
from tideward.policies.pause import active_pause
from tideward.reconcile.engine import Engine
from tideward.reconcile.target import Target
from tideward.sync import operation
from tideward.times import now, parse_timestamp

_LONGEST_WAIT = 3600.0


class Closed(NamedTuple):
    message: str
    summary: str
    seconds: float = _LONGEST_WAIT


def closed_window(target: Target) -> Closed | None:
    started = parse_timestamp(operation_state(target.app).get("startedAt"))
    manual = not operation.is_automated(target.app)
    window = target.project.sync_window(target.app, manual=manual, at=now(), started_at=started)
    if window.allowed:
        return None
    return Closed(
        "Sync operation blocked by sync window", "Wait for the sync window", _until(window.next_change)
    )


async def before_first_step(engine: Engine, app: Obj) -> Closed | None:
    """Also a retry waits here, and a sync that an ApplicationSet or a person asked for."""
    if operation.is_automated(app) and (pause := active_pause(engine.plane, app, now())):
        return Closed(pause.message, "Paused", _until(pause.until))
    # The way back must stay open while a dependency is down.
    if operation.sync_of(app).get("dryRun") or operation.is_rollback(app):
        return None
    blocked = await blocked_by(engine, app)
    return Closed(*blocked) if blocked else None


def seconds_to_timeout(app: Obj, settings: Settings) -> float:
    limit = duration_option(app, names.SYNC_TIMEOUT) or settings.sync_timeout_seconds
    started = parse_timestamp(operation_state(app).get("startedAt"))
    return limit - (now() - started).total_seconds() if limit and started else float("inf")


def timeout_cause(app: Obj) -> str:
    return (
        f"the sync timeout in {names.SYNC_TIMEOUT}"
        if duration_option(app, names.SYNC_TIMEOUT)
        else "controller sync timeout"
    )


def _until(moment: datetime | None) -> float:
    return min((moment - now()).total_seconds(), _LONGEST_WAIT) if moment else _LONGEST_WAIT
