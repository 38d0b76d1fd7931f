"""A mistyped restriction, or a name that a provider chose, never allows more."""

import pytest

from tests.support.application import IN_CLUSTER
from tests.support.tenants import HandFedPlane, application, project
from tests.tenancy.test_doctor_rules import findings
from tests.tenancy.test_rbac import policy, user
from tideward.controlplane.clusters import LOCAL_CLUSTER
from tideward.objects import ResourceKey
from tideward.tenancy.project import effective_project, validate_project
from tideward.tenancy.rbac import Enforcer, Identity

EVERYWHERE = {"server": "*", "namespace": "*"}
WINDOW = {"kind": "deny", "schedule": "* * * * *", "duration": "1h"}
RESTRICTIONS = {
    "sourceRepos": ["*", "![abc"],
    "destinations": [EVERYWHERE, {"server": "*", "namespace": "![abc"}],
    "namespaceResourceBlacklist": [{"group": "", "kind": "[abc"}],
    "clusterResourceBlacklist": [{"group": "*", "kind": "*", "name": "[abc"}],
    "syncWindows": [WINDOW | {"applications": ["[abc"]}],
    "destinationServiceAccounts": [{"server": IN_CLUSTER, "namespace": "[abc", "defaultServiceAccount": "a"}],
    "sourceIntegrity": {"git": {"policies": [{"repos": [{"url": "[abc"}], "gpg": {"mode": "head"}}]}},
}


@pytest.mark.parametrize("field", RESTRICTIONS)
def test_an_invalid_pattern_in_a_restriction_blocks_the_project(field):
    resource, app = project("a", "*", **{field: RESTRICTIONS[field]}), application("web", "a")
    in_force = effective_project(HandFedPlane(resource), "a")
    cause = f"{field}: '[abc' is not a valid pattern"
    assert cause in in_force.application_errors(app, [app["spec"]["source"]], LOCAL_CLUSTER)[0]
    assert cause in validate_project(resource)
    assert [names for message, names in findings(resource).items() if cause in message] == [("a",)]


def test_an_invalid_denial_also_holds_outside_a_sync():
    in_force = effective_project(HandFedPlane(project("a", **RESTRICTIONS)), "a")
    assert not in_force.permits_source("https://h/r")
    assert not in_force.permits_destination(LOCAL_CLUSTER, "web")
    assert not in_force.permits_kind(ResourceKey("", "Secret", "web", "s"), namespaced=True)


def test_an_invalid_pattern_that_allows_blocks_nothing():
    resource = project("a", "web", "[abc", sourceRepos=["*", "[abc"])
    assert effective_project(HandFedPlane(resource), "a").problems == ()


@pytest.mark.parametrize(("mode", "every", "invalid"), [("glob", "*", "{a,b/*"), ("regex", ".*", "*")])
def test_an_invalid_pattern_in_a_deny_line_matches_everything(mode, every, invalid):
    lines = f'p, ann, applications, {every}, {every}, allow\np, ann, applications, delete, "{invalid}", deny'
    rules = policy(lines, **{"policy.matchMode": mode})
    enforcer = Enforcer(HandFedPlane(rules))
    assert not enforcer.allows(user(), "applications", "delete", "a/web")
    assert enforcer.allows(user(), "applications", "sync", "a/web")
    assert f"line 2: {invalid!r} is not a valid pattern" in str(enforcer.error)
    assert list(findings(rules).values()) == [("policy.csv, line 2",)]


@pytest.mark.parametrize("namesake", [user(subject="admin"), user("admin")], ids=["user", "group"])
def test_a_providers_admin_has_only_the_roles_that_the_policy_states(namesake):
    rules = policy("g, admin, role:readonly")
    enforcer = Enforcer(HandFedPlane(rules))
    assert enforcer.allows(namesake, "applications", "get", "a/web")
    assert not enforcer.allows(namesake, "applications", "delete", "a/web")
    assert enforcer.allows(Identity("admin", issuer="argocd"), "applications", "delete", "a/web")
    assert list(findings(rules).values()) == [("argocd-rbac-cm",)]


@pytest.mark.parametrize("group", ["role:admin", "role:ops", "proj:a:ci"])
def test_a_providers_group_is_never_a_role(group):
    enforcer = Enforcer(HandFedPlane(policy("g, role:ops, role:admin\ng, proj:a:ci, role:admin")))
    assert not enforcer.allows(user(group), "applications", "get", "a/web")


@pytest.mark.parametrize("denied", ["oci://h/bad", "h/bad"])
@pytest.mark.parametrize("url", ["oci://h/bad", "h/bad", "oci://h:443/bad", "h:443/bad"])
def test_a_denied_registry_is_denied_under_each_spelling(denied, url):
    in_force = effective_project(HandFedPlane(project("a", sourceRepos=["*", f"!{denied}"])), "a")
    assert not in_force.permits_source(url)
    assert in_force.permits_source(url.replace("bad", "good"))


def test_a_denial_of_registries_spares_git():
    in_force = effective_project(HandFedPlane(project("a", sourceRepos=["*", "!oci://**"])), "a")
    urls = ["https://h/r", "git@h:r", "ssh://h/r", "h/r"]
    assert [in_force.permits_source(url) for url in urls] == [True, True, True, False]
