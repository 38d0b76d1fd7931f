"""A chart or an artifact is whole, and is the one that was published."""

import gzip
import io
import tarfile

import pytest

from tests.support.sources import archive, values_of
from tideward.sources.packages.archives import unpack
from tideward.sources.service import SourceError

WHOLE = gzip.decompress(archive({"a.yaml": "a", "b.yaml": "b"}))
SECOND_HEADER = 2 * tarfile.BLOCKSIZE


def with_a_link_to_nothing():
    buffer, link = io.BytesIO(), tarfile.TarInfo("b.yaml")
    link.type, link.linkname = tarfile.LNKTYPE, "absent.yaml"
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.addfile(link)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WHOLE[: SECOND_HEADER + 100], "not a valid tar"),
        (WHOLE.replace(b"b.yaml", b"c.yaml"), "not a valid tar"),
        (with_a_link_to_nothing(), "b.yaml is a hard link"),
    ],
    ids=["cut", "checksum", "link"],
)
def test_an_entry_that_cannot_be_read_is_not_absent(tmp_path, data, cause):
    (file := tmp_path / "layer").write_bytes(data)
    with pytest.raises(SourceError, match=cause):
        unpack(file, tmp_path / "out", what="it", limit=10**6, is_chart=False, details={})


async def test_a_download_that_lags_behind_its_index_is_not_kept(bench, web):
    server, file = web(), "/web-1.0.0.tgz"
    source = {"repoURL": server.url, "chart": "web", "targetRevision": "1.0.0"}
    server.publish_chart("web", "1.0.0", values="edition: old")
    old = server.routes[file]
    server.publish_chart("web", "1.0.0", values="edition: new")
    new, server.routes[file] = server.routes[file], old
    assert values_of(await bench.objects(source)) == {"edition": "old"}
    server.routes[file] = new
    assert values_of(await bench.objects(source)) == {"edition": "new"}
