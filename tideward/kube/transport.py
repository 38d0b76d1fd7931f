"""HTTP sessions for one API server, built by the `kubernetes` package and renewed with the credential."""

import ssl
import tempfile
import urllib.request
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import aiohttp
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject

from tideward.kube.connection import Connection
from tideward.kube.credentials import Credential, CredentialError, CredentialSource

Pool = Literal["requests", "watches", "leases"]

_REQUEST_CONNECTIONS = 64


class Transport:
    """Watches have a pool of their own, since each keeps a connection; Leases too, since they cannot wait."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.credentials = CredentialSource(connection)
        self.options: dict[str, Any] = {"allow_redirects": False}
        if connection.server_name:
            self.options["server_hostname"] = connection.server_name
        if proxy := connection.proxy or _proxy_from_environment(connection.server):
            self.options["proxy"] = proxy
        self._sessions: dict[tuple[str, Pool], aiohttp.ClientSession] = {}

    def session(self, credential: Credential, pool: Pool) -> aiohttp.ClientSession:
        # A client certificate is fixed when a session is built, so a renewed one needs a new session.
        slot = credential.certificate, pool
        if slot not in self._sessions:
            self._sessions[slot] = self._build(credential, _REQUEST_CONNECTIONS if pool == "requests" else 0)
        return self._sessions[slot]

    async def close(self) -> None:
        sessions, self._sessions = self._sessions, {}
        for session in sessions.values():
            await session.close()

    def _build(self, credential: Credential, connections: int) -> aiohttp.ClientSession:
        configuration = Configuration(host=self.connection.server)
        configuration.ca_cert_data = self.connection.ca or None
        configuration.verify_ssl = not self.connection.insecure
        configuration.disable_strict_ssl_verification = True  # Many cluster CAs lack key identifiers.
        configuration.connection_pool_maxsize = connections
        configuration.client_session_kwargs = {"trust_env": False, "read_bufsize": 2**18}
        with tempfile.TemporaryDirectory() as folder:
            if credential.certificate:
                pair = Path(folder) / "client.pem"
                pair.write_text(f"{credential.certificate}\n{credential.key}")
                configuration.cert_file = str(pair)
            try:
                session: aiohttp.ClientSession = RESTClientObject(configuration)._create_pool_manager()
            except ssl.SSLError as error:
                raise CredentialError(
                    f"the CA, certificate or key for {self.connection.server} is not valid PEM: {error}"
                ) from None
        return session


def _proxy_from_environment(server: str) -> str:
    url = urlsplit(server)
    host = url.hostname or ""
    if host in ("localhost", "::1") or host.startswith("127.") or urllib.request.proxy_bypass(host):
        return ""
    return urllib.request.getproxies().get(url.scheme, "")
