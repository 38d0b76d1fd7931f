"""Reading from `syncResult` how far a sync has come, and so what happens next. Pure."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from tideward import names
from tideward.health.status import DEGRADED, HEALTHY, PROGRESSING, SUSPENDED, UNKNOWN, Health
from tideward.objects import (
    Obj,
    ResourceKey,
    dig,
    finalizers_of,
    group_version,
    is_deleting,
    key_from,
    key_of,
    without_empty,
)
from tideward.sources.lookups import mask_quotes
from tideward.sync import hooks
from tideward.sync.operation import ERROR, FAILED, RUNNING, SUCCEEDED
from tideward.sync.plan import Step, Task, describe
from tideward.times import parse_timestamp

SYNCED, SYNC_FAILED, PRUNED, PRUNE_SKIPPED = "Synced", "SyncFailed", "Pruned", "PruneSkipped"
_MAX_RESULT_MESSAGE = 800
_QUOTED_FAILURES = 3
_ANSWER_SECONDS = 30.0
"""How long a controller has to revise a failure that it reported before the apply."""


class Results:
    """`syncResult.resources`: one entry for each object and phase."""

    def __init__(self, entries: list[Obj]) -> None:
        self._entries = {(key_from(entry), entry.get("syncPhase", "")): entry for entry in entries}
        self.unsaved = False
        self.looked_up: list[Obj] = []
        """Masked in what the cluster says of an object, before that is shortened."""

    def entries(self) -> list[Obj]:
        return list(self._entries.values())

    def of(self, task: Task) -> Obj | None:
        return self._entries.get((task.key, task.step.phase))

    def phase_of(self, key: ResourceKey, sync_phase: str) -> str:
        return str(dig(self._entries.get((key, sync_phase)), "hookPhase", default=""))

    def record(self, task: Task, status: str, phase: str, message: str) -> None:
        self.unsaved = True
        if status == SYNC_FAILED:
            message = mask_quotes(message, self.looked_up)
        self._entries[task.key, task.step.phase] = {
            **task.key._asdict(),
            "version": group_version(task.obj)[1],
            "hookPhase": phase,
            "syncPhase": task.step.phase,
            **without_empty(
                {
                    "status": status,
                    "message": _shortened(message),
                    "hookType": task.is_hook and task.step.phase,
                    "images": task.desired and _images(task.desired),
                }
            ),
        }

    def conclude(self, key: ResourceKey, sync_phase: str, phase: str, message: str = "") -> None:
        if entry := self._entries.get((key, sync_phase)):
            self.unsaved = True
            said = without_empty({"message": _shortened(mask_quotes(message, self.looked_up))})
            self._entries[key, sync_phase] = {**entry, "hookPhase": phase, **said}

    def fill_in(self, tasks: list[Task], applied: Step) -> None:
        """Stand in for the results that had no room, of tasks up to that step. Those of hooks always have."""
        unsaved = self.unsaved
        for task in tasks:
            if task.step.order <= applied.order and not task.is_hook and self.of(task) is None:
                if task.is_prune:
                    self.record(task, PRUNED if is_deleting(task.live) else PRUNE_SKIPPED, SUCCEEDED, "")
                else:
                    self.record(task, SYNCED, RUNNING if task.step == applied else SUCCEEDED, "")
        self.unsaved = unsaved

    def failures(self) -> list[Obj]:
        """Those of SyncFail hooks do not count: the sync has failed whatever they do."""
        failed = (entry for entry in self._entries.values() if entry.get("hookPhase") in (FAILED, ERROR))
        return [entry for entry in failed if entry.get("syncPhase") != hooks.SYNC_FAIL]


@dataclass(frozen=True)
class Next:
    action: Literal["apply", "wait", "finish"]
    tasks: list[Task] = field(default_factory=list)
    message: str = ""
    phase: str = RUNNING


def next_action(tasks: list[Task], results: Results, *, dry_run: bool = False) -> Next:
    main = [task for task in tasks if task.step.phase != hooks.SYNC_FAIL]
    running = [] if dry_run else [task for task in awaited(tasks) if _is_running(task, results)]
    failures = results.failures()
    if any(failure.get("status") == SYNC_FAILED for failure in failures):
        return _after_failure(
            tasks, results, failure_message("one or more objects failed to apply", failures)
        )
    pending = [task for task in main if results.of(task) is None]
    # The rest of a step that has begun does not wait for its first part.
    if running and not (pending and not failures and all(t.step == pending[0].step for t in running)):
        return Next("wait", running, _waiting_message(running))
    if failures:
        headline = "one or more synchronization tasks completed unsuccessfully"
        return _after_failure(tasks, results, failure_message(headline, failures))
    if pending:
        return Next("apply", [task for task in pending if task.step == pending[0].step])
    waited = any(task.is_hook and task.step == main[-1].step for task in main)
    return Next(
        "finish",
        message=f"successfully synced ({'no more tasks' if waited else 'all tasks run'})",
        phase=SUCCEEDED,
    )


def awaited(tasks: list[Task]) -> list[Task]:
    """A last step without hooks is not awaited; if the only step has hooks, only those are."""
    main = [task for task in tasks if task.step.phase != hooks.SYNC_FAIL]
    if not main:
        return []
    last = main[-1].step
    whole_last = main[0].step != last and any(task.is_hook and task.step == last for task in main)
    return [task for task in main if task.is_hook or task.step != last or whole_last]


def outcome(health: Health | None, *, is_hook: bool) -> str:
    """What a health verdict means for a task that is awaited."""
    status = health.status if health else HEALTHY
    if status == DEGRADED or (is_hook and status == UNKNOWN):
        return FAILED
    if status == HEALTHY or (is_hook and status not in (PROGRESSING, SUSPENDED)):
        return SUCCEEDED
    return RUNNING


def outcome_of_failure(live: Obj, started_at: str, at: datetime) -> str:
    """What a Degraded verdict means for the sync, when it may describe what the apply has replaced."""
    entries = [entry for entry in dig(live, "metadata", "managedFields", default=[]) if entry.get("time")]
    applied = max((e["time"] for e in entries if e.get("manager") == names.FIELD_MANAGER), default="")
    if key_of(live).group_kind == ("batch", "CronJob"):
        # Its next run may be months away.
        earlier = dig(live, "status", "lastScheduleTime", default="") <= max(applied, started_at)
        return SUCCEEDED if earlier else FAILED
    generation = dig(live, "metadata", "generation", default=1)
    reported = max((e["time"] for e in entries if e.get("subresource") == "status"), default=applied)
    unanswered = (
        generation > 1 and reported < applied and dig(live, "status", "observedGeneration") != generation
    )
    since = parse_timestamp(applied)
    return RUNNING if unanswered and since and (at - since).total_seconds() < _ANSWER_SECONDS else FAILED


def may_vanish(desired: Obj, live: Obj | None) -> bool:
    """A Job that Kubernetes removes when it ends, and whose end has yet to be seen."""
    ended = dig(live, "status", "completionTime") and names.HOOK_FINALIZER not in finalizers_of(live)
    expires = dig(desired, "spec", "ttlSecondsAfterFinished") is not None
    return key_of(desired).group_kind == ("batch", "Job") and expires and not ended


def failure_message(headline: str, failures: list[Obj]) -> str:
    reasons = [f"{key_from(failure).short}: {failure.get('message') or 'failed'}" for failure in failures]
    more = len(reasons) - _QUOTED_FAILURES
    return f"{headline}, reason: {'; '.join(reasons[:_QUOTED_FAILURES])}" + (
        f" (and {more} more)" if more > 0 else ""
    )


def _shortened(message: str) -> str:
    """Cut from the middle: the API server gives its reason after quoting the whole refused value."""
    half = _MAX_RESULT_MESSAGE // 2
    return message if len(message) <= _MAX_RESULT_MESSAGE else f"{message[:half]} … {message[-half:]}"


def _is_running(task: Task, results: Results) -> bool:
    result = results.of(task) or {}
    # A pruned object stays among the tasks for as long as it exists.
    return result.get("hookPhase") == RUNNING or (task.is_prune and result.get("status") == PRUNED)


def _after_failure(tasks: list[Task], results: Results, message: str) -> Next:
    fail_hooks = [task for task in tasks if task.step.phase == hooks.SYNC_FAIL]
    if pending := [task for task in fail_hooks if results.of(task) is None]:
        return Next("apply", pending)
    if running := [task for task in fail_hooks if _is_running(task, results)]:
        return Next("wait", running, _waiting_message(running))
    return Next("finish", message=message, phase=FAILED)


def _waiting_message(running: list[Task]) -> str:
    first = running[0]
    what = "completion of hook" if first.is_hook else "deletion of" if first.is_prune else "healthy state of"
    more = f" and {len(running) - 1} more" if len(running) > 1 else ""
    return f"waiting for {what} {first.key.group}/{first.key.short}{more}"


def wait_summary(tasks: list[Task]) -> str:
    return f"{tasks[0].step}: wait for {describe(tasks)}"


def _images(obj: Obj) -> list[str]:
    spec = dig(obj, "spec", "jobTemplate", "spec") or obj.get("spec")
    containers = dig(spec, "template", "spec", "containers") or dig(spec, "containers")
    listed = containers if isinstance(containers, list) else []
    return [image for container in listed if isinstance(image := dig(container, "image"), str)]
