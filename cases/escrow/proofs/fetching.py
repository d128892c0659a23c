"""Fetching a URL that a stranger chose: one GET, to an address that was checked, bounded in time and size."""

import asyncio
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

import httpx2

from cases.escrow.proofs.ladder import Unacceptable
from counterfoil.limits import MAX_PROOF_FETCH_SECONDS, MAX_PROOF_PAGE_BYTES
from sealing import outside
from sealing.refusals import Unavailable

Address = IPv4Address | IPv6Address
Networks = Sequence[IPv4Network | IPv6Network]
_PORTS = {"http": 80, "https": 443}
_NAT64 = IPv6Network("64:ff9b::/96")


class Page(NamedTuple):
    address: str
    media_type: str
    body: bytes


@outside.waiting()
def fetch(url: str, *, hosts: Sequence[str], private: Networks, seconds: float = MAX_PROOF_FETCH_SECONDS) -> Page:
    target = _allowed_url(url, hosts)
    addresses = _resolve(target)
    if not all(is_public(address) or any(address in network for network in private) for address in addresses):
        raise Unacceptable("its host has a private address, which the policy does not list")
    try:
        # One limit on the whole exchange: a timeout for each read would let a slow server go on for ever.
        return asyncio.run(asyncio.wait_for(_get(target, addresses), seconds))
    except TimeoutError:
        raise Unavailable(f"it did not answer within {seconds:g} s") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"its answer broke off ({type(error).__name__})") from None


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


def _allowed_url(url: str, hosts: Sequence[str]) -> httpx2.URL:
    try:
        target = httpx2.URL(url)
    except (httpx2.InvalidURL, UnicodeError):
        raise Unacceptable("it is not a URL") from None
    if target.scheme not in _PORTS or target.userinfo:
        raise Unacceptable("it is not a plain http or https URL")
    host, usual = target.raw_host.decode(), _PORTS[target.scheme]
    for entry in hosts:
        name, _, port = entry.partition(":")
        named = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if named and (target.port or usual) == int(port or usual):
            return target
    raise Unacceptable("its host and port are not on the agreement's allowlist")


def _resolve(target: httpx2.URL) -> list[Address]:
    try:
        found = socket.getaddrinfo(target.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise Unacceptable("it is not a URL") from None
    except socket.gaierror as error:
        if error.errno == socket.EAI_NONAME:
            raise Unacceptable("its host does not exist") from None
        raise Unavailable("its host could not be looked up") from None
    return list(dict.fromkeys(ip_address(address[0]) for *_, address in found))


async def _get(target: httpx2.URL, addresses: list[Address]) -> Page:
    # The name goes only into Host and the TLS handshake, so that no second look-up can give another address.
    headers = {"Host": target.netloc.decode(), "Accept-Encoding": "identity", "User-Agent": "counterfoil"}
    extensions = {"sni_hostname": target.raw_host.decode()}
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=False, timeout=None) as client:
        for address in addresses:
            try:
                pinned = target.copy_with(host=str(address))
                async with client.stream("GET", pinned, headers=headers, extensions=extensions) as response:
                    return Page(str(address), response.headers.get("Content-Type", ""), await _body(response))
            except httpx2.ConnectError:
                continue
    raise Unacceptable("it could not be reached, or its certificate is not valid")


async def _body(response: httpx2.Response) -> bytes:
    if response.status_code != 200:
        redirect = ", and redirects are not followed" if response.is_redirect else ""
        raise Unacceptable(f"it answered {response.status_code}{redirect}")
    body = b""
    async for chunk in response.aiter_raw():  # never decompressed, which could exhaust memory
        body += chunk
        if len(body) > MAX_PROOF_PAGE_BYTES:
            raise Unavailable(f"it is larger than the {MAX_PROOF_PAGE_BYTES:,} bytes that are read")
    return body
