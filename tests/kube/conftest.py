import pytest

from tests.support.faulty_api import proxy_to
from tideward.kube.client import KubeClient


@pytest.fixture
def proxy(control_plane):
    with proxy_to(control_plane) as running:
        yield running


@pytest.fixture
async def proxied(proxy):
    """A client that goes through the proxy."""
    kube = KubeClient(proxy.connection)
    yield kube
    await kube.close()
