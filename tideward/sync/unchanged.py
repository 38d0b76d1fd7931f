"""Finding the objects of a large sync that an apply would leave as they are."""

from collections import defaultdict

from tideward.diff.ignore import Ignored, IgnoreRules
from tideward.kube.apply import ApplyOptions
from tideward.kube.client import METADATA_LIST, ApiError
from tideward.kube.watch import version_of
from tideward.objects import ResourceKey, group_version, name_of
from tideward.reconcile.target import Target
from tideward.sync.plan import Task

_WORTH_A_LIST = 20


async def unchanged_among(
    target: Target, rules: IgnoreRules, tasks: list[tuple[Task, ApplyOptions]]
) -> set[ResourceKey]:
    """`tasks` are of one kind. A list confirms the cache, so this is as sure as applying them would be."""
    destination, found = target.destination, set()
    groups: defaultdict[tuple[str, str], list[tuple[Task, ApplyOptions]]] = defaultdict(list)
    for task, options in tasks:
        if task.live and not (task.is_hook or options.replace or options.dry_run):
            groups[task.key.namespace, task.obj["apiVersion"]].append((task, options))
    for (namespace, _), group in groups.items():
        first = group[0][0]
        resource = destination.live.discovery.find(*first.key.group_kind, group_version(first.obj)[1])
        if len(group) < _WORTH_A_LIST or resource is None or not resource.watchable:
            continue
        try:
            pages = destination.kube.pages(resource, namespace, accept=METADATA_LIST)
            versions = {name_of(item): version_of(item) async for page in pages for item in page["items"]}
        except ApiError:
            continue  # The applies will say what is wrong.
        for task, options in group:
            live = task.live or {}
            # Where fields are ignored, an apply may change what no diff shows.
            if (
                versions.get(task.key.name) == version_of(live)
                and destination.tracking.owns(target.instance, live)
                and rules.ignored(task.obj) == Ignored()
            ):
                diff = await destination.differ.diff(resource, task.obj, live, rules, options)
                found |= {task.key} if diff.recorded and not diff.modified else set()
    return found
