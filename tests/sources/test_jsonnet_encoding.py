"""Jsonnet reads text as it was written, or not at all."""

import pytest

from tests.support.sources import at

OBJECT = '{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "a"}, data: {word: %s}}'


@pytest.mark.parametrize(
    ("expression", "file", "text"),
    [
        ("null", "main.jsonnet", OBJECT % '"café"'),
        ('import "word.libsonnet"', "word.libsonnet", '"café"'),
        ('importstr "word.txt"', "word.txt", "café"),
    ],
    ids=["script", "import", "importstr"],
)
async def test_latin_1_is_refused_by_name(bench, repo, expression, file, text):
    (repo.path / "main.jsonnet").write_text(OBJECT % expression)
    (repo.path / file).write_bytes(text.encode("latin-1"))
    repo.commit({})
    assert f"{file}, line 1: is not valid UTF-8; save it as UTF-8" in await bench.error(at(repo))
    (repo.path / file).write_bytes(text.encode())
    repo.commit({})
    assert (await bench.objects(at(repo)))[0]["data"] == {"word": "café"}


async def test_importbin_takes_any_bytes(bench, repo):
    (repo.path / "word.bin").write_bytes(b"\xe9")
    repo.commit({"main.jsonnet": OBJECT % 'std.base64(importbin "word.bin")'})
    assert (await bench.objects(at(repo)))[0]["data"] == {"word": "6Q=="}
