"""For how long an Application said Synced, though its objects were not what Git declared. Pure."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.faults.record import Declaration, Edition, Era, Record, Sighting, Status
from benchmarks.faults.workload import BYSTANDER, DEPLOYMENT, POST_HOOK, PRE_HOOK


class Lapse(NamedTuple):
    """An unbroken stretch of a wrong status, with no fault in force."""

    seconds: float
    difference: str


class _Faults(NamedTuple):
    at: float
    change: int


class _Rewind(NamedTuple):
    at: float
    history: list[Sighting]


def standing(history: Iterable[Sighting]) -> dict[str, Sighting]:
    """By name, the objects that one namespace's history leaves."""
    last = {seen.name: seen for seen in history}
    return {name: seen for name, seen in last.items() if not seen.deleted}


def difference(live: dict[str, Sighting], edition: Edition) -> str:
    """How the objects in an Application's namespace differ from an edition; empty if they do not."""
    wanted = dict.fromkeys([] if edition.is_empty else [DEPLOYMENT, *edition.config_maps], edition.number)
    found = {
        name: seen.edition
        for name, seen in live.items()
        if name not in (PRE_HOOK, POST_HOOK) and not name.startswith(BYSTANDER)
    }
    if found != wanted:
        return (
            f"Git declares {dict(sorted(wanted.items()))}, and the cluster has {dict(sorted(found.items()))}"
        )
    return next((f"{name} was edited by hand" for name in found if live[name].edited), "")


def longest_lapse(record: Record, eras: list[Era], app: str, now: float) -> Lapse:
    return max(_lapses(record, eras, app, now), default=Lapse(0, ""))


def _lapses(record: Record, eras: list[Era], app: str, now: float) -> Iterator[Lapse]:
    live: dict[str, Sighting] = {}
    edition, synced, faults = record.declarations[app][0].edition, False, 0
    since, wrong = 0.0, ""
    for event in _timeline(record, eras, app):
        match event:
            case Sighting():
                live = standing([*live.values(), event])
            case _Rewind():
                live = standing(event.history)
            case Declaration():
                edition = event.edition
            case Status():
                synced = event.synced
            case _Faults():
                faults += event.change
        before, wrong = wrong, difference(live, edition) if synced and not faults else ""
        if before and not wrong:
            yield Lapse(event.at - since, before)
        elif wrong and not before:
            since = event.at
    if wrong:
        yield Lapse(now - since, wrong)


def _timeline(
    record: Record, eras: list[Era], app: str
) -> list[Sighting | Declaration | Status | _Faults | _Rewind]:
    events: list[Sighting | Declaration | Status | _Faults | _Rewind] = [
        *(_Faults(outage.begin, 1) for outage in record.outages),
        *(_Faults(outage.end, -1) for outage in record.outages),
        *(
            _Rewind(restore.at, [seen for seen in era.inherited if seen.namespace == app])
            for restore, era in zip(record.restores, eras[1:], strict=True)
        ),
        *(seen for era in eras for seen in era.own if seen.namespace == app),
        *record.declarations[app],
        *(status for status in record.statuses if status.app == app),
    ]
    return sorted(events, key=lambda event: event.at)
