"""Reading the tree of generators in a spec, without running any."""

from collections.abc import Iterator

from tideward.controlplane.settings import Settings
from tideward.generators import fields
from tideward.generators.context import controller_variable
from tideward.generators.errors import GeneratorError
from tideward.objects import Obj, dig

LEAVES = ("list", "clusters", "git", "scmProvider", "pullRequest", "clusterDecisionResource", "plugin")
COMBINERS = ("matrix", "merge")
DEFAULT_POLL_SECONDS = 180.0
_PROVIDER_POLL_SECONDS = 30 * 60.0


def kinds_in(entry: Obj) -> list[str]:
    """The generators that one item of a `generators` list holds."""
    kinds = [kind for kind in LEAVES + COMBINERS if entry.get(kind) is not None]
    if not kinds:
        found = ", ".join(sorted(entry.keys() - {"selector"})) or "nothing"
        raise GeneratorError(
            f"an item of `generators` holds {found}. It needs one of {', '.join(LEAVES + COMBINERS)}, "
            "with a mapping as its value, such as `clusters: {}`"
        )
    return kinds


def leaves_of(appset: Obj) -> Iterator[tuple[str, Obj]]:
    """The kind and spec of each generator that is not a matrix or merge. Malformed parts are skipped."""
    return _leaves(appset.get("spec"))


def asks_a_service(appset: Obj) -> bool:
    """Whether generating calls a forge or a plugin, which may be slow or rate limited."""
    return any(kind in ("scmProvider", "pullRequest", "plugin") for kind, _ in leaves_of(appset))


def _leaves(holder: object) -> Iterator[tuple[str, Obj]]:
    entries = dig(holder, "generators")
    for entry in entries if isinstance(entries, list) else []:
        for kind in LEAVES:
            if isinstance(spec := dig(entry, kind), dict):
                yield kind, spec
        for kind in COMBINERS:
            yield from _leaves(dig(entry, kind))


def default_poll_seconds(settings: Settings) -> float:
    return settings.param_seconds(
        "applicationsetcontroller.requeue.after",
        controller_variable("REQUEUE_AFTER"),
        default=DEFAULT_POLL_SECONDS,
    )


def poll_seconds(appset: Obj, settings: Settings) -> float:
    """How often the generators should run again: the shortest interval among them, or 0 for never."""
    intervals = []
    for kind, spec in leaves_of(appset):
        given = spec.get("requeueAfterSeconds")
        if kind in ("list", "clusters"):
            continue
        if isinstance(given, int):
            intervals.append(float(given))
        elif kind in ("git", "clusterDecisionResource"):
            intervals.append(default_poll_seconds(settings))
        else:
            intervals.append(_PROVIDER_POLL_SECONDS)
    return min((seconds for seconds in intervals if seconds > 0), default=0.0)


def children_of(kind: str, spec: Obj) -> list[Obj]:
    children = fields.mappings(spec, "generators")
    if kind == "matrix" and len(children) != 2:
        raise GeneratorError(f"it needs exactly two generators, not {len(children)}")
    if kind == "merge" and (len(children) < 2 or not fields.texts(spec, "mergeKeys")):
        raise GeneratorError("it needs two or more generators, and `mergeKeys`")
    if any(len(kinds_in(child)) > 1 for child in children):
        raise GeneratorError("each item of its `generators` must hold one generator")
    return children
