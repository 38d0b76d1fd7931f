"""The shapes of requests. As in Argo CD, unknown fields are ignored and a null is an absent field."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from crds.application import ApplicationSpec, Retry, SyncedResource, SyncStrategy
from crds.application_set import ApplicationSetSpec
from crds.base import NameValue
from crds.project import AppProjectSpec
from tideward.errors import InvalidFieldsError, Problem
from tideward.model.fields import refuse_mistaken_fields
from tideward.objects import Obj

M = TypeVar("M", bound=BaseModel)
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Request(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def parse(model: type[M], value: object) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = [Problem(".".join(map(str, each["loc"])), explain([each])) for each in error.errors()[:5]]
        raise InvalidFieldsError(*problems) from None


def explain(problems: Any) -> str:
    """Pydantic's errors in one line, without the offending input, which may be a password."""
    lines = [f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}" for problem in problems[:5]]
    return "invalid request: " + "; ".join(lines)


def as_object(model: BaseModel) -> Obj:
    return model.model_dump(by_alias=True, exclude_none=True, exclude_unset=True)


def _lenient(model: type[BaseModel], **defaults: str) -> BeforeValidator:
    """The resources' own models refuse unknown fields."""

    def read(value: Any) -> BaseModel:
        return model.model_validate(defaults | value if isinstance(value, dict) else value, extra="ignore")

    return BeforeValidator(read)


Spec = Annotated[ApplicationSpec, _lenient(ApplicationSpec, project="default")]


class SpecChange(Request):
    spec: Spec


class Metadata(Request):
    """The metadata that a caller may set."""

    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    resource_version: str = ""


class ApplicationBody(Request):
    """An Application. Its `operation` and `status` are ignored."""

    metadata: Metadata
    spec: Spec

    @model_validator(mode="before")
    @classmethod
    def _without_mistakes(cls, value: Any) -> Any:
        if isinstance(value, dict):
            refuse_mistaken_fields(value, "Application")
        return value


class ApplicationSetBody(Request):
    """An ApplicationSet. Its `status` is ignored."""

    metadata: Metadata
    spec: Annotated[ApplicationSetSpec, _lenient(ApplicationSetSpec)]


class ProjectBody(Request):
    """An AppProject. Its `status` is ignored."""

    metadata: Metadata
    spec: Annotated[AppProjectSpec, _lenient(AppProjectSpec)] = Field(default_factory=AppProjectSpec)


class Scope(Request):
    """Where to look for the Application that a route names."""

    app_namespace: str = ""
    """The Application's namespace. By default, the control plane's."""
    project: str = ""
    """The project that it must be in. With this, a missing Application is 404 and not 403."""


class ApplicationFilter(Request):
    name: str = ""
    projects: list[str] = []
    project: list[str] = []
    """The same as `projects`."""
    selector: str = ""
    """A label selector, such as `team=web,tier in (a,b)`."""
    repo: str = ""
    app_namespace: str = ""


class ApplicationPatch(Scope):
    patch: str
    """The patch, as JSON text."""
    patch_type: Literal["json", "merge", ""] = "json"


class Revisions(Scope):
    """Revisions to use in place of the target revisions."""

    revision: str = ""
    revisions: list[str] = []
    """For an Application with several sources: one for each of `sourcePositions`."""
    source_positions: list[Int64] = []
    """Counted from 1."""


class SyncOptions(Request):
    items: list[str] = []


class ConfirmedScope(Scope):
    confirmed: str | None = None
    """The `digest` of the preview that a person saw. If it no longer holds, the reply is 409."""


class SyncRequest(Revisions, ConfirmedScope):
    prune: bool = False
    dry_run: bool = False
    strategy: Annotated[SyncStrategy, _lenient(SyncStrategy)] | None = None
    resources: list[Annotated[SyncedResource, _lenient(SyncedResource)]] = []
    """Sync only these objects."""
    sync_options: SyncOptions | None = None
    """Replaces the Application's own options."""
    retry_strategy: Annotated[Retry, _lenient(Retry)] | None = None
    infos: list[Annotated[NameValue, _lenient(NameValue)]] = []
    manifests: list[str] = []
    """Manifests, as JSON or YAML text, to sync in place of the source's."""


class RollbackRequest(ConfirmedScope):
    id: Int64 = 0
    """An `id` in `status.history`."""
    prune: bool = False
    dry_run: bool = False
    terminate: bool = False
    """First end the sync that is running, and wait for that."""
    pause: str = ""
    """Pause auto-sync for this long, such as `2h`, so that it does not undo the rollback."""
    pause_reason: str = ""


class ManifestQuery(Revisions):
    no_cache: bool = False


class DiffRequest(ManifestQuery):
    manifests: list[str] | None = None
    """Manifests, as JSON or YAML text, to compare in place of the source's."""


class PreviewRequest(DiffRequest):
    id: Int64 | None = None
    """Preview a rollback to this `id` in `status.history`."""


class ResourceFilter(Scope):
    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class ResourceQuery(Scope):
    """One object in the Application's tree."""

    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: str = ""
    resource_name: str = ""


class ActionRequest(ResourceQuery):
    action: str
    resource_action_parameters: list[Annotated[NameValue, _lenient(NameValue)]] = []


class EventQuery(Scope):
    """One object in the Application's tree or, with none named, the Application itself."""

    resource_name: str = ""
    resource_namespace: str = ""
    resource_uid: str = Field("", alias="resourceUID")


class LogQuery(ResourceQuery):
    """The logs of a Pod, of the Pods under an object, or of all the Application's Pods."""

    pod_name: str = ""
    pods: list[str] = []
    """Only these of the Pods."""
    container: str = ""
    """By default, of each Pod the one that has failed."""
    follow: bool = False
    previous: bool = False
    tail_lines: Int64 = 0
    since_seconds: Int64 = 0
    since_time: str = ""
    until_time: str = ""
    filter: str = ""
    """Only lines that hold this text or, after a leading `!`, that do not."""
    match_case: bool = False


class TokenRequest(Request):
    id: str = ""
    expires_in: Annotated[int, Field(ge=0, le=100 * 365 * 86400)] = 0
    """Seconds. 0 never expires."""
