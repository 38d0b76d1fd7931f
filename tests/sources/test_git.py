"""Revisions, submodules and the calls that generators and the API make."""

import asyncio
import contextlib
import shutil
import time

import pytest
from prometheus_client import REGISTRY

from harness.git_server import GitServer
from harness.manifests import config_map
from harness.repository import Repository
from tests.support.sources import Bench, at, names
from tideward.sources.service import RepositoryRequest, RevisionRequest, TreeRequest


def version(name):
    return {"a.yaml": config_map(name)}


def requests_made(repo, kind):
    return REGISTRY.get_sample_value("argocd_git_request_total", {"repo": repo.url, "request_type": kind})


async def test_revisions(bench, repo):
    commits = {}
    for name in ("v1.2.0", "v1.10.0", "v2.0.0-rc.1", "web/v3.1.0", "pull"):
        commits[name] = repo.commit(version(name))
        repo.git("tag", "--annotate", "--message", name, name)
    repo.git("update-ref", "refs/pull/1/head", commits["pull"])
    repo.git("tag", "--delete", "pull")
    repo.git("reset", "--hard", "HEAD~")
    repo.git("branch", "1.2", commits["v1.10.0"])
    head = repo.commit(version("head"))
    expected = {
        **dict.fromkeys(["", "HEAD", "main", "refs/heads/main", head, head.upper(), head[:8]], head),
        **dict.fromkeys(["v1.2.0", "~1.2"], commits["v1.2.0"]),
        **dict.fromkeys(["*", "1.x", "1.2"], commits["v1.10.0"]),
        ">=2.0.0-0": commits["v2.0.0-rc.1"],
        "refs/pull/1/head": commits["pull"],
    }
    for revision, commit in expected.items():
        assert (await bench.render(at(repo, targetRevision=revision))).revisions == [commit], revision
    for revision in ("3.x", "v3.1.0"):
        assert names(await bench.objects(at(repo, targetRevision=revision, tagPrefix="web/"))) == [
            "web/v3.1.0"
        ]
    assert names(await bench.objects(at(repo, targetRevision="main"), revisions=["v1.2.0"])) == ["v1.2.0"]
    for revision in ("nope", "9.x", "abcdef1", "a" * 40):
        assert f"unable to resolve '{revision}' to a commit SHA" in await bench.error(
            at(repo, targetRevision=revision)
        )


async def test_a_branch_and_a_tag_of_one_name(bench, repo):
    repo.commit(version("tag"))
    repo.git("tag", "live")
    repo.commit(version("branch"))
    repo.git("branch", "live")
    error = await bench.error(at(repo, targetRevision="live"))
    assert "refs/tags/live" in error
    assert "refs/heads/live" in error
    assert names(await bench.objects(at(repo, targetRevision="refs/tags/live"))) == ["tag"]


async def test_force_pushes_moved_tags_and_renamed_branches(bench, repo):
    repo.commit(version("first"))
    old = repo.commit(version("old"))
    repo.git("tag", "stable")
    repo.git("branch", "release")
    assert names(await bench.objects(at(repo, targetRevision="stable"))) == ["old"]
    repo.git("reset", "--hard", "HEAD~")
    repo.commit(version("new"))
    repo.git("tag", "--force", "stable")
    repo.git("branch", "--delete", "--force", "release")
    repo.git("branch", "release/1")
    for revision in ("main", "stable", "release/1"):
        assert names(await bench.objects(at(repo, targetRevision=revision))) == ["new"]
    assert names(await bench.objects(at(repo), revisions=[old])) == ["old"]


async def test_one_look_up_and_one_fetch_serve_every_application(bench, repo, spy):
    repo.commit({f"app-{n}/a.yaml": config_map(f"app-{n}") for n in range(100)})
    git, pushed = spy("git"), time.time()
    results = await asyncio.gather(
        *(bench.objects(at(repo, f"app-{n}"), refs_after=pushed) for n in range(100))
    )
    assert [names(objects) for objects in results] == [[f"app-{n}"] for n in range(100)]
    commands = [call.removeprefix("-c protocol.version=0 ").split()[0] for call in git()]
    assert sorted(commands) == ["cat-file", "fetch", "ls-remote"]
    assert (requests_made(repo, "ls-remote"), requests_made(repo, "fetch")) == (1, 1)


async def test_a_poll_that_finds_nothing_new_is_one_request(bench, tmp_path):
    with contextlib.closing(GitServer(tmp_path / "served")) as server:
        source = at(server.repository("app", version("only")), targetRevision="HEAD")
        await bench.objects(source)
        server.requests.clear()
        assert names(await bench.objects(source, refs_after=time.time())) == ["only"]
        assert len(server.requests) == 1


async def test_refs_are_remembered_unless_the_caller_needs_newer(bench, repo):
    first = repo.commit({"a/a.yaml": config_map("a"), "b/b.yaml": config_map("b")})
    assert await bench.quick(at(repo, "a")) is None
    await bench.render(at(repo, "a"))
    second = repo.commit()
    assert (await bench.quick(at(repo, "b"))).revisions == [first]
    assert await bench.quick(at(repo, "b"), refs_after=time.time()) is None
    assert await bench.quick(at(repo, "b"), revisions=[second]) is None
    assert (await bench.render(at(repo, "b"), refs_after=time.time() + 3600)).revisions == [second]


