"""Bringing an Application at rest up to a revision with the same content, without a comparison.

Only the revision and `reconciledAt` are written, so this can neither start a sync nor hold one back.
"""

import time
from dataclasses import replace

from tideward.application import has_multiple_sources, per_source
from tideward.kube.watch import version_of
from tideward.metrics import counters
from tideward.objects import Obj
from tideward.policies.dependencies import dependency_keys
from tideward.reconcile import target as targets
from tideward.reconcile.comparison import Comparison
from tideward.reconcile.engine import Engine, app_key
from tideward.reconcile.messages import Render
from tideward.reconcile.rest import Rest, is_calm, same_content
from tideward.reconcile.target import Target
from tideward.times import timestamp

_EXACT_SECONDS = 1800.0
"""Admission webhooks and schemas change without a trace, so a poll compares at least this often."""


def lay_to_rest(
    engine: Engine, target: Target, comparison: Comparison, render: Render, surroundings: object
) -> None:
    """If the comparison, whose status `target.app` has, left nothing to do."""
    if is_calm(target.app, render):
        exact_until = 0 if _changes_unseen(engine, target, comparison) else time.monotonic() + _EXACT_SECONDS
        engine.watchlist.let_rest(
            app_key(target.app), Rest(version_of(target.app), surroundings, exact_until)
        )


def rest_of(engine: Engine, app: Obj) -> Rest | None:
    """None once the Application, its objects or its surroundings have changed in a way that may matter."""
    rest = engine.watchlist.rest_of(app_key(app))
    holds = rest and (rest.version, rest.surroundings) == (version_of(app), engine.plane.surroundings)
    return rest if holds else None


async def confirm(engine: Engine, app: Obj, rest: Rest, render: Render) -> Rest | None:
    """None if it takes a comparison after all. The caller must be `working_on` the Application."""
    key, started = app_key(app), time.monotonic()
    last = engine.bookmarks.render(key)
    if rest_of(engine, app) is not rest or last is None or not same_content(render, last):
        return None
    server = targets.locate(engine.plane, engine.destinations, app).cluster.server
    engine.bookmarks.move(key, render)
    stored = await engine.applications.update(
        app, lambda current: _at_revision(app, render) if current is app else None
    )
    if stored is None:
        return None
    # A new one, so that whoever found an older revision meanwhile does not get to write it.
    engine.watchlist.let_rest(key, rest := replace(rest, version=version_of(stored)))
    counters.compared(app, server, started, engine.destinations.all)
    return rest


def _changes_unseen(engine: Engine, target: Target, comparison: Comparison) -> bool:
    """Orphans, dependencies, kinds without a watch and scripts that read the clock tell no watch."""
    resources = {item.pair.resource for item in comparison.items}
    return (
        "orphanedResources" in target.project.spec
        or bool(dependency_keys(target.app))
        or any(
            not each or not each.watchable or engine.checker.uses_script(*each.group_kind, target.settings)
            for each in resources
        )
    )


def _at_revision(app: Obj, render: Render) -> Obj:
    status = app["status"]
    sync = {**status["sync"], **per_source("revision", render.revisions, multiple=has_multiple_sources(app))}
    return {**app, "status": {**status, "sync": sync, "reconciledAt": timestamp()}}
