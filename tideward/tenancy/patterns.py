"""An invalid pattern matches nothing. In a restriction, that would lift it."""

from collections.abc import Iterator

from tideward.globs import is_glob, is_path_pattern
from tideward.objects import Obj, dig

_BLACKLISTS = ("clusterResourceBlacklist", "namespaceResourceBlacklist")


def invalid_restrictions(spec: Obj) -> list[str]:
    """A message for each pattern by which a project would restrict something, if it could be read."""
    return [
        f"{field}: {pattern!r} is not a valid pattern"
        for field, patterns in _restrictions(spec)
        for pattern in patterns
        if not (is_path_pattern if field in _BLACKLISTS else is_glob)(pattern)
    ]


def _restrictions(spec: Obj) -> Iterator[tuple[str, list[str]]]:
    yield "sourceRepos", _denied(spec.get("sourceRepos") or [])
    yield "destinations", _denied(_values(spec.get("destinations"), "server", "name", "namespace"))
    for field in _BLACKLISTS:
        yield field, _values(spec.get(field), "group", "kind", "name")
    for window in spec.get("syncWindows") or []:
        for selector in ("applications", "namespaces", "clusters"):
            yield "syncWindows", window.get(selector) or []
    yield "destinationServiceAccounts", _values(spec.get("destinationServiceAccounts"), "server", "namespace")
    for policy in dig(spec, "sourceIntegrity", "git", "policies", default=[]):
        yield "sourceIntegrity", [url for url in _values(policy.get("repos"), "url") if url[:1] != "!"]


def _values(entries: list[Obj] | None, *keys: str) -> list[str]:
    return [str(entry.get(key) or "") for entry in entries or [] for key in keys]


def _denied(patterns: list[str]) -> list[str]:
    return [pattern[1:] for pattern in patterns if pattern.startswith("!")]