async def test_a_restart_fetches_nothing_and_a_wiped_or_damaged_mirror_is_replaced(bench, repo):
    repo.commit({f"{name}/a.yaml": config_map(name) for name in "abcd"})
    await bench.render(at(repo, "a"))
    await bench.close()
    again = Bench(bench.folder)
    assert names(await again.objects(at(repo, "b"))) == ["b"]
    assert requests_made(repo, "fetch") == 1
    await again.close()
    for pack in bench.folder.glob("work/*/git/*/objects/pack/*"):
        pack.unlink()
    assert names(await again.objects(at(repo, "c"))) == ["c"]
    shutil.rmtree(bench.folder / "work")
    shutil.rmtree(bench.folder / "store")
    assert names(await again.objects(at(repo, "d"))) == ["d"]
    await again.close()


async def test_an_unreachable_repository_recovers(bench, tmp_path):
    url = (tmp_path / "later").as_uri()
    assert "does not appear to be a git repository" in await bench.error(at(url))
    later = Repository(tmp_path / "later")
    assert "the repository is empty" in await bench.error(at(url))
    later.commit(version("here"))
    assert names(await bench.objects(at(url))) == ["here"]


def add_submodule(parent, path, url, commit):
    parent.git("config", "--file", ".gitmodules", f"submodule.{path}.path", path)
    parent.git("config", "--file", ".gitmodules", f"submodule.{path}.url", url)
    (parent.path / path).mkdir(parents=True, exist_ok=True)
    parent.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return parent.commit()


async def test_submodules_are_fetched_where_they_are_read(bench, repo, tmp_path):
    middle, inner = Repository(tmp_path / "middle"), Repository(tmp_path / "inner")
    pinned = inner.commit(version("inner"))
    inner.commit(version("too-new"))
    middle.commit(version("middle"))
    repo.commit({"app/a.yaml": config_map("outer"), "k/kustomization.yaml": {"resources": ["../app/lib/k"]}})
    middle.commit(
        {"k/kustomization.yaml": "configMapGenerator: [{name: made, options: {disableNameSuffixHash: true}}]"}
    )
    add_submodule(repo, "app/lib", "../middle", add_submodule(middle, "deep", inner.url, pinned))
    add_submodule(repo, "broken", "../gone", pinned)
    source = at(repo, "app", directory={"recurse": True})
    assert names(await bench.objects(source)) == ["outer", "middle", "inner"]
    assert names(await bench.objects(at(repo, "k"))) == ["made"]
    assert "submodule broken: git fetch" in await bench.error(at(repo, "broken"))
    bench.params({"reposerver.enable.git.submodule": "false"})
    assert names(await bench.objects(source)) == ["outer"]


async def test_lfs(bench, repo):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.yaml")
    repo.commit(version("large"))
    bench.secret(repo.url, enableLfs="true")
    assert names(await bench.objects(at(repo))) == ["large"]


async def test_a_shallow_mirror_still_finds_old_commits(bench, repo):
    old = repo.commit(version("old"))
    repo.commit(version("new"))
    bench.secret(repo.url, depth="1")
    assert names(await bench.objects(at(repo))) == ["new"]
    assert list(bench.folder.glob("work/*/git/*/shallow"))
    assert names(await bench.objects(at(repo, targetRevision=old[:9]))) == ["old"]


async def test_metadata(bench, repo):
    commit = repo.commit(version("a"), "Add a\n\nBecause.")
    repo.git("tag", "v1")
    request = RevisionRequest(source=at(repo), revision=commit[:7])
    assert (await bench.renderer.resolve(request)).revision == commit
    metadata = await bench.renderer.revision_metadata(request)
    assert (metadata.author, metadata.message, metadata.tags) == (
        "Test <test@example.invalid>",
        "Add a\n\nBecause.",
        ["v1"],
    )
    assert metadata.date.endswith("Z")


@pytest.mark.parametrize(
    ("pattern", "new_globbing", "expected"),
    [
        ("teams/*/app.json", False, ["teams/x/app.json", "teams/x/old/app.json"]),
        ("teams/*/app.json", True, ["teams/x/app.json"]),
        ("teams/**/app.json", True, ["teams/app.json", "teams/x/app.json", "teams/x/old/app.json"]),
        ("teams/**/app.json", False, ["teams/x/app.json", "teams/x/old/app.json"]),
        ("./teams/x/old", False, ["teams/x/old/app.json"]),
        ("{teams,none}/app.json", True, ["teams/app.json"]),
        ("none/*.json", False, []),
    ],
)
async def test_reading_files(bench, repo, pattern, new_globbing, expected):
    commit = repo.commit(
        {path: path for path in ("teams/app.json", "teams/x/app.json", "teams/x/old/app.json")}
    )
    reply = await bench.renderer.read_files(
        TreeRequest(repo_url=repo.url, patterns=[pattern], new_globbing=new_globbing)
    )
    assert (reply.revision, reply.files) == (commit, {path: path for path in expected})


async def test_listing_directories_and_checking_a_repository(bench, repo):
    repo.commit({"a/b/c.txt": "", ".hidden/d.txt": ""})
    assert (await bench.renderer.list_directories(TreeRequest(repo_url=repo.url))).paths == [
        ".hidden",
        "a",
        "a/b",
    ]
    assert (
        await bench.renderer.check_repository(RepositoryRequest(repo_url=repo.url))
    ).status == "Successful"
    state = await bench.renderer.check_repository(RepositoryRequest(repo_url=repo.url + "-gone"))
    assert state.status == "Failed"
    assert "-gone" in state.message
