"""A plan. It holds no Secret value, and is its own JSON."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from tideward.model.risks import RiskKind
from tideward.wording import counted

Verb = Literal["create", "update", "delete"]
VERBS: tuple[Verb, ...] = "create", "update", "delete"
_FAILING = {"forbidden", "refused"}


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class FieldChange(_Part):
    path: str
    before: str | None = None
    """YAML, or null where the field is absent."""
    after: str | None = None
    noise: str = ""
    """Why it is folded away, if it is."""


class ObjectPlan(_Part):
    group: str = ""
    kind: str
    namespace: str = ""
    name: str
    change: Verb
    risks: list[str] = []
    risk_kinds: list[RiskKind] = []
    """One for each of `risks`."""
    note: str = ""
    fields: list[FieldChange] = []
    manifest: str = ""
    """Of an object that is created or deleted."""


class HookPlan(ObjectPlan):
    """A hook that the sync will run. `fields` say how its manifest changes."""

    phase: str
    wave: int = 0


class ApplicationPlan(_Part):
    name: str
    namespace: str = ""
    kind: str = "Application"
    """A set, a project or a file is listed only with an error."""
    project: str = ""
    destination: str = ""
    origin: str = ""
    """The set, parent or file that declares it."""
    change: Verb = "update"
    error: str | None = None
    """Why it could not be planned."""
    blocks: bool = False
    """The error speaks against the merge. One that the base has too, or that a plan must have, does not."""
    risks: list[str] = []
    risk_kinds: list[RiskKind] = []
    notes: list[str] = []
    fields: list[FieldChange] = []
    """Of the Application resource itself."""
    objects: list[ObjectPlan] = []
    """In the order of the sync."""
    hooks: list[HookPlan] = []
    drift: list[ObjectPlan] = []
    """What differs in the cluster without the change. The same sync puts it right."""

    @property
    def parts(self) -> list["ApplicationPlan | ObjectPlan"]:
        """All that can have risks."""
        return [self, *self.objects, *self.hooks, *self.drift]


class Plan(_Part):
    id: str = ""
    """Of a plan that a server keeps."""
    repository: str = ""
    branch: str = ""
    base: str = ""
    head: str = ""
    """Empty for a working tree."""
    merged: bool = False
    """What was planned is `head` merged into `base`."""
    live: bool = False
    """It was compared with the clusters."""
    applications: list[ApplicationPlan] = []
    unchanged: int = 0
    """The other Applications that follow the branch."""
    hidden: int = 0
    """Applications that follow the branch or are changed by it, and may not be shown to whoever asked."""
    notes: list[str] = []

    @property
    def errors(self) -> list[ApplicationPlan]:
        return [app for app in self.applications if app.error]

    @property
    def failed(self) -> bool:
        """The change breaks a render, would be refused, or touches a cluster that could not be asked."""
        return any(
            app.blocks or any(_FAILING.intersection(part.risk_kinds) for part in app.parts)
            for app in self.applications
        )

    @property
    def summary(self) -> str:
        tally = Counter(app.change for app in self.applications if not app.error)
        counts = [(tally[verb], f"to {verb}") for verb in VERBS] + [(len(self.errors), "not planned")]
        phrases = [(number, words) for number, words in counts if number]
        if not phrases:
            return "No changes in what may be shown" if self.hidden else "No changes"
        risks = sum(len(part.risks) for app in self.applications for part in app.parts)
        (number, words), *others = phrases
        listed = ", ".join([f"{counted(number, 'Application')} {words}", *(f"{n:,} {w}" for n, w in others)])
        return f"{listed}; {counted(risks, 'risk')}" if risks else listed
