"""Where the API server is and how to prove who we are, kept fresh for as long as a service runs."""

import asyncio
import math
import os
import re
import ssl
import tempfile
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Self

import structlog
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.exec_provider import ExecProvider
from kubernetes_asyncio.config.incluster_config import SERVICE_HOST_ENV_NAME, load_incluster_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger
from yarl import URL

from berth import clock

log = structlog.get_logger()

LOAD_SECONDS = 60
REREAD_SECONDS = 60
# However often the server refuses them, credentials are renewed no more often than this.
RENEWAL_PAUSE_SECONDS = 5
# The share of a plugin's credential's lifetime after which it is replaced.
USED_LIFETIME = 0.8


class NoCredentials(Exception):
    """There is no usable configuration for reaching a cluster."""


@dataclass(frozen=True)
class Access:
    """All that a request needs, as of one reading of the configuration."""

    server: str
    context: str | None
    authorization: str = field(repr=False)
    tls: ssl.SSLContext
    tls_name: str | None
    proxy: URL | None = field(repr=False)
    good_until: float


class Credentials:
    """Renews access when it is due or refused, always for the context and server it began with."""

    def __init__(self, files: list[Path], access: Access) -> None:
        self.access = access
        self._files = files
        self._renewing = asyncio.Lock()
        self._paused_until = 0.0

    @classmethod
    async def find(cls, kubeconfig: Path | None, context: str | None) -> Self:
        """Use the given file, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
        listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
        wanted = [kubeconfig] if kubeconfig else [Path(name) for name in listed.split(os.pathsep) if name]
        files = _existing(wanted)
        if not files and (kubeconfig or context or SERVICE_HOST_ENV_NAME not in os.environ):
            raise NoCredentials(
                f"There is no kubeconfig at {_names(wanted)}. Name one with --kubeconfig or $KUBECONFIG."
            )
        return cls(files, await _load(files, context))

    async def current(self) -> Access:
        """One caller renews what is due, while the others carry on with what still works."""
        if clock.now() >= self.access.good_until and not self._renewing.locked():
            await self.renew(self.access)
        return self.access

    async def renew(self, stale: Access) -> bool:
        """Try to replace `stale`, unless another caller has. Returns whether `access` is now newer."""
        async with self._renewing:
            if self.access is stale and clock.now() >= self._paused_until:
                try:
                    fresh = await _load(self._files, stale.context)
                    if fresh.server != stale.server:
                        raise NoCredentials(f"The context now points at another server, {fresh.server}.")
                    self.access = fresh
                except NoCredentials as error:
                    log.warning("cannot renew the cluster credentials", problem=str(error))
                self._paused_until = clock.now() + RENEWAL_PAUSE_SECONDS
        return self.access is not stale


class _Loader(KubeConfigLoader):
    """Keeps what the library discards of a plugin's answer, such as when a certificate expires."""

    plugin_answer: dict[str, str] | None = None

    async def load_from_exec_plugin(self) -> bool:
        assert self._user
        plugin = ExecProvider(self._user["exec"])
        if os.sep in plugin.args[0]:
            plugin.args[0] = str(Path(self._get_base_path(self._user.path), plugin.args[0]))
        answer = self.plugin_answer = await plugin.run()
        if answer.get("token"):
            self.token = f"Bearer {answer['token']}"
        elif not (answer.get("clientCertificateData") and answer.get("clientKeyData")):
            raise ValueError("the exec plugin gave neither a token nor a certificate with its key")
        return True


async def _load(files: list[Path], context: str | None) -> Access:
    try:
        async with asyncio.timeout(LOAD_SECONDS):
            settings = Configuration(host="")
            if not files:
                load_incluster_config(settings, try_refresh_token=False)
                return _access(settings, None, None)
            merged = KubeConfigMerger(os.pathsep.join(map(str, files)))
            # For kubectl the first file to name a context wins; for the library, the last.
            named = (content.get("current-context") for content in merged.config_files.values())
            context = context or next(filter(None, named), None)
            loader = _Loader(
                merged.config, context, config_base_path=None, config_persister=merged.save_changes
            )
            await loader.load_and_set(settings)
            return _access(settings, context, loader.plugin_answer)
    except Exception as error:  # The library meets a malformed file with whatever Python happens to raise.
        source = f"the kubeconfig {_names(files)}" if files else "the pod's service account"
        # Its messages can quote a whole entry of the file, secrets included.
        problem = re.sub(r"/\{.*\}", "", " ".join(str(error).split()))
        problem = problem or ("it timed out" if isinstance(error, TimeoutError) else "an entry is empty")
        raise NoCredentials(f"Cannot use {source}: {problem}") from None


def _access(settings: Configuration, context: str | None, plugin_answer: dict[str, str] | None) -> Access:
    server = URL(settings.host or "")
    if server.scheme not in ("http", "https") or not server.host:
        raise ValueError("the cluster's server must be a URL such as https://host:6443")
    identity = "\n".join(Path(file).read_text() for file in (settings.cert_file, settings.key_file) if file)
    lifetime: float = REREAD_SECONDS
    if plugin_answer:
        if certificate := plugin_answer.get("clientCertificateData"):
            identity = f"{certificate}\n{plugin_answer['clientKeyData']}"
        expiry = plugin_answer.get("expirationTimestamp")
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        lifetime = (expires - clock.now()) * USED_LIFETIME
    authority = Path(settings.ssl_ca_cert).read_text() if settings.ssl_ca_cert else None
    proxy = settings.proxy or _proxy_from_environment(server.scheme, server.host)
    return Access(
        server=str(server),
        context=context,
        authorization=settings.api_key.get("BearerToken", "").strip(),
        tls=_tls(authority, identity, settings.verify_ssl),
        tls_name=settings.tls_server_name,
        proxy=URL(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
        good_until=clock.now() + lifetime,
    )


# Connections are pooled by context, so they last exactly as long as the certificates stay the same.
@lru_cache(maxsize=4)
def _tls(authority: str | None, identity: str, verify: bool) -> ssl.SSLContext:
    tls = ssl.create_default_context(cadata=authority and authority.encode("ascii", "ignore").decode())
    # Trust what kubectl trusts: many cluster authorities fail the strict checks, or are intermediates.
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if identity:
        with tempfile.NamedTemporaryFile("w", buffering=1) as file:
            print(identity, file=file)
            tls.load_cert_chain(file.name)
    return tls


def _proxy_from_environment(scheme: str, host: str) -> str | None:
    """As for kubectl, loopback is never proxied, and NO_PROXY may list address ranges."""
    proxies = urllib.request.getproxies()
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ip_address(host) in ip_network(exempt.strip(), strict=False):
                return None
    return None if host == "localhost" or urllib.request.proxy_bypass(host) else proxies.get(scheme)


def _existing(files: list[Path]) -> list[Path]:
    expanded = (file.expanduser().absolute() for file in files)
    return [file for file in expanded if file.exists() and file.stat().st_size]


def _names(files: list[Path]) -> str:
    return ", ".join(map(str, files))
