"""What follows from a comparison: auto-sync, under the policies that the Application has opted into."""

from dataclasses import dataclass, field
from datetime import datetime

from tideward.notifications.outbox import delivery_conditions
from tideward.objects import Obj, dig, is_deleting
from tideward.policies import rollback
from tideward.policies.dependencies import graph_of
from tideward.policies.dependency_gate import Blocked
from tideward.policies.drift import recurring_drift, terminating
from tideward.policies.options import unreadable_options
from tideward.policies.pause import active_pause
from tideward.reconcile.comparison import Comparison
from tideward.reconcile.desired import Condition
from tideward.reconcile.messages import Render, Wake
from tideward.reconcile.target import Target
from tideward.sync import autosync

_DEPENDENCY_RECHECK_SECONDS = 300.0
"""The bridge ends that wait with a signal; the timer only names it, and bounds what a lost signal costs."""


@dataclass
class Steering:
    app: Obj
    conditions: list[Condition] = field(default_factory=list)
    wakes: list[Wake | None] = field(default_factory=list)
    wants_sync: bool = False
    """An automated sync is due, unless dependencies hold it."""

    @property
    def wake(self) -> Wake | None:
        return min(filter(None, self.wakes), key=lambda wake: wake.seconds, default=None)


def steer(
    before: Obj,
    app: Obj,
    target: Target,
    comparison: Comparison,
    render: Render,
    at: datetime,
    blocked: Blocked | None,
) -> Steering:
    """`app` is `before` with the status of this comparison. `blocked` is what its dependencies say."""
    steering = Steering(app, [Condition("AnnotationError", problem) for problem in unreadable_options(app)])
    steering.conditions += delivery_conditions(target.plane, app) + terminating(comparison.items)
    if (listed := len(dig(app, "status", "resources", default=[]))) < len(comparison.items):
        message = (
            f"status.resources has room for {listed} of {len(comparison.items)} objects. The tree has all."
        )
        steering.conditions.append(Condition("StatusTruncatedWarning", message))
    if is_deleting(app):
        return steering
    graph = graph_of(app, target.plane.applications.get)
    steering.conditions += [Condition("DependencyError", problem) for problem in graph.problems]
    if pause := active_pause(target.plane, app, at):
        steering.conditions += pause.conditions()
        steering.wakes.append(autosync.wake_at(pause.until, at, "Paused"))
    supervised = rollback.supervise(app, None if comparison.failed else render, at, paused=pause is not None)
    steering.app = supervised.app
    steering.conditions += supervised.conditions
    steering.wakes.append(supervised.wake)
    if pause or supervised.holds:
        return steering
    decision = autosync.decide(steering.app, target, comparison, render, at)
    steering.conditions += decision.conditions + recurring_drift(before, decision, target.settings, at)
    steering.wakes.append(decision.wake)
    steering.wants_sync = decision.operation is not None
    if decision.operation and blocked:
        steering.conditions += [] if graph.problems else [Condition("DependencyWarning", blocked.message)]
        steering.wakes.append(Wake(seconds=_DEPENDENCY_RECHECK_SECONDS, summary=blocked.summary))
    else:
        steering.app = autosync.carry_out(steering.app, decision, render, at)
    return steering
