"""How a kind is addressed on an API server, and the kinds that Tideward always knows."""

from dataclasses import dataclass
from urllib.parse import quote

from tideward.errors import TidewardError
from tideward.objects import GroupKind


@dataclass(frozen=True, slots=True)
class ApiResource:
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool
    watchable: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """The URL path of the collection, or of one object."""
        parts = ["/apis" if self.group else "/api", self.api_version]
        if self.namespaced and namespace:
            parts += ["namespaces", _segment(namespace)]
        parts.append(self.plural)
        parts += [_segment(part) for part in (name, subresource) if part]
        return "/".join(parts)


def _segment(text: str) -> str:
    # Names come from manifests and requests, and must not be able to address another path.
    if text in (".", "..") or "/" in text:
        raise TidewardError(f"{text!r} is not a valid name of a Kubernetes object")
    return quote(text, safe=":")


APPLICATIONS = ApiResource("argoproj.io", "v1alpha1", "Application", "applications", True)
APPLICATION_SETS = ApiResource("argoproj.io", "v1alpha1", "ApplicationSet", "applicationsets", True)
PROJECTS = ApiResource("argoproj.io", "v1alpha1", "AppProject", "appprojects", True)
CONFIG_MAPS = ApiResource("", "v1", "ConfigMap", "configmaps", True)
SECRETS = ApiResource("", "v1", "Secret", "secrets", True)
EVENTS = ApiResource("", "v1", "Event", "events", True)
PODS = ApiResource("", "v1", "Pod", "pods", True)
NAMESPACES = ApiResource("", "v1", "Namespace", "namespaces", False)
CLAIMS = ApiResource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
VOLUMES = ApiResource("", "v1", "PersistentVolume", "persistentvolumes", False)
LEASES = ApiResource("coordination.k8s.io", "v1", "Lease", "leases", True)
CRDS = ApiResource(
    "apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False
)
