"""A repository's `.lfsconfig` is held to the rules on addresses. Every server here is a stand-in."""

import hashlib
import json

import pytest

from tests.support.manifests import config_map
from tests.support.sources import at, names
from tideward.sources.addresses import SETTING

CONTENT = json.dumps(config_map("large")).encode()
OBJECT = {"oid": hashlib.sha256(CONTENT).hexdigest(), "size": len(CONTENT)}
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n".format(**OBJECT)


@pytest.mark.parametrize("key", ["[lfs]\nurl", '[remote "origin"]\nlfsurl'], ids=["lfs", "remote"])
async def test_lfsconfig_leads_only_to_an_open_address(bench, web, key):
    store = web()
    batch = {"objects": [OBJECT | {"actions": {"download": {"href": f"{store.url}/content"}}}]}
    headers = {"Content-Type": "application/vnd.git-lfs+json"}
    store.routes["/objects/batch"] = lambda _: (200, headers, json.dumps(batch).encode())
    store.routes["/content"] = CONTENT
    repo = web().repository("app", {"a.yaml": POINTER, ".lfsconfig": f"{key} = {store.url}\n"})
    bench.secret(repo.url, enableLfs="true")
    bench.params({SETTING: "none"})
    assert SETTING in await bench.error(at(repo))
    assert store.requests == []
    bench.params({SETTING: "loopback"})
    assert names(await bench.objects(at(repo))) == ["large"]
