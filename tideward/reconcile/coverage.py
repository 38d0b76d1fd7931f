"""Which Applications rely on a shared poll, and whether that poll keeps its time.

This is known only in memory, and it errs on one side: whatever a shared poll has not vouched for in time goes
back to polling for itself.
"""

import math
import random
import time
from collections import Counter
from dataclasses import dataclass

from tideward.controlplane.plane import ControlPlane
from tideward.controlplane.settings import SettingsError
from tideward.model.application import sources_of
from tideward.objects import AppKey, Obj, app_key, fingerprint

SHARED_FROM = 10
"""Fewer Applications than this poll for themselves, and a push wakes them one by one."""
OTHERS = "others"
"""The group of all repositories that have too few Applications for a poll of their own."""
_LEAST_SLACK_SECONDS = 10.0


def repositories_of(app: Obj) -> str:
    """A URL may hold a password, so only its digest goes into a workflow's id."""
    return fingerprint([source.get("repoURL") for source in sources_of(app)])[:12]


@dataclass
class _Member:
    repositories: str
    confirmed: float = 0
    """When it was last found up to date, on the monotonic clock."""
    due: float | None = None
    """When it must have been confirmed again. None while it polls for itself."""


class Coverage:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._members: dict[AppKey, _Member] = {}
        self._sizes: Counter[str] = Counter()
        self._polled: dict[str, float] = {}
        self._asked: dict[str, float] = {}
        self._first_due = math.inf
        """No member is due before this."""

    def offer(self, app: Obj) -> bool:
        """For an Application that was just compared, and needs no polls of its own. True if it is covered."""
        member, (interval, slack), now = self._join(app), self._timing(), time.monotonic()
        if not interval or len(self._members) < SHARED_FROM:
            return False
        # A poll that has yet to be asked for gets the time for its first round.
        if now - self._polled.setdefault(self._group_of(member.repositories), now) > interval + slack:
            return False
        self._renew(member)
        return True

    def assume(self, app: Obj) -> None:
        """The controller before this one may have left it with the slow timer."""
        if self._timing()[0]:
            self._renew(self._join(app))

    def withdraw(self, app: AppKey) -> None:
        if member := self._members.pop(app, None):
            self._sizes[member.repositories] -= 1
            if not self._sizes[member.repositories]:
                del self._sizes[member.repositories]

    def covers(self, app: AppKey) -> bool:
        return app in self._members and self._members[app].due is not None

    def members(self, group: str) -> list[AppKey]:
        """Also those that poll for themselves until they next ask."""
        return [app for app, member in self._members.items() if self._group_of(member.repositories) == group]

    def confirm(self, app: AppKey) -> None:
        if self.covers(app):
            self._renew(self._members[app])

    def age(self, app: AppKey) -> float | None:
        """Seconds since a covered Application was found up to date, which its status does not show."""
        return time.monotonic() - self._members[app].confirmed if self.covers(app) else None

    def polled(self, group: str, began: float) -> float:
        """Note a whole round. Returns the seconds from its start to the next one's, or 0 for none."""
        self._polled[group] = began
        # Never more than the interval, and uneven so that the polls of a shard fall out of step.
        return self._timing()[0] * random.uniform(0.95, 1) if group in self._groups() else 0

    def take_overdue(self) -> list[str]:
        """The groups whose poll is missing or late, and has not been asked for since."""
        (interval, slack), now, groups = self._timing(), time.monotonic(), self._groups()
        self._polled = {group: self._polled.get(group, now) for group in groups}
        self._asked = {group: at for group, at in self._asked.items() if group in groups}
        overdue = [
            group
            for group in groups
            if group not in self._asked
            or now - max(self._asked[group], self._polled[group]) > interval + slack / 2
        ]
        self._asked |= dict.fromkeys(overdue, now)
        return overdue

    def take_lapsed(self) -> list[AppKey]:
        """The Applications that were not confirmed in time. They are no longer covered, and must be woken."""
        if (now := time.monotonic()) <= self._first_due:
            return []
        dues = {app: member.due for app, member in self._members.items() if member.due is not None}
        self._first_due = min((due for due in dues.values() if due >= now), default=math.inf)
        lapsed = [app for app, due in dues.items() if due < now]
        for app in lapsed:
            self._members[app].due = None
        return lapsed

    def _join(self, app: Obj) -> _Member:
        self.withdraw(app_key(app))
        member = self._members[app_key(app)] = _Member(repositories_of(app))
        self._sizes[member.repositories] += 1
        return member

    def _renew(self, member: _Member) -> None:
        member.confirmed = time.monotonic()
        member.due = member.confirmed + sum(self._timing())
        self._first_due = min(self._first_due, member.due)

    def _group_of(self, repositories: str) -> str:
        return repositories if self._sizes[repositories] >= SHARED_FROM else OTHERS

    def _groups(self) -> set[str]:
        shares = self._timing()[0] and len(self._members) >= SHARED_FROM
        return set(map(self._group_of, self._sizes)) if shares else set()

    def _timing(self) -> tuple[float, float]:
        """The poll interval, 0 if there is none, and how late a poll may be."""
        settings = self._plane.settings
        try:
            interval, jitter = settings.reconciliation_seconds, settings.jitter_seconds
        except SettingsError:
            return 0, 0
        return interval, max(jitter, min(interval / 3, 60), _LEAST_SLACK_SECONDS)
