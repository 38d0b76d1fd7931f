"""A push to a repository that many Applications share: waking only those that it may have changed."""

import asyncio
import contextlib
from typing import NamedTuple

from tideward.application import sources_of
from tideward.concurrency import map_limited
from tideward.errors import TidewardError
from tideward.objects import Obj
from tideward.reconcile import target as targets
from tideward.reconcile.check import hard_refresh_due
from tideward.reconcile.confirmation import confirm, rest_of
from tideward.reconcile.engine import Engine, app_key
from tideward.reconcile.messages import Push, Render, Triage
from tideward.reconcile.rest import Rest, same_content
from tideward.sources.service import RenderRequest

_BATCH = 50
_WRITERS = 8
_LOOK_UP_SECONDS = 30


class _Resting(NamedTuple):
    app: Obj
    rest: Rest
    request: RenderRequest


async def triage(engine: Engine, push: Push) -> Triage:
    """Whatever is in doubt is woken, as it would be by a push of its own."""
    woken = 0

    def wake(app: Obj) -> None:
        nonlocal woken
        woken += 1
        engine.refresh(app, refs_after=push.refs_after)

    async def move_on(found: tuple[_Resting, Render]) -> None:
        if not await _confirmed(engine, *found):
            wake(found[0].app)

    apps = [app for name in push.apps if (app := engine.plane.applications.get(*name.split("/", 1)))]
    untouched, answering = [], True
    # All that changed is found before the first write, so that no deployment waits for the others' status.
    for start in range(0, len(apps), _BATCH):
        batch = []
        for app in apps[start : start + _BATCH]:
            if answering and (resting := _resting(engine, app, push.refs_after)):
                batch.append(resting)
            else:
                wake(app)
        renders = await _look_up(engine, batch)
        answering &= renders is not None
        for resting, render in zip(batch, renders or [None] * len(batch), strict=True):
            last = engine.bookmarks.render(app_key(resting.app))
            if render and last and same_content(render, last):
                untouched.append((resting, render))
            else:
                wake(resting.app)
    await map_limited(move_on, untouched, _WRITERS)
    return Triage(woken=woken, untouched=len(apps) - woken)


def _resting(engine: Engine, app: Obj, refs_after: float) -> _Resting | None:
    rest = rest_of(engine, app)
    with contextlib.suppress(TidewardError):
        if rest and not rest.claimed and not hard_refresh_due(app, engine.plane.settings):
            target = targets.check(engine.plane, engine.destinations, app, sources_of(app))
            request = target.render_request(target.destination.live.discovery)
            refs_after = max(refs_after, engine.bookmarks.refs_after(app_key(app)))
            return _Resting(app, rest, request.model_copy(update={"refs_after": refs_after}))
    return None


async def _look_up(engine: Engine, batch: list[_Resting]) -> list[Render | None] | None:
    """None if no answer came."""
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            return await engine.renders.look_up([resting.request for resting in batch]) if batch else []
    except (TidewardError, TimeoutError):
        return None


async def _confirmed(engine: Engine, resting: _Resting, render: Render) -> bool:
    app, rest, _ = resting
    with contextlib.suppress(TidewardError):
        async with engine.watchlist.working_on(app_key(app)):
            return not rest.claimed and await confirm(engine, app, rest, render) is not None
    return False
