"""A chart's dependencies: the local ones as inputs, and credentials for the remote ones.

Helm's repository and registry files are written directly, since `helm repo add` would take the password on
its command line.
"""

import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import orjson

from tideward.manifests import yaml
from tideward.objects import Obj, dig, fingerprint
from tideward.sources import versions
from tideward.sources.credentials import Access
from tideward.sources.files import DamagedCacheError, Found, confine, derive, join, listing_of
from tideward.sources.git.transport import proxy_variables
from tideward.sources.inputs import Inputs
from tideward.sources.service import SourceError
from tideward.sources.tools.plan import Job
from tideward.sources.urls import redact
from tideward.sources.web import basic
from tideward.sources.workdir import write_private

# A label that spells the command, more arguments, and more variables.
Call = Callable[[str, list[str], dict[str, str]], Awaitable[bytes]]


def _declared(data: bytes, path: str) -> list[Obj]:
    found: Any = dig(next(iter(yaml.load_documents(data, source=path)), None), "dependencies", default=[])
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


class Dependencies:
    """Built in a thread, during planning."""

    def __init__(self, job: Job, inputs: Inputs) -> None:
        self._job = job
        self._repositories: dict[str, Access] = {}
        self.remote = self.unpinned = False
        declared = self._read(job.folder, "Chart.yaml", "requirements.yaml")
        vendored = job.files.find(join(job.folder.path, "charts"))
        names = list(listing_of(vendored.entry)) if vendored and vendored.entry.is_folder else []
        locked = self._read(job.folder, "Chart.lock", "requirements.lock")
        self._problem: SourceError | None = None
        repositories = [str(dependency.get("repository") or "") for dependency in (*declared, *locked)]
        # Helm updates one entry for each URL, so a name must come first and serve both.
        for repository in sorted(repositories, key=lambda repository: "://" in repository):
            try:
                self._add(repository, inputs)
            except DamagedCacheError:
                raise
            except SourceError as error:
                self._problem = error  # It matters only if the dependencies turn out to need building.
        if self._repositories and not all(_is_vendored(str(d.get("name")), names) for d in declared):
            self.remote = True
            remote = [
                d for d in locked or declared if not str(d.get("repository") or "file:").startswith("file:")
            ]
            self.unpinned = not all(versions.is_exact(str(d.get("version"))) for d in remote)
        self.identities = sorted(access.identity for access in self._repositories.values())

    def _read(self, chart: Found, *names: str) -> list[Obj]:
        files = (self._job.files.file(join(chart.path, name)) for name in names)
        return [dependency for file in files if file for dependency in derive(file, _declared)]

    def _add(self, repository: str, inputs: Inputs) -> None:
        job = self._job
        if repository.startswith("file://"):
            path = confine(job.folder.path, repository.removeprefix("file://"), what="the chart dependency")
            if found := job.files.find(path):
                inputs.add(found)
        elif repository.startswith(("@", "alias:")):
            name = repository.removeprefix("@").removeprefix("alias:")
            usable = job.scope.credentials.usable(job.scope.project)
            secret = next((secret for secret in usable if secret.data.get("name", "").strip() == name), None)
            if secret is None:
                raise SourceError(
                    f"the chart depends on {repository}, but no repository Secret has that name"
                )
            self._repositories[name] = job.scope.dependency_access(secret.data.get("url", ""))
        elif repository.startswith(("https://", "http://", "oci://")):
            access = job.scope.dependency_access(repository, by_prefix=repository.startswith("oci://"))
            if all(known.url != access.url for known in self._repositories.values()):
                self._repositories[f"repository-{len(self._repositories)}"] = access
        elif repository:
            raise SourceError(f"the chart dependency {redact(repository)} is not https, http, oci or file")

    async def build(self, home: Path, call: Call) -> None:
        if self._problem:
            raise self._problem
        registries = [access for access in self._repositories.values() if access.url.scheme == "oci"]
        entries = [
            _repository_entry(name, access, home)
            for name, access in self._repositories.items()
            if access.url.scheme != "oci"
        ]
        logins = {
            access.url.authority: {"auth": basic(access["username"], access["password"]).split()[1]}
            for access in registries
            if access["password"]
        }
        env = {
            "HELM_REPOSITORY_CONFIG": write_private(
                home / "repositories.yaml", yaml.dump({"repositories": entries})
            ),
            "HELM_REGISTRY_CONFIG": write_private(
                home / "registry.json", orjson.dumps({"auths": logins}).decode()
            ),
        }
        for access in self._repositories.values():
            access.check_supported()
            env.update(proxy_variables(access))
        try:
            await call("helm dependency build", _registry_flags(registries, home), env)
        except SourceError as error:
            message = str(error)
            for access in self._repositories.values():
                message = access.scrub(message) + (f"; {access.url.text}{access.note}" if access.note else "")
            raise SourceError(message) from None


def _is_vendored(name: str, entries: list[str]) -> bool:
    archives = (
        entry.removeprefix(f"{name}-").removesuffix(".tgz")
        for entry in entries
        if entry.startswith(f"{name}-")
    )
    return name in entries or any(versions.parse_version(version) for version in archives)


def _repository_entry(name: str, access: Access, home: Path) -> Obj:
    entry: Obj = {
        "name": name,
        "url": access.url.text,
        "username": access["username"],
        "password": access["password"],
        "insecure_skip_tls_verify": access.insecure,
    }
    files = {
        "caFile": access.ca,
        "certFile": access["tlsClientCertData"],
        "keyFile": access["tlsClientCertKey"],
    }
    for field, text in files.items():
        if text:
            entry[field] = write_private(home / f"{fingerprint([name, field])}.pem", text + "\n")
    return entry


def _registry_flags(registries: list[Access], home: Path) -> list[str]:
    flags = []
    if any(access.flag("insecureOCIForceHttp") for access in registries):
        flags.append("--plain-http")
    if any(access.insecure for access in registries):
        flags.append("--insecure-skip-tls-verify")
    if authorities := [access.ca for access in registries if access.ca]:
        system = (
            ssl.get_default_verify_paths().cafile
        )  # The flag replaces the system's, for all dependencies.
        bundle = "\n".join([*authorities, Path(system).read_text(errors="replace") if system else ""])
        flags.append(f"--ca-file={write_private(home / 'registries-ca.pem', bundle)}")
    return flags
