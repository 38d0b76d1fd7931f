"""A renderer's Git repositories. One ls-remote and one fetch serve every user of a URL and identity."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tideward.lru import Lru
from tideward.objects import fingerprint
from tideward.sources import commands, metrics, proposals
from tideward.sources.credentials import Access
from tideward.sources.files import Entry, Files, UnlistedSubmoduleError, derive
from tideward.sources.git import repositories as submodules
from tideward.sources.git import routes, signatures, transport
from tideward.sources.git.lfs import Lfs
from tideward.sources.git.merging import merge
from tideward.sources.git.mirror import Mirror
from tideward.sources.git.objects import Commit, GitObjects
from tideward.sources.git.pushing import RemoteBranch
from tideward.sources.git.refs import Refs, ResolvedRef, is_commit
from tideward.sources.remote_cache import RemoteCache
from tideward.sources.scope import Scope
from tideward.sources.service import BranchRequest, SourceError
from tideward.sources.urls import Url, check_git_url, parse_url
from tideward.sources.workdir import WorkDir
from tideward.tasks import SingleFlight, in_thread
from tideward.text import decode

_IDLE_SECONDS = 30
_VERIFIED_SECONDS = 3600  # Keys and signatures expire.
_MAX_SUBMODULE_DEPTH = 10
_LIST_REFS = ("-c", "protocol.version=0", "ls-remote", "--symref", "--")
"""That version answers the first request with all refs. Version 2 takes another."""
_SECTION = re.compile(r"^[ \t]*\[.*?\]", re.MULTILINE)
_SETTING = re.compile(
    r'^[ \t]*(path|url|update)[ \t]*=[ \t]*(?:"(.*)"|([^#;\r\n]*))', re.MULTILINE | re.IGNORECASE
)


class GitRevision(NamedTuple):
    commit: Commit
    files: Files


class GitRepositories:
    def __init__(self, work_dir: WorkDir) -> None:
        self._work_dir = work_dir
        self._refs: RemoteCache[Refs] = RemoteCache()
        self._mirrors: dict[tuple[str, str, int, bool], Mirror] = {}
        self._signature_problems: Lru[str, str] = Lru(4096)
        self._verifying: SingleFlight[str] = SingleFlight()
        self._checkouts: dict[str, GitObjects] = {}
        self._proposed_commits: Lru[tuple[GitObjects, str, str], Commit] = Lru(256)
        self._merging: SingleFlight[Commit] = SingleFlight()
        self._with_reader: set[Mirror] = set()
        self._idle_check: asyncio.Task[None] | None = None

    async def refs(self, access: Access, scope: Scope) -> Refs:
        if checkout := proposals.checkout_for(scope.proposal, access.url.text):
            access = scope.access(checkout)
        check_git_url(access.url, allow_file=scope.allow_file_repos)

        async def ask_remote() -> Refs:
            with metrics.git_request(access.url.text, "ls-remote"):
                output = await self._run(access, scope, None, "git ls-remote", [*_LIST_REFS, access.url.text])
            return await in_thread(lambda: Refs.parse(output))

        return await self._refs.get((access.fingerprint, access.note), scope.freshness, ask_remote)

    async def target(self, access: Access, scope: Scope, revision: str, tag_prefix: str = "") -> ResolvedRef:
        check_git_url(access.url, allow_file=scope.allow_file_repos)
        revision = revision.strip()
        if (proposal := scope.proposal) and proposals.follows(proposal, access.url.text, revision):
            return ResolvedRef(proposal.commit, proposal.ref)
        if is_commit(revision):
            return ResolvedRef(revision.lower())
        return (await self.refs(access, scope)).resolve(revision, tag_prefix)

    async def open(
        self, access: Access, scope: Scope, target: ResolvedRef, *, verify: bool = True
    ) -> GitRevision:
        """A source's commit, once it has passed its project's signature rules."""
        if commit := await self._proposed(access, scope, target):
            return GitRevision(commit, self._files(access, scope, commit))
        policy = signatures.policy_for(scope.project_resource, access.url.text) if verify else None
        depth = int(access["depth"]) if access["depth"].isdecimal() else 0
        mirror = self._mirror(access, 0 if policy and policy.mode == "strict" else depth)
        commit = await self._commit(mirror, access, scope, target)
        if policy:
            await self._verify(mirror, access, scope, target._replace(commit=commit.id), policy)
        return GitRevision(commit, self._files(access, scope, commit))

    async def open_base(self, access: Access, scope: Scope, revision: str, parent: Access) -> GitRevision:
        """A remote base needs a signature as a source does, unless a checked commit names it by its id."""
        project = scope.project_resource
        if signatures.policy_for(project, access.url.text):
            checked = parent.url.scheme != "oci" and signatures.policy_for(project, parent.url.text)
            if not (checked and is_commit(revision)):
                _check_parent(access, parent)
                return await self.open(access, scope, await self.target(access, scope, revision))
        return await self.open_dependency(access, scope, revision, parent)

    async def open_dependency(
        self, access: Access, scope: Scope, revision: str, parent: Access
    ) -> GitRevision:
        """A repository that another one names. Only the one commit is fetched, where the server allows."""
        _check_parent(access, parent)
        target = await self.target(access, scope, revision)
        commit = await self._proposed(access, scope, target) or await self._commit(
            self._mirror(access, 1), access, scope, target
        )
        return GitRevision(commit, self._files(access, scope, commit))

    @contextlib.asynccontextmanager
    async def branch(
        self, access: Access, scope: Scope, request: BranchRequest
    ) -> AsyncIterator[RemoteBranch]:
        """To write to. No mirror is used: what the credentials for writing fetch is for nobody else."""
        check_git_url(access.url, allow_file=scope.allow_file_repos)
        async with self._work_dir.scratch() as folder:
            own = {"GIT_DIR": str(folder), "GIT_LITERAL_PATHSPECS": "1"}
            env = {**commands.environment(folder), **transport.ISOLATED, **own}

            async def local(*arguments: str) -> bytes:
                label = f"git {arguments[0]}"
                return await commands.run(
                    label, ["git", *arguments], cwd=folder, env=env, limits=scope.limits
                )

            async def remote(*arguments: str) -> bytes:
                return await self._run(access, scope, folder, f"git {arguments[0]}", list(arguments))

            yield RemoteBranch(request, access.url.text, folder, local, remote)

    async def close(self) -> None:
        if self._idle_check:
            self._idle_check.cancel()
        await asyncio.gather(self._refs.close(), self._verifying.close(), self._merging.close())
        await asyncio.gather(*(in_thread(objects.stop_if_idle) for objects in self._checkouts.values()))
        await asyncio.gather(*(mirror.close() for mirror in self._mirrors.values()))

    async def _proposed(self, access: Access, scope: Scope, target: ResolvedRef) -> Commit | None:
        """None unless a plan says what is read. No signature is asked of that, as nothing is deployed."""
        proposal, url = scope.proposal, access.url.text
        if proposal is None or not proposals.is_repository(proposal, url):
            return None
        base, folder = proposal.merged_into, Path(proposal.checkout)
        if proposal.checkout:
            check_git_url(parse_url(proposal.checkout), allow_file=scope.allow_file_repos)
            if proposal.checkout not in self._checkouts:
                self._checkouts[proposal.checkout] = GitObjects(folder)
            objects = self._checkouts[proposal.checkout]
        elif target == (proposal.commit, proposal.ref, ""):
            mirror = self._mirror(access, 0)
            head = await self._commit(mirror, access, scope, target)
            if not base:
                return head
            await self._commit(mirror, access, scope, ResolvedRef(base))
            objects, folder = mirror.objects, mirror.folder
        else:
            return None

        async def read() -> Commit:
            name = await merge(folder, base, target.commit, scope.limits) if base else target.commit
            if commit := await in_thread(lambda: objects.commit(name)):
                return commit
            raise SourceError(f"the checkout has no commit {name}: fetch it")

        key = objects, base, target.commit
        if (known := self._proposed_commits.get(key)) is None:
            self._proposed_commits.put(key, known := await self._merging.run(key, read))
        return known

    def _mirror(self, access: Access, depth: int) -> Mirror:
        key = (*access.key, depth, access.flag("enableLfs"))
        if key not in self._mirrors:
            folder = self._work_dir.folder("git") / fingerprint(key)
            self._mirrors[key] = Mirror(folder, access.url.text, depth=depth, lfs=key[-1])
        return self._mirrors[key]

    async def _commit(self, mirror: Mirror, access: Access, scope: Scope, target: ResolvedRef) -> Commit:
        self._with_reader.add(mirror)
        if self._idle_check is None or self._idle_check.done():
            self._idle_check = asyncio.create_task(self._stop_idle_readers())
        remote = partial(self._run, access, scope, mirror.folder)
        return await mirror.commit(target, scope, remote, Lfs(access, scope, mirror.folder, remote))

    async def _stop_idle_readers(self) -> None:
        """Hundreds of repositories must not mean hundreds of waiting processes."""
        while self._with_reader:
            await asyncio.sleep(_IDLE_SECONDS)
            for mirror in list(self._with_reader):
                if await in_thread(partial(mirror.objects.stop_if_idle, _IDLE_SECONDS)):
                    self._with_reader.discard(mirror)

    async def _run(
        self, access: Access, scope: Scope, mirror: Path | None, label: str, arguments: list[str]
    ) -> bytes:
        async with self._work_dir.scratch() as home:
            access = await scope.logins.for_git(access, scope)
            env = transport.remote_environment(access, home, allow_file=scope.allow_file_repos)
            # Without it, Git would look for a repository, and its settings, above.
            env["GIT_DIR"] = str(mirror or home)
            seconds = None if mirror else scope.limits.request_seconds

            async def run_at(url: Url) -> bytes:
                return await commands.run(
                    f"{label} {access.url.text}",
                    ["git", *arguments],
                    cwd=home,
                    env=transport.with_config(env, await routes.config_for(access, url)),
                    limits=scope.limits,
                    seconds=seconds,
                )

            try:
                try:
                    return await run_at(access.url)
                except commands.CommandError as error:
                    if not routes.was_redirected(error.stderr):
                        raise
                return await run_at(await routes.redirected_url(access, scope.limits))
            except commands.CommandError as error:
                raise SourceError(transport.explain(access, str(error))) from None

    def _files(self, access: Access, scope: Scope, commit: Commit) -> Files:
        if not scope.settings.param_flag(
            "reposerver.enable.git.submodule", "ARGOCD_GIT_MODULES_ENABLED", default=True
        ):
            return Files(commit.root)
        owners = {"": (access, commit.root)}

        async def open_submodule(path: str, commit_id: str) -> Entry | None:
            above = [prefix for prefix in owners if path.startswith(prefix)]
            if len(above) > _MAX_SUBMODULE_DEPTH:
                raise SourceError(f"submodules nest more than {_MAX_SUBMODULE_DEPTH} deep at {path}")
            prefix = max(above, key=len)
            parent, root = owners[prefix]
            url = (await in_thread(lambda: _submodule_urls(root))).get(path.removeprefix(prefix))
            if url is None:
                raise UnlistedSubmoduleError(path)
            if not url:
                return None
            try:
                child = scope.dependency_access(submodules.absolute_url(url, parent.url), parent)
                opened = await self.open_dependency(child, scope, commit_id, parent)
            except SourceError as error:
                raise SourceError(f"submodule {path}: {error}") from None
            owners[path + "/"] = child, opened.commit.root
            return opened.commit.root

        return Files(commit.root, open_submodule)

    async def _verify(
        self, mirror: Mirror, access: Access, scope: Scope, target: ResolvedRef, policy: signatures.Policy
    ) -> None:
        problem = await self._problem(mirror, scope, target, policy)
        if problem and not target.ref:
            # Syncs and rollbacks name the commit, also where it was a signed tag that vouched for it.
            tags = (await self.refs(access, replace(scope, refs_after=0))).tags.values()
            for tag in (tag for tag in tags if tag.commit == target.commit and tag.tag_object):
                await self._commit(mirror, access, scope, tag)
                if not await self._problem(mirror, scope, tag, policy):
                    return
        if problem:
            raise signatures.UnverifiedError(f"{problem}, in {access.url.text}")

    async def _problem(
        self, mirror: Mirror, scope: Scope, target: ResolvedRef, policy: signatures.Policy
    ) -> str:
        keyring = scope.context.config_map(signatures.KEYS_CONFIG_MAP)
        key = fingerprint(
            [target.commit, target.tag_object, list(policy), keyring, time.time() // _VERIFIED_SECONDS]
        )

        async def verify() -> str:
            async with self._work_dir.scratch() as home:
                verifier = signatures.Verifier(mirror.folder, home, policy, scope.limits)
                try:
                    await verifier.trust(keyring)
                    if target.tag_object:
                        await verifier.check_tag(target.tag_object, target.ref.removeprefix("refs/tags/"))
                    if policy.mode == "strict" or not target.tag_object:
                        await verifier.check_commits(target.commit)
                except signatures.SignatureError as error:
                    return str(error)
            return ""

        problem = self._signature_problems.get(key)
        if problem is None:
            scope.refuse_if_quick()
            problem = await self._verifying.run(key, verify)
            self._signature_problems.put(key, problem)
        return problem


def _check_parent(access: Access, parent: Access) -> None:
    if access.url.scheme == "file" and parent.url.scheme != "file":
        raise SourceError("a remote repository may not name a local one")


def _submodule_urls(root: Entry) -> dict[str, str]:
    found = Files(root).file(".gitmodules")
    return derive(found, submodules.submodule_urls) if found else {}


def submodule_urls(data: bytes, path: str) -> dict[str, str]:
    """URL by path. It is empty for one with `update = none`, which `git submodule update` leaves out."""
    urls = {}
    for section in _SECTION.split(decode(data, source=path)):
        settings = {key.lower(): quoted or plain.strip() for key, quoted, plain in _SETTING.findall(section)}
        if settings.get("path") and settings.get("url"):
            urls[settings["path"].strip("/")] = "" if settings.get("update") == "none" else settings["url"]
    return urls


def absolute_url(url: str, parent: Url) -> str:
    """Git reads `../other.git` against the parent's URL, taken as a folder."""
    if not url.startswith(("./", "../")):
        return url
    whole = parent.text.rstrip("/")
    path = parent.path.strip("/")
    start, steps = whole.removesuffix(path), path.split("/")
    for step in url.split("/"):
        if step == "..":
            if not steps:
                raise SourceError(f"the submodule URL {url} leads above the root of {parent.text}")
            steps.pop()
        elif step not in ("", "."):
            steps.append(step)
    return start + "/".join(steps)
