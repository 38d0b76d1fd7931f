"""Whether an identity may do something, by `argocd-rbac-cm` and the roles of projects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import structlog

from tideward.application import project_of
from tideward.errors import TidewardError
from tideward.manifests import yaml
from tideward.objects import Obj, dig, name_of, namespace_of
from tideward.tenancy.policy import BUILT_IN, Judge, Policy, PolicyError, parse_policy, project_policy

if TYPE_CHECKING:  # `tideward rbac can` works on files, and starts faster without the client
    from tideward.controlplane.plane import ControlPlane

RBAC_CONFIG_MAP = "argocd-rbac-cm"
LOCAL_ISSUER = "argocd"

log = structlog.get_logger()
_PROJECT_SCOPED = {"applications", "applicationsets", "logs", "exec", "repositories", "clusters"}


@dataclass(frozen=True)
class Identity:
    subject: str
    """What policies call it. Empty for an anonymous visitor."""
    display_name: str = ""
    groups: tuple[str, ...] = ()
    issuer: str = ""
    claims: Obj = field(default_factory=dict, compare=False, repr=False)

    @property
    def username(self) -> str:
        """The name for logs and for `initiatedBy`."""
        return self.display_name or self.subject or "anonymous"

    @property
    def is_anonymous(self) -> bool:
        return not self.subject

    @property
    def is_local(self) -> bool:
        return self.issuer == LOCAL_ISSUER

    @property
    def project(self) -> str | None:
        """The project of a project role's token."""
        parts = self.subject.split(":")
        return parts[1] if len(parts) == 3 and parts[0] == "proj" else None


ANONYMOUS = Identity("")


def application_object(app: Obj, control_namespace: str) -> str:
    """What policies call an Application or an ApplicationSet."""
    is_set = app.get("kind") == "ApplicationSet" or dig(app, "spec", "template") is not None
    project = project_of(dig(app, "spec", "template", default={}) if is_set else app)
    namespace = namespace_of(app)
    inner = "" if namespace in ("", control_namespace) else f"{namespace}/"
    return f"{project}/{inner}{name_of(app)}"


def group_claims(config: Mapping[str, str]) -> list[str]:
    """The claims that supply groups."""
    try:
        scopes = yaml.load(config.get("scopes", "").strip() or "[groups]", source="scopes")
    except TidewardError:
        return []
    return [str(scope) for scope in (scopes if isinstance(scopes, list) else [scopes])]


def project_named(resource: str, target: str) -> str | None:
    """The project whose roles have a say in the request."""
    if resource == "projects":
        return target
    project, slash, _ = target.partition("/")
    return project if slash and resource in _PROJECT_SCOPED else None


class Rules:
    """One version of `argocd-rbac-cm`."""

    def __init__(self, config: Mapping[str, str]) -> None:
        self.default_role = config.get("policy.default", "").strip()
        self.regex = config.get("policy.matchMode", "").strip() == "regex"
        configured = Policy()
        for key in sorted(config):
            if key.startswith("policy.") and key.endswith(".csv"):
                configured += parse_policy(config[key], regex=self.regex, source=key)
        self.policy = BUILT_IN + configured
        self.admin_roles = {role for member, role in configured.memberships if member == "admin"}
        """What the policy itself gives to the name `admin`."""
        self._global = Judge(self.policy)
        self._by_project: dict[str, tuple[Obj, Judge]] = {}

    def allows(
        self, identity: Identity, resource: str, action: str, target: str, project: Obj | None = None
    ) -> bool:
        """Whether the default role, the user or one of the groups, each judged alone, is allowed."""
        judge = self._judge(project) if project else self._global
        own = [identity.subject, *judge.members(identity.groups)]
        foreign = bool(identity.issuer) and not identity.is_local
        if identity.project not in (None, project_named(resource, target)):
            own = []
        elif foreign and not self.admin_roles:
            # A provider's user or group that happens to be called `admin` is not the built-in account.
            own = [subject for subject in own if subject != "admin"]
        if self.default_role and judge.allows(self.default_role, resource, action, target):
            return True
        return any(judge.allows(each, resource, action, target, foreign=foreign) for each in own if each)

    def _judge(self, project: Obj) -> Judge:
        if not dig(project, "spec", "roles"):
            return self._global
        known = self._by_project.get(name_of(project))
        if known is None or known[0] is not project:
            roles = project_policy(project, regex=self.regex)
            if roles.error:
                log.error("a project's role is malformed", project=name_of(project), error=str(roles.error))
            known = self._by_project[name_of(project)] = project, Judge(self.policy + roles)
        return known[1]


class Enforcer:
    """Follows the control plane, and remembers nothing of earlier policies."""

    def __init__(self, plane: "ControlPlane") -> None:
        self._plane = plane
        self._source: Obj | None = None
        self._rules = Rules({})
        self.error: PolicyError | None = None
        """What is malformed in the current `argocd-rbac-cm`."""
        plane.config_maps.subscribe(lambda _old, _new: self._follow())

    def allows(self, identity: Identity, resource: str, action: str, object: str) -> bool:
        self._follow()
        name = project_named(resource, object)
        return self._rules.allows(identity, resource, action, object, self._plane.project(name or ""))

    def _follow(self) -> None:
        source = self._plane.config_maps.get(self._plane.namespace, RBAC_CONFIG_MAP)
        if source is self._source:
            return
        self._source = source
        self._rules = Rules(dig(source, "data", default={}))
        self.error = self._rules.policy.error
        for line in self._rules.policy.malformed:
            log.error("argocd-rbac-cm has a malformed line, which is taken as a denial", error=line.message)
