"""The way out of the user's network: its proxies, and the certificate authorities that it trusts."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import certifi
import httpx
import socksio
import truststore

from widebench.datasets.access import Unavailable
from widebench.datasets.addresses import without_login
from widebench.errors import UserError

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_NEEDS_LOGIN = ("407", "Invalid username/password", "Requested ")  # how httpcore's errors begin, for HTTP and SOCKS


class Network(httpx.BaseTransport):
    """Sends each request by its proxy, and raises `Unavailable` for a refusal that asking again cannot mend.

    httpx would choose the proxy itself, but it knows no ranges in NO_PROXY, and fails on any setting that it cannot
    read, even one that is not needed.
    """

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx.HTTPTransport] = {}  # by proxy

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(request.url)
        if proxy not in self._transports:
            self._transports[proxy] = _transport(proxy)
        try:
            reply = self._transports[proxy].handle_request(request)
        except httpx.ProxyError as error:
            if str(error).startswith(_NEEDS_LOGIN):
                raise _needs_login(proxy, str(error)) from error
            if str(error).startswith("403"):
                raise Unavailable(
                    f"{_named(proxy)} forbids {request.url.host} ({error}). Ask your network's administrators to "
                    "allow it, or name a mirror."
                ) from error
            raise httpx.ConnectError(f"{_named(proxy)} answered: {error}") from error
        except socksio.SOCKSError as error:
            raise Unavailable(f"{_named(proxy)} does not answer in SOCKS 5. Check its kind and its port.") from error
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            if _is_distrust(error):
                raise Unavailable(
                    f"The certificate given for {request.url.host} is not trusted ({error}). If your network inspects "
                    "traffic, ask for its authority's certificate, and name that file in REQUESTS_CA_BUNDLE."
                ) from error
            if proxy:
                raise httpx.ConnectError(f"{_named(proxy)} was used: {error}") from error
            raise
        if reply.status_code == 407:  # without TLS there is no tunnel, so the proxy answers in the host's place
            reply.close()
            raise _needs_login(proxy, "407 Proxy Authentication Required")
        return reply


def proxy_for(url: httpx.URL) -> str | None:
    """Return the proxy that the environment, or else the system, sets for an address."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_exempt(url, proxies.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    entries = [entry.strip().removesuffix("/") for entry in no_proxy.split(",")]
    for entry in entries:
        with suppress(ValueError):  # either is a name
            if ip_address(url.host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False):
                return True
    place = url.netloc.decode()
    if {"*", f"{url.scheme}://{url.host}", f"{url.scheme}://{place}"}.intersection(entries):
        return True
    return bool(proxy_bypass(place))


def _transport(proxy: str | None) -> httpx.HTTPTransport:
    trusted = _authorities()
    if proxy is None:
        return httpx.HTTPTransport(verify=trusted)
    try:
        way = httpx.Proxy(proxy, ssl_context=trusted if proxy.startswith("https:") else None)
    except (ValueError, httpx.InvalidURL):
        # Neither the address nor httpx's error, as a password that spoils an address could be in any part of it.
        raise UserError(
            f"The {proxy.partition(':')[0]}:// proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Write it "
            "like http://proxy.example.org:8080 or socks5://localhost:1080, with any password percent-encoded."
        ) from None
    return httpx.HTTPTransport(verify=trusted, proxy=way)


def _authorities() -> ssl.SSLContext:
    """Return a context that trusts the system's store, the public authorities and any that the environment names."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where(), os.environ.get("SSL_CERT_DIR") or None)
    for variable in filter(os.environ.get, _BUNDLE_VARIABLES):
        path = Path(os.environ[variable]).expanduser()
        try:
            if path.is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(path)
        except OSError as error:
            raise UserError(
                f"{variable} names {path}, which has no certificates ({error.strerror}). Name a PEM file, or unset it."
            ) from error
    return context


def _is_distrust(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__context__
    return error is not None


def _named(proxy: str | None) -> str:
    return f"The proxy {without_login(proxy)}" if proxy else "A proxy"


def _needs_login(proxy: str | None, answer: str) -> Unavailable:
    return Unavailable(
        f"{_named(proxy)} wants a user name and password, or other ones ({answer.rstrip('.')}). Put them in its "
        "address, as in HTTPS_PROXY=http://USER:PASSWORD@proxy.example.org:8080. For a Windows login (NTLM or "
        "Kerberos), go through a local relay such as Px."
    )
