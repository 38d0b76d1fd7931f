"""The first step of a refresh: is the Application ours and valid, and what is to be rendered?"""

import asyncio
import random
import time

from tideward import names
from tideward.application import project_of, skips_reconcile, sources_of
from tideward.controlplane.clusters import DestinationError
from tideward.controlplane.settings import Settings, SettingsError
from tideward.objects import Obj, annotations_of, dig
from tideward.reconcile import target as targets
from tideward.reconcile.confirmation import confirm, rest_of
from tideward.reconcile.engine import Engine, app_key
from tideward.reconcile.messages import Checked, CheckInput, Hint, Render, Verdict
from tideward.reconcile.renders import request_key
from tideward.times import parse_timestamp

STEP_SECONDS = 600.0
"""The deadline of a check or a comparison. Each of their requests has a far shorter one."""
_FALLBACK_POLL_SECONDS = 180.0


async def check(engine: Engine, request: CheckInput) -> Checked:
    """Problems are left for the comparison to report: here they only mean that nothing is rendered."""
    key = request.app.namespace, request.app.name
    app = await engine.applications.read(request.app, at_least=request.hint.version)
    if app is None or not engine.placement.manages(app):
        engine.forget(key)
        return Checked(state="gone")
    checked = Checked(
        state="active",
        uid=app["metadata"]["uid"],
        move_to=queue if (queue := engine.placement.queue_for(app)) != engine.queue else "",
        project=project_of(app),
    )
    if checked.move_to or is_skipped(engine, app):
        engine.forget(key)
        return checked.model_copy(update={"state": "skipped"})
    hint = request.hint.merged(None if engine.observer else _requested_refresh(app))
    checked.full, checked.hard = not hint.live_only, hint.hard
    checked.refresh_request = refresh_request(app)
    if rest := engine.watchlist.rest_of(key):
        rest.claimed = True
    engine.check_failures.pop(key, None)
    try:
        async with asyncio.timeout(STEP_SECONDS):
            last = request.last_render and engine.bookmarks.render(key)
            await _find_render(engine, app, hint, last, checked)
    except Exception as error:
        checked.full, engine.check_failures[key] = True, error
    if rest and checked.render:
        async with engine.watchlist.working_on(key):
            checked.verdict = await standing_verdict(engine, app, checked, checked.render)
    return checked


async def standing_verdict(engine: Engine, app: Obj, checked: Checked, render: Render) -> Verdict | None:
    """For a poll that finds everything as the last comparison left it. Such a one is recorded here."""
    rest = rest_of(engine, app)
    if not rest or not checked.full or checked.hard or rest.exact_until < time.monotonic():
        return None
    if not (await engine.publisher.still_holds(app) and (rest := await confirm(engine, app, rest, render))):
        return None
    rest.claimed = False
    return Verdict(
        sync=dig(app, "status", "sync", "status"),
        health=dig(app, "status", "health", "status"),
        at_rest=True,
        poll_seconds=next_poll_seconds(engine.plane.settings),
    )


def is_skipped(engine: Engine, app: Obj) -> bool:
    try:
        return (
            skips_reconcile(app) or engine.plane.resolve_destination(dig(app, "spec", "destination")).paused
        )
    except DestinationError:
        return False


def refresh_request(app: Obj) -> str:
    """Empty unless the refresh annotation is set; changes when it is asked for again."""
    annotations = annotations_of(app)
    if names.REFRESH not in annotations:
        return ""
    level = "hard" if annotations[names.REFRESH] == "hard" else "normal"
    return f"{level} {annotations.get(names.REFRESH_TIMESTAMP, '')[:40]}"


def next_poll_seconds(settings: Settings) -> float:
    try:
        interval = settings.reconciliation_seconds
        return interval and interval + random.uniform(0, settings.jitter_seconds)
    except SettingsError:
        return _FALLBACK_POLL_SECONDS


def _requested_refresh(app: Obj) -> Hint | None:
    requested = refresh_request(app)
    return Hint(refs_after=time.time(), hard=requested.startswith("hard")) if requested else None


async def _find_render(engine: Engine, app: Obj, hint: Hint, last: Render | None, checked: Checked) -> None:
    target = targets.check(engine.plane, engine.destinations, app, sources_of(app))
    checked.cluster = target.cluster.name or target.cluster.server
    request = target.render_request(await target.destination.live.ready())
    if (
        hint.live_only
        and last
        and last.request_key == request_key(request)
        and last.failure in ("", "source")
        and await engine.renders.is_current(last, target.lookups)
    ):
        checked.render = last
        return
    checked.full = True
    checked.hard = hint.hard or hard_refresh_due(app, target.settings)
    if checked.hard:
        await target.destination.sweep(again=True)
        request = target.render_request(target.destination.live.discovery)
    # Half an interval lets one look-up serve many Applications, and none sees the same refs twice.
    interval = target.settings.reconciliation_seconds or _FALLBACK_POLL_SECONDS
    refs_after = max(hint.refs_after, engine.bookmarks.refs_after(app_key(app)), time.time() - interval / 2)
    found = await engine.renders.find(
        request.model_copy(update={"refs_after": refs_after, "hard": checked.hard}),
        target.lookups,
        engine.bookmarks.render(app_key(app)),
    )
    if isinstance(found, Render):
        checked.render = found
    else:
        checked.ticket = found


def hard_refresh_due(app: Obj, settings: Settings) -> bool:
    """Once in each period of `timeout.hard.reconciliation`, which needs no state beyond `reconciledAt`."""
    period, last = settings.hard_reconciliation_seconds, parse_timestamp(dig(app, "status", "reconciledAt"))
    return bool(period and last and last.timestamp() // period < int(time.time()) // period)
