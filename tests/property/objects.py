"""The objects of the property test, each seen as a few slots that hold a value or nothing."""

import base64
import copy
from dataclasses import dataclass
from typing import Any

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE = "app.kubernetes.io/instance"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_BOOKKEEPING = (
    TRACKING_ID,
    LAST_APPLIED,
    "tideward.dev/declared-fields",
    "deployment.kubernetes.io/revision",
)
_CONTAINER = ("spec", "template", "spec", "containers", 0)


@dataclass(frozen=True, eq=False, repr=False)
class Slot:
    """A field of the mapping at `parent` or, with `item`, that field of the list item called `name`."""

    parent: tuple
    name: str
    values: tuple
    """What Git and people may put there."""
    foreign: Any = None
    """What only a controller puts there."""
    item: str = ""

    def __repr__(self):
        return f"{self.parent[-1]}.{self.name}"

    def read(self, obj):
        holder = obj
        for step in self.parent:
            holder = holder[step] if isinstance(step, int) else holder.get(step) or {}
        if self.item:
            return next((each.get(self.item) for each in holder if each["name"] == self.name), None)
        return holder.get(self.name)

    def write(self, obj, value):
        """In place. None empties the slot."""
        holder = self.holder(obj)
        if not self.item:
            holder.pop(self.name, None)
            holder.update({} if value is None else {self.name: value})
        elif found := next((each for each in holder if each["name"] == self.name), None):
            holder.remove(found) if value is None else found.update({self.item: value})
        elif value is not None:
            holder.append({"name": self.name, self.item: value})

    def holder(self, obj):
        """The mapping or list that holds the slot, made if it is absent."""
        for step in self.parent[:-1]:
            obj = obj[step]
        last = self.parent[-1]
        return obj[last] if isinstance(last, int) else obj.setdefault(last, [] if self.item else {})


def _encoded(*texts):
    return tuple(base64.b64encode(text.encode()).decode() for text in texts)


def _env(name, *values, foreign=None):
    return Slot((*_CONTAINER, "env"), name, values, foreign, "value")


def _port(name, *numbers, foreign=None):
    return Slot(("spec", "ports"), name, numbers, foreign, "port")


LABEL = Slot(("metadata", "labels"), "tier", ("front", "back"), "theirs")
OPTIONS = Slot(
    ("metadata", "annotations"), "argocd.argoproj.io/sync-options", ("Prune=false", "Delete=false")
)
KEEP = Slot(("metadata", "annotations"), "helm.sh/resource-policy", ("keep",))
REPLICAS = Slot(("spec",), "replicas", (2, 4), 3)
MISSPELT = _env("MISSPELT")
"""What a person turns the name of another variable into."""


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    api_version: str
    name: str
    base: dict
    slots: tuple

    def __repr__(self):
        return self.name

    def manifest(self, values, *, hollow=False):
        """With `hollow`, mappings and lists are there even when they are empty."""
        obj = {"apiVersion": self.api_version, "kind": self.name, "metadata": {"name": "web"}}
        obj |= copy.deepcopy(self.base)
        for slot in (*self.slots, OPTIONS, KEEP):
            if hollow or slot in values:
                slot.write(obj, values.get(slot))
        return obj

    def fragment(self, slot, value):
        """What a controller applies to set one slot."""
        obj = {"apiVersion": self.api_version, "kind": self.name, "metadata": {"name": "web"}, "spec": {}}
        if slot.parent[: len(_CONTAINER)] == _CONTAINER:
            obj["spec"] = {"template": {"spec": {"containers": [{"name": "main"}]}}}
        slot.write(obj, value)
        return {name: part for name, part in obj.items() if part}


CONFIG_MAP = Kind("v1", "ConfigMap", {}, (LABEL, *(Slot(("data",), key, ("1", "2"), "3") for key in "ab")))
SECRET = Kind("v1", "Secret", {}, tuple(Slot(("data",), k, _encoded("1", "2"), *_encoded("3")) for k in "ab"))
SERVICE = Kind(
    "v1",
    "Service",
    {"spec": {"selector": {"app": "web"}, "ports": [{"name": "main", "port": 443}]}},
    (LABEL, _port("admin", 90, 91), _port("http", 80, 81), _port("metrics", foreign=9090)),
)
DEPLOYMENT = Kind(
    "apps/v1",
    "Deployment",
    {
        "spec": {
            "paused": True,  # so that no Pods are made
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [{"name": "main", "image": "example/app:1"}]},
            },
        }
    },
    (
        REPLICAS,
        Slot(_CONTAINER, "workingDir", ("/srv", "/tmp"), "/theirs"),
        Slot(_CONTAINER, "args", (["one"], ["one", "two"]), ["theirs"]),
        _env("A", "a1", "a2"),
        _env("B", "b1", "b2"),
        _env("INJECTED", foreign="yes"),
    ),
)
AUTOSCALER = Kind(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    {
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 9,
        }
    },
    (LABEL,),
)
KINDS = (CONFIG_MAP, DEPLOYMENT, SERVICE, SECRET, AUTOSCALER)


def marks(method, app, kind, namespace):
    """The metadata by which a tracking method gives an object to an Application."""
    identity = f"{app}:{kind.api_version.rpartition('/')[0]}/{kind.name}:{namespace}/web"
    return {
        "labels": {INSTANCE: app} if "label" in method else {},
        "annotations": {TRACKING_ID: identity} if "annotation" in method else {},
    }


def marks_on(obj):
    metadata = obj["metadata"]
    return {
        part: {key: value for key, value in metadata.get(part, {}).items() if key == name}
        for part, name in (("labels", INSTANCE), ("annotations", TRACKING_ID))
    }


def content(obj):
    """What an object and its twin must agree on. The order of list items is checked apart."""
    metadata = obj["metadata"]
    found = {name: _sorted(part) for name, part in obj.items() if name not in ("metadata", "status")}
    found["labels"] = {key: value for key, value in metadata.get("labels", {}).items() if key != INSTANCE}
    found["annotations"] = {k: v for k, v in metadata.get("annotations", {}).items() if k not in _BOOKKEEPING}
    for name in ("clusterIP", "clusterIPs"):
        found.get("spec", {}).pop(name, None)
    return found


def in_order(obj, manifest, kind):
    """Whether the object has the manifest's list items in the manifest's order."""
    for slot in (each for each in kind.slots if each.item):
        wanted, present = ([item["name"] for item in slot.holder(copy.deepcopy(o))] for o in (manifest, obj))
        if [name for name in present if name in wanted] != wanted:
            return False
    return True


def _sorted(value):
    if isinstance(value, dict):
        return {name: _sorted(below) for name, below in value.items()}
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        return sorted(map(_sorted, value), key=lambda item: item["name"])
    return value
