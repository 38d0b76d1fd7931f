"""What the rest of Tideward may ask of a renderer, in this process or another.

Requests and replies are frozen models, so any call can travel through the store. Requests hold Helm values
and replies hold file contents: neither may enter Temporal.
"""

from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from crds.source import LENIENT
from tideward import names
from tideward.errors import TidewardError
from tideward.kube.discovery import Discovery
from tideward.model.application import (
    destination_namespace,
    has_multiple_sources,
    instance_name,
    project_of,
    sources_of,
)
from tideward.objects import Obj, annotations_of, name_of

M = TypeVar("M", bound=BaseModel)

NO_PLUGIN_FOR_UPLOADS = "to run a plugin on uploaded files takes the right `override`"
NO_PLUGIN_FOR_PLANS = (
    "it is rendered by a plugin, which a plan runs only with tideward.plans.plugins in argocd-cm "
    "or, without a cluster, with --plugins-dir"
)


class SourceError(TidewardError):
    """A source could not be resolved, fetched or rendered."""


class UnfitRevisionError(SourceError):
    """No fault of the spec: the revision is unsigned, or has no file for a pattern yet."""


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)


class Proposal(_Message):
    """A commit that stands in for a branch while a plan is made. Nothing that reads it is decrypted."""

    repo_urls: list[str]
    branches: list[str]
    """The names that mean the branch. `HEAD` is one, for the default branch."""
    commit: str
    ref: str = ""
    """By which the commit can be fetched."""
    merged_into: str = ""
    """A commit. What is read is then the result of the merge."""
    checkout: str = ""
    """A local Git folder to read in place of the remote."""
    runs_plugins: bool = False


class RenderRequest(_Message):
    app_name: str
    instance_name: str
    project: str
    destination_namespace: str
    sources: list[dict[str, Any]]
    multiple_sources: bool = False
    revisions: list[str] | None = None
    """One for each source; overrides `targetRevision` where not empty."""
    kube_version: str = ""
    api_versions: list[str] = []
    unwatchable_api_versions: list[str] = []
    """Those of `api_versions` that a plugin is not told of."""
    refs_after: float = 0
    """Unix time: only refs listed after it will do."""
    hard: bool = False
    """Bypass the render cache."""
    generate_paths: str = ""
    """The manifest-generate-paths annotation."""
    cluster: str = ""
    """The destination's URL, if the caller can read it. Without one, Helm's `lookup` finds nothing."""
    answers: dict[str, dict[str, Any]] = {}
    """What the destination holds, for the questions in `Rendered.asked`."""
    upload: str = ""
    """The store's digest of a tar archive that stands in for the repository of the only source."""
    untrusted: bool = False
    """Whoever wrote the files may not deploy them: they get no credential, no key and no plugin."""
    for_git: bool = False
    """The manifests will be committed, so nothing may be decrypted."""
    proposal: Proposal | None = None
    again: bool = False
    """With a proposal: another run of the tool, to tell which values are random."""
    known_servers: list[str] | None = None
    """If given, the files may name only these and what the project permits."""


class Rendered(_Message):
    digest: str
    """`store.get_content(digest)` is for `split_render`. Empty while a question has no answer."""
    content_key: str
    """Equal exactly when the sources' inputs are equal. What was looked up is no part of it."""
    revisions: list[str]
    source_types: list[str]
    asked: list[str] = []
    """What charts look up in the destination."""
    runs_plugins: bool = False


class PrefetchRequest(_Message):
    requests: list[RenderRequest]


class Prefetched(_Message):
    renders: list[Rendered | None]
    """One for each request; None where it would take a tool, or fails."""


class Surveyed(_Message):
    """What is known of a render before its tool runs."""

    error: str = ""
    key: str = ""
    """Equal for renders that would come out alike."""
    revisions: list[str] = []
    reads: list[str] = []
    """Files and folders of the proposal's repository."""
    servers: list[str] = []
    """Those that its files name."""
    may_declare: bool = False
    """Its manifests might hold Applications."""
    may_vary: bool = False
    """Its manifests might hold random values, or depend on the cluster."""


class Survey(_Message):
    results: list[Surveyed]


class ProposalRequest(_Message):
    repo_url: str
    project: str
    head: str
    branch: str = ""
    """By default, the repository's default branch."""


class Proposed(_Message):
    base: Proposal
    head: Proposal


class RevisionRequest(_Message):
    source: dict[str, Any]
    project: str = ""
    revision: str = ""
    """Overrides the source's `targetRevision` if not empty."""
    refs_after: float = 0


class Resolved(_Message):
    revision: str
    """A commit, a chart version or an OCI digest."""


class RevisionMetadata(_Message):
    author: str = ""
    date: str = ""
    """RFC 3339, in UTC; empty if unknown."""
    message: str = ""
    tags: list[str] = []
    signature_problem: str | None = None
    """None if the project asks for no signature; empty if the commit passes."""


class PackageDetails(_Message):
    chart: dict[str, Any] = {}
    """Chart.yaml."""
    annotations: dict[str, str] = {}
    """Those of an OCI artifact's manifest."""


class Names(_Message):
    branches: list[str] = []
    tags: list[str] = []


class Charts(_Message):
    versions: dict[str, list[str]]


class Folders(_Message):
    types: dict[str, str]
    """`Helm` or `Kustomize`, by path."""


