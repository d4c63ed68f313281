"""Telling which server is at an address, and looking for one on this machine."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentcli.model.address import Address
from agentcli.model.api import Api
from agentcli.model.faults import Fault, Kind
from agentcli.model.servers import LlamaCpp, LMStudio, Ollama, Server, Vllm, entries

_PREFERENCE = (LMStudio, LlamaCpp, Ollama, Vllm, Server)
_PROBE_SECONDS = 3


@dataclass(frozen=True)
class Search:
    server: Server | None
    locked: tuple[Address, ...] = ()  # they want a token, and do not say what they are


async def identify(api: Api) -> Server:
    try:
        return await _recognise(api)
    except Fault as fault:
        if fault.kind is Kind.BUSY and "loading model" in fault.cause.lower():
            return LlamaCpp(api)  # which answers every route like that until it is ready
        raise


async def _recognise(api: Api) -> Server:
    listed = await api.probe("/v1/models")
    owners = {entry.get("owned_by") for entry in entries(listed, "data", "id")}
    if "llamacpp" in owners:
        return LlamaCpp(api)
    if "vllm" in owners:
        return Vllm(api)
    if isinstance((await api.probe("/api/v1/models")).get("models"), list):
        return LMStudio(api, 1)
    if entries(await api.probe("/api/v0/models"), "data", "state"):
        return LMStudio(api, 0)
    if "organization_owner" in owners:
        return LMStudio(api, None)
    if "data" not in listed:
        raise Fault(Kind.WRONG_URL, f"{api.address} answers, but not like a model server (no /v1/models)")
    return Ollama(api) if "version" in await api.probe("/api/version") else Server(api)


async def discover(ports: Sequence[int], token: str | None) -> Search:
    """The best server on these loopback ports. The token goes only to one that was recognised and chosen."""
    addresses = [Address(f"http://127.0.0.1:{port}") for port in ports]
    found = await asyncio.gather(*(_look(address) for address in addresses))
    servers = [server for server in found if isinstance(server, Server)]
    if not servers:
        return Search(None, tuple(address for address in found if isinstance(address, Address)))
    best = min(servers, key=lambda server: _PREFERENCE.index(type(server)))
    best.api = Api(best.api.address)
    if token and await _wants_token(best):
        best.api = replace(best.api, token=token)
    return Search(best)


async def _look(address: Address) -> Server | Address | None:
    api = Api(address, timeout=_PROBE_SECONDS)
    try:
        async with asyncio.timeout(_PROBE_SECONDS * 2):
            return await identify(api)
    except TimeoutError:
        return None
    except Fault as fault:
        if fault.kind is not Kind.AUTH:
            return None
        return LMStudio(api, 1) if "lm studio" in fault.cause.lower() else address


async def _wants_token(server: Server) -> bool:
    try:
        # llama.cpp lists its models to anyone, and guards the rest.
        await server.api.probe("/props" if isinstance(server, LlamaCpp) else "/api/v1/models")
    except Fault as fault:
        return fault.kind in (Kind.AUTH, Kind.BUSY)
    return False
