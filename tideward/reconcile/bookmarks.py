"""How far each Application has come in its sources, so that it never steps back to an older revision."""

import time

from tideward.reconcile.messages import Render
from tideward.reconcile.watchlist import AppKey


class Bookmarks:
    def __init__(self) -> None:
        self._started = time.time()
        self._marks: dict[AppKey, tuple[Render, float]] = {}

    def render(self, app: AppKey) -> Render | None:
        """The last render of the target revision. A push can move it on without waking the workflow."""
        return self._marks[app][0] if app in self._marks else None

    def refs_after(self, app: AppKey) -> float:
        """Each renderer caches refs of its own, and those read before this Unix time may be behind."""
        return self._marks[app][1] if app in self._marks else self._started

    def move(self, app: AppKey, render: Render) -> None:
        last = self.render(app)
        moved = render.revisions and (last is None or last.revisions != render.revisions)
        self._marks[app] = render, time.time() if moved else self.refs_after(app)

    def forget(self, app: AppKey) -> None:
        self._marks.pop(app, None)
