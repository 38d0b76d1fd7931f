"""The kinds of fault, and their order and spacing for a seed. Pure."""

import random
from fnmatch import fnmatchcase
from typing import NamedTuple

from benchmarks.faults.workload import LEAST_FOR_ALL_KINDS

LEASE_SECONDS = 5
_AT_ONCE, _BRIEF, _A_WHILE, _PAST_A_LEASE = (0, 0), (0, 2), (2, 5), (LEASE_SECONDS + 3, LEASE_SECONDS + 7)

KINDS: dict[str, tuple[float, float]] = {
    **{f"kill-{part}": _BRIEF for part in ("controller", "renderer", "bridge", "temporal", "redis", "api")},
    **{f"wipe-{part}": _BRIEF for part in ("controller", "renderer", "temporal", "redis")},
    **{f"freeze-{part}": _A_WHILE for part in ("controller", "renderer", "temporal", "redis", "api")},
    **{f"suspend-{part}": _PAST_A_LEASE for part in ("controller", "bridge")},
    **{f"mute-{what}": _AT_ONCE for what in ("watches", "connections")},
    **{f"answer-{status}": _A_WHILE for status in (429, 500, 503)},
    "restore-etcd": (4, 10),
    "cut-git": (3, 8),
    **{f"{action}-branch": _AT_ONCE for action in ("rewind", "rewrite")},
    **{f"damage-{cache}": _AT_ONCE for cache in ("mirror", "redis")},
    "fill-redis": _A_WHILE,
    **{f"move-{first}": _AT_ONCE for first in ("giver", "taker")},
    **{f"empty-{when}": (6, 10) for when in ("folder", "retrying")},
}
"""Each as `action-target`, with the least and the most seconds that it lasts."""

CLOSING = ("mute-watches", "restore-etcd")
"""A run ends with these, each in a quiet stretch: only there has a wrong status the time to become stale."""


class Fault(NamedTuple):
    kind: str
    after: float
    """Seconds since the fault before, from which the installation need not have recovered."""
    lasts: float

    @property
    def action(self) -> str:
        return self.kind.partition("-")[0]

    @property
    def target(self) -> str:
        return self.kind.partition("-")[2]


class Plan(NamedTuple):
    storm: list[Fault]
    closing: list[Fault]


def kinds_matching(patterns: str, applications: int) -> list[str]:
    """`patterns` are globs, separated by commas."""
    possible = [
        k for k in KINDS if applications >= LEAST_FOR_ALL_KINDS or not k.startswith(("move", "empty"))
    ]
    return [kind for kind in possible if any(fnmatchcase(kind, p.strip()) for p in patterns.split(","))]


def plan(seed: int, count: int, gap: float, kinds: list[str]) -> Plan:
    """In shuffled rounds, so that even a short run has every kind."""
    dice = random.Random(seed)
    closing = [kind for kind in CLOSING if kind in kinds][:count]
    others = [kind for kind in kinds if kind not in closing]
    order = dice.sample(others, len(others))
    while len(order) < count:
        order += dice.sample(kinds, len(kinds))
    storm = [
        Fault(k, dice.uniform(0, 2 * gap), dice.uniform(*KINDS[k])) for k in order[: count - len(closing)]
    ]
    return Plan(storm, [Fault(kind, 0, 0) for kind in closing])
