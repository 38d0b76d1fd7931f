"""Sorting out a push to many Applications."""

from temporalio import activity

from activities.plumbing import discreetly, with_heartbeats
from tideward.reconcile.engine import Engine
from tideward.reconcile.messages import Push, Triage
from tideward.reconcile.triage import triage


class PushActivities:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @activity.defn
    async def triage(self, push: Push) -> Triage:
        return await with_heartbeats(discreetly(triage(self._engine, push)))