class SourceDetails(_Message):
    type: str
    details: dict[str, Any] = {}
    """What the tool can be given, in the shape of Argo CD's reply. Secret values are masked."""


class PluginsRequest(_Message):
    pass


class Plugins(_Message):
    names: list[str]


class TreeRequest(_Message):
    repo_url: str
    revision: str = ""
    project: str = ""
    refs_after: float = 0
    patterns: list[str] = []
    """For `read_files`: a file is read if any of them matches."""
    new_globbing: bool = False
    """False: Git pathspecs, where `*` crosses `/`. True: `*` stops at `/` and `**` recurses."""
    proposal: Proposal | None = None


class Directories(_Message):
    revision: str
    paths: list[str]
    """Every directory but the root, hidden ones too, sorted."""


class FileTexts(_Message):
    revision: str
    files: dict[str, str]
    """Text by path, sorted."""


class RepositoryRequest(_Message):
    repo_url: str
    project: str = ""
    type: str = ""
    """`git`, `helm` or `oci`; by default what the Secret or the URL says."""
    secret: dict[str, str] | None = None
    """The decoded keys of a repository Secret to try, in place of the stored one."""
    for_writing: bool = False


class ConnectionState(_Message):
    status: Literal["Successful", "Failed"]
    message: str = ""
    attempted_at: str = ""


class BranchRequest(_Message):
    """Of a branch that is to be written, so it is reached with the credentials for writing alone."""

    repo_url: str
    project: str
    shared_credentials: bool
    """Whether Secrets of no project may be used."""
    branch: str
    base: str
    """The branch from which it starts, if it does not exist."""
    paths: list[str] = []
    """The files to read."""


class Branch(_Message):
    tip: str
    """Empty if the branch does not exist."""
    base: str
    is_default: bool
    note: str
    files: dict[str, str]


class CommitRequest(_Message):
    target: BranchRequest
    seen: Branch
    files: dict[str, str]
    """Without any, only the note is added."""
    message: str
    author_name: str
    author_email: str
    note: str


class Pushed(_Message):
    commit: str = ""
    """Empty if the branch is no longer as it was seen."""


class SourceService(Protocol):
    """Failures raise SourceError."""

    async def render(self, request: RenderRequest, /) -> Rendered: ...

    async def render_if_quick(self, request: RenderRequest, /) -> Rendered | None:
        """The render if it needs no network and no tool: cached, or plain YAML already fetched."""

    async def prefetch(self, request: PrefetchRequest, /) -> Prefetched:
        """The renders that are quick once their revisions have been fetched."""

    async def survey(self, request: PrefetchRequest, /) -> Survey:
        """One result for each request. No tool runs."""

    async def propose(self, request: ProposalRequest, /) -> Proposed:
        """The branch as it is, and with `head` merged. A conflict is an error."""

    async def resolve(self, request: RevisionRequest, /) -> Resolved: ...

    async def revision_metadata(self, request: RevisionRequest, /) -> RevisionMetadata: ...

    async def list_directories(self, request: TreeRequest, /) -> Directories: ...

    async def read_files(self, request: TreeRequest, /) -> FileTexts: ...

    async def check_repository(self, request: RepositoryRequest, /) -> ConnectionState:
        """A failure to connect is the answer, not an error."""

    async def list_refs(self, request: RepositoryRequest, /) -> Names:
        """Of a Git repository or, with the type `oci`, the tags in a registry."""

    async def list_charts(self, request: RepositoryRequest, /) -> Charts: ...

    async def list_apps(self, request: RevisionRequest, /) -> Folders: ...

    async def package_details(self, request: RevisionRequest, /) -> PackageDetails: ...

    async def source_details(self, request: RenderRequest, /) -> SourceDetails:
        """Of the first source. The others only lend it their files."""

    async def list_plugins(self, request: PluginsRequest, /) -> Plugins: ...

    async def read_branch(self, request: BranchRequest, /) -> Branch: ...

    async def push_commit(self, request: CommitRequest, /) -> Pushed: ...


def parse(model: type[M], data: Any, where: str) -> M:
    """A source, or a plugin's spec. Unknown fields, as of a newer Argo CD, are ignored."""
    try:
        return model.model_validate(data, extra="ignore", context=LENIENT)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]  # The value may be a secret.
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
        wanted = {
            "string_type": "must be a string; quote it",
            "list_type": "must be a list",
            "model_type": "must be a mapping",
        }
        fault = wanted.get(problem["type"], f"is invalid: {problem['msg']}")
        raise SourceError(f"{where}: {field.lstrip('.') or 'it'} {fault}") from None


def request_for(
    app: Obj, control_namespace: str, cluster: str = "", discovery: Discovery | None = None, **overrides: Any
) -> RenderRequest:
    """`overrides` are fields of the request."""
    fields: Obj = {
        "app_name": name_of(app),
        "instance_name": instance_name(app, control_namespace),
        "project": project_of(app),
        "destination_namespace": destination_namespace(app),
        "sources": sources_of(app),
        "multiple_sources": has_multiple_sources(app),
        "generate_paths": annotations_of(app).get(names.MANIFEST_GENERATE_PATHS, ""),
        "cluster": cluster,
    }
    if discovery:
        fields |= {
            "kube_version": discovery.kube_version,
            "api_versions": discovery.api_versions,
            "unwatchable_api_versions": discovery.unwatchable_api_versions,
        }
    return RenderRequest.model_construct(**fields | overrides)
