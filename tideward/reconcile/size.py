"""Keeping an Application within what etcd stores, however many objects it has. Pure.

Both of its long lists give way, the entries that say least first.
"""

from collections.abc import Callable

import orjson

from tideward.application import operation_state
from tideward.objects import Obj, dig, key_from
from tideward.sync import operation
from tideward.sync.attempts import with_record

_APPLICATION_BYTES = 1_350_000  # of etcd's 1.5 MiB, which also covers `managedFields`
_RESOURCES_BYTES = 800_000
_LEAST_RESULTS_BYTES = 100_000
_SURELY_FITS = 50


def bounded_resources(entries: list[Obj]) -> list[Obj]:
    """`status.resources`. One entry of each kind stays, since the list says which kinds to watch."""
    if len(entries) <= _SURELY_FITS:
        return entries
    examples = {key_from(entry).group_kind: entry for entry in entries}

    def rank(entry: Obj) -> int:
        if examples[key_from(entry).group_kind] is entry:
            return 0
        if entry.get("kind", "").startswith(("PersistentVolume", "Application")):
            return 1  # A set or a parent reads here what a deletion would take along.
        quiet = entry.get("status") == "Synced" and dig(entry, "health", "status") in (None, "Healthy")
        return 3 if quiet else 2

    return _within(entries, _RESOURCES_BYTES, rank)


def with_bounded_results(app: Obj) -> Obj:
    """`syncResult.resources` takes the room that is left. The attempt's record then says how far it came."""
    results = dig(operation_state(app), "syncResult", "resources", default=[])
    if len(results) <= _SURELY_FITS or (excess := _size(app) - _APPLICATION_BYTES) <= 0:
        return app
    kept = _within(results, max(_size(results) - excess, _LEAST_RESULTS_BYTES), _rank_of_result)
    # The log of steps points into the whole list.
    return with_record(operation.with_results(app, kept), abridged=True, steps=[])


def _rank_of_result(result: Obj) -> int:
    if result.get("hookType"):
        return 0
    if result.get("hookPhase") in (operation.FAILED, operation.ERROR):
        return 1
    return 3 if result.get("message", "unchanged").endswith("unchanged") else 2


def _within(entries: list[Obj], room: int, rank: Callable[[Obj], int]) -> list[Obj]:
    if _size(entries) <= room:
        return entries
    kept = []
    for position in sorted(range(len(entries)), key=lambda position: rank(entries[position])):
        if (room := room - _size(entries[position]) - 1) < 1:
            break
        kept.append(position)
    return [entries[position] for position in sorted(kept)]


def _size(value: object) -> int:
    return len(orjson.dumps(value))
