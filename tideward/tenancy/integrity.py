"""What a project's signature rules mean for a sync. The renderer verifies the signatures themselves."""

from tideward.globs import glob_match
from tideward.objects import Obj, dig
from tideward.tenancy.allowlists import is_denial, is_misleading, restricts

_MODES = ("none", "head", "strict")


def unenforceable(spec: Obj) -> list[str]:
    """The rules that ask for a check which Tideward does not know."""
    integrity = spec.get("sourceIntegrity") or {}
    found = [f"sourceIntegrity.{field} is not supported" for field in integrity if field != "git"]
    for policy in dig(integrity, "git", "policies", default=[]):
        found += [
            f"the integrity check {field!r} is not supported" for field in policy.keys() - {"repos", "gpg"}
        ]
        if policy.get("gpg") and (mode := dig(policy, "gpg", "mode")) not in _MODES:
            found.append(f"the GPG mode {mode!r} is not one of {', '.join(_MODES)}")
    return found


def requires_signature(spec: Obj, url: str) -> bool:
    if dig(spec, "sourceIntegrity", "git") is None:
        return bool(spec.get("signatureKeys"))
    policies = dig(spec, "sourceIntegrity", "git", "policies", default=[])
    return any(policy_applies(policy, url) and dig(policy, "gpg", "mode") != "none" for policy in policies)


def policy_applies(policy: Obj, url: str) -> bool:
    """However the URL is spelt. One that could lead anywhere falls under every policy that checks."""
    patterns = [str(repo.get("url") or "") for repo in policy.get("repos") or []]
    if is_misleading(url) and dig(policy, "gpg", "mode") != "none":
        return bool(patterns)
    # An exception lifts the check, so it counts only for the URL as it is written.
    excepted = any(glob_match(pattern[1:], url) for pattern in patterns if is_denial(pattern))
    return not excepted and any(
        glob_match(pattern, url) or restricts(pattern, url) for pattern in patterns if not is_denial(pattern)
    )
