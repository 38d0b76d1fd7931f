"""Checking an Application's project, sources and destination."""

from dataclasses import dataclass

from tideward import names
from tideward.application import (
    destination_namespace,
    has_multiple_sources,
    instance_name,
    project_of,
    sources_of,
)
from tideward.controlplane.clusters import Cluster, DestinationError
from tideward.controlplane.plane import ControlPlane
from tideward.controlplane.settings import Settings
from tideward.errors import TidewardError
from tideward.kube.discovery import Discovery
from tideward.objects import Obj, annotations_of, dig, name_of
from tideward.reconcile.destinations import Destination, Destinations
from tideward.reconcile.lookups import Lookups
from tideward.sources.service import RenderRequest
from tideward.tenancy.home import is_elsewhere
from tideward.tenancy.project import Project, effective_project


class InvalidSpecError(TidewardError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


@dataclass(frozen=True)
class Target:
    """An Application whose project and destination exist."""

    app: Obj
    project: Project
    cluster: Cluster
    destination: Destination
    settings: Settings
    plane: ControlPlane

    @property
    def instance(self) -> str:
        return instance_name(self.app, self.plane.namespace)

    @property
    def namespace(self) -> str:
        return destination_namespace(self.app)

    async def refusal(self, obj: Obj, *, namespaced: bool, deleting: bool = False) -> str | None:
        """Why the project forbids applying or deleting this object, if it does."""
        elsewhere = not self.cluster.is_local and await is_elsewhere(
            self.plane, self.cluster, self.destination.kube
        )
        return self.project.refusal(
            obj, namespaced=namespaced, cluster=self.cluster, deleting=deleting, elsewhere=elsewhere
        )

    def render_request(
        self,
        discovery: Discovery,
        sources: list[Obj] | None = None,
        *,
        multiple: bool | None = None,
        revisions: list[str] | None = None,
    ) -> RenderRequest:
        return RenderRequest.model_construct(
            app_name=name_of(self.app),
            instance_name=self.instance,
            project=self.project.name,
            destination_namespace=self.namespace,
            sources=sources or sources_of(self.app),
            multiple_sources=has_multiple_sources(self.app) if multiple is None else multiple,
            revisions=revisions or None,
            kube_version=discovery.kube_version,
            api_versions=discovery.api_versions,
            generate_paths=annotations_of(self.app).get(names.MANIFEST_GENERATE_PATHS, ""),
            cluster=self.cluster.server,
        )

    @property
    def lookups(self) -> Lookups:
        destination = self.destination
        return Lookups(self.app, self.project, self.cluster, destination.kube, destination.live.discovery)


def locate(plane: ControlPlane, destinations: Destinations, app: Obj) -> Target:
    """Find the project and the cluster, without asking what the project permits."""
    project = effective_project(plane, project_of(app))
    if project is None:
        raise InvalidSpecError([f"Application referencing project {project_of(app)} which does not exist"])
    try:
        cluster = plane.resolve_destination(dig(app, "spec", "destination"))
        return Target(app, project, cluster, destinations.get(cluster), plane.settings, plane)
    except DestinationError as error:
        raise InvalidSpecError([str(error)]) from None


def check(plane: ControlPlane, destinations: Destinations, app: Obj, sources: list[Obj]) -> Target:
    """Raises InvalidSpecError unless the project permits these sources and the destination."""
    target = locate(plane, destinations, app)
    problems = source_problems(sources, multiple=has_multiple_sources(app))
    if problems := problems or target.project.application_errors(app, sources, target.cluster):
        raise InvalidSpecError(problems)
    return target


def source_problems(sources: list[Obj], *, multiple: bool) -> list[str]:
    problems = [] if sources else ["spec.source or spec.sources is required"]
    for position, source in enumerate(sources):
        field = f"spec.sources[{position}]" if multiple else "spec.source"
        located = source.get("path") or source.get("chart") or (multiple and source.get("ref"))
        if not source.get("repoURL") or not located:
            choices = "path, chart or ref" if multiple else "path or chart"
            problems.append(f"{field}.repoURL and one of {choices} are required (the root is `path: .`)")
        elif source.get("chart") and not source.get("targetRevision"):
            problems.append(f"{field}.targetRevision is required if the manifest source is a helm chart")
    return problems
