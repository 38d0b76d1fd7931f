"""What the steps of the Application workflow share within one controller process."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from tideward.appsets.generation import generate_applications
from tideward.background import Background
from tideward.controlplane.plane import ControlPlane
from tideward.errors import TidewardError
from tideward.health.checker import HealthChecker
from tideward.kube.watch import went_back
from tideward.objects import Obj, dig, name_of, namespace_of
from tideward.placement import Placement
from tideward.reconcile import views
from tideward.reconcile.applications import Applications
from tideward.reconcile.bookmarks import Bookmarks
from tideward.reconcile.declarations import Declarations
from tideward.reconcile.destinations import Destinations
from tideward.reconcile.events import Events
from tideward.reconcile.messages import Hint
from tideward.reconcile.publisher import Publisher
from tideward.reconcile.renders import Renders
from tideward.reconcile.target import locate
from tideward.reconcile.watchlist import AppKey, Watchlist
from tideward.sources.service import SourceService
from tideward.store import Store
from tideward.tree import summarize

Observer = Callable[[Obj, Obj], None]
"""Takes an Application and the status that would have been written to it."""


def app_key(app: Obj) -> AppKey:
    return namespace_of(app), name_of(app)


class Engine:
    """With an `observer`, nothing is written to any cluster. `wake` signals an Application's workflow."""

    def __init__(
        self,
        plane: ControlPlane,
        placement: Placement,
        store: Store,
        *,
        queue: str,
        sources: SourceService,
        wake: Callable[[Obj, Hint], None],
        health_scripts: Path | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.plane = plane
        self.placement = placement
        self.queue = queue
        self.sources = sources
        self.observer = observer
        self.applications = Applications(plane)
        self.renders = Renders(store, sources)
        self.bookmarks = Bookmarks()
        self.checker = HealthChecker(scripts_dir=health_scripts)
        self.watchlist = Watchlist(plane, self.checker, self._wake)
        self.destinations = Destinations(plane, self.watchlist, read_only=observer is not None)
        self.declarations = Declarations(
            plane,
            self.destinations,
            self.renders,
            sources,
            lambda appset, since: generate_applications(appset, plane, sources, refs_after=since),
        )
        self.publisher = Publisher(store, self.checker)
        self.events = Events(plane.kube)
        self.background = Background()
        self.check_failures: dict[AppKey, Exception] = {}
        """Why the last check came to no render. The comparison that follows reports it."""
        self.store = store
        self._wake_application = wake

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Engine"]:
        self.background.supervise("judge", self.watchlist.judge_forever)
        self.background.supervise("redraw", lambda: self.watchlist.redraw_forever(self._redraw))
        self.background.supervise("events", self.events.send_forever)
        unsubscribe = self.plane.applications.subscribe(self._application_changed)
        try:
            yield self
        finally:
            unsubscribe()
            await self.background.close()
            await asyncio.gather(self.destinations.close(), self.checker.close())

    def refresh(self, app: Obj, *, refs_after: float = 0) -> None:
        """Have an Application resolve its revision from refs read after that time; by default, now."""
        self._wake_application(app, Hint(refs_after=refs_after or time.time()))

    def forget(self, app: AppKey) -> None:
        self.watchlist.forget(app)
        self.publisher.forget(app)
        self.bookmarks.forget(app)
        self.check_failures.pop(app, None)

    def _application_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and dig(old, "metadata", "uid") != dig(new, "metadata", "uid"):
            self.forget(app_key(old))
            self.background.start(views.withdraw(self.store, old))
        elif new and went_back(old, new) and self.bookmarks.render(app_key(new)):
            self.watchlist.unwatch(app_key(new))
            self.refresh(new)

    def _wake(self, key: AppKey) -> None:
        if app := self.plane.applications.get(*key):
            self._wake_application(app, Hint())

    async def _redraw(self, key: AppKey) -> None:
        app = self.plane.applications.get(*key)
        if app is None or not self.publisher.knows(key):
            return
        try:
            summary = summarize(
                await self.publisher.redraw(key, locate(self.plane, self.destinations, app)), app
            )
            if not self.observer and summary != dig(app, "status", "summary", default={}):
                await self.applications.update(app, lambda current: _with_summary(current, summary))
        except TidewardError:
            self._wake(key)  # A comparison reports what is wrong.


def _with_summary(app: Obj, summary: Obj) -> Obj:
    return {**app, "status": {**(app.get("status") or {}), "summary": summary}}
