"""Finding the objects of a large sync that an apply would leave as they are."""

from collections import defaultdict

from tideward.diff.ignore import Ignored, IgnoreRules
from tideward.kube.client import METADATA_LIST, ApiError
from tideward.kube.resources import ApiResource
from tideward.kube.watch import version_of
from tideward.objects import ResourceKey, name_of
from tideward.reconcile.comparison import diff_pair
from tideward.reconcile.pairs import Pair
from tideward.reconcile.target import Target

_WORTH_A_LIST = 20


async def unchanged_among(target: Target, rules: IgnoreRules, pairs: list[Pair]) -> set[ResourceKey]:
    """A list confirms the cache, so this is as sure as applying them would be."""
    groups: defaultdict[tuple[ApiResource, str], list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.owned and pair.resource and pair.resource.watchable:
            groups[pair.resource, pair.key.namespace].append(pair)
    found = set()
    for (resource, namespace), group in groups.items():
        if len(group) < _WORTH_A_LIST:
            continue
        try:
            pages = target.destination.kube.pages(resource, namespace, accept=METADATA_LIST)
            versions = {name_of(item): version_of(item) async for page in pages for item in page["items"]}
        except ApiError:
            continue  # The applies will say what is wrong.
        for pair in group:
            # Where fields are ignored, an apply may change what no diff shows.
            if (
                versions.get(pair.key.name) == version_of(pair.live or {})
                and rules.ignored(pair.obj) == Ignored()
            ):
                diff = await diff_pair(target, pair, rules)
                found |= {pair.key} if diff and diff.recorded and not diff.modified else set()
    return found
