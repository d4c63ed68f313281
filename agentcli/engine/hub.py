"""Hugging Face over HTTP: list a repository, and download a file so that it can be resumed.

huggingface_hub supplies the address and the token only. Its own download throws away a partial file
when the process is interrupted, and cannot be cancelled.
"""

import asyncio
import glob
import hashlib
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from agentcli.errors import ServerError

RETRY_PAUSES = (0.2, 1.0, 3.0, 8.0)  # seconds; the count starts again whenever bytes arrive
BUSY = frozenset({408, 429, 500, 502, 503, 504})
_GATED = "Check the name; for a gated or private model, accept its licence there and set HF_TOKEN."
ADVICE = {401: _GATED, 403: _GATED, 404: "Check the name."}
# A listed path becomes a path on disk, so it must not be able to leave its folder on any system.
_UNSAFE_PATH = re.compile(r"^/|(^|/)\.\.(/|$)|[\\:\x00-\x1f]")


class Unavailable(ServerError):
    """The model cannot be had: refused, missing, out of reach or too large for the disk."""


class Interrupted(ServerError):
    """A download broke off part-way, and the next attempt will carry on from there."""


@dataclass(frozen=True, slots=True)
class RemoteFile:
    repo: str
    path: str
    size: int
    oid: str  # names the content: its SHA-256 for a large file, else git's id

    def partial(self, target: Path) -> Path:
        """Named for the content, so that the start of one version never gets the end of another."""
        return target.with_name(f"{target.name}.{self.oid[:12]}.part")

    def bytes_kept(self, target: Path) -> int:
        partial = self.partial(target)
        return partial.stat().st_size if partial.exists() else 0


@asynccontextmanager
async def connect() -> AsyncIterator["Hub"]:
    from huggingface_hub import constants, get_token

    if constants.HF_HUB_OFFLINE:
        raise Unavailable("The model is not on disk and HF_HUB_OFFLINE is set. Unset it to download.")
    headers = {"Accept-Encoding": "identity"}  # ranges count the file's own bytes
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"  # httpx drops it on a redirect to another host
    async with httpx.AsyncClient(
        base_url=constants.ENDPOINT,
        headers=headers,
        follow_redirects=True,
        timeout=httpx.Timeout(max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT), connect=10),
        trust_env=httpx.URL(constants.ENDPOINT).host not in ("localhost", "127.0.0.1", "::1"),
    ) as client:
        yield Hub(client)


class Hub:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def list_files(self, repo: str) -> dict[str, RemoteFile]:
        files = []
        page: str | None = f"/api/models/{repo}/tree/main?recursive=true"
        try:
            while page:
                response = (await self._client.get(page)).raise_for_status()
                files += [_remote_file(repo, entry) for entry in response.json() if entry["type"] == "file"]
                page = response.links.get("next", {}).get("url")
        except httpx.HTTPError as error:
            raise Unavailable(self._explain(repo, error)) from error
        except (ValueError, KeyError, TypeError) as error:
            raise Unavailable(
                f"{self._client.base_url.host} did not answer with the files of {repo}. "
                "Check the network's sign-in page, the proxy and HF_ENDPOINT."
            ) from error
        return {file.path: file for file in files if not _UNSAFE_PATH.search(file.path)}

    async def download(self, file: RemoteFile, target: Path, report: Callable[[int], None]) -> None:
        """Make `target` appear whole or not at all. The caller holds the folder's lock."""
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = file.partial(target)
        for older in target.parent.glob(f"{glob.escape(target.name)}.*.part"):
            if older != partial:
                older.unlink()
        await self._complete(file, target, report)
        if partial.stat().st_size != file.size or not await _content_matches(partial, file.oid):
            partial.unlink()
            raise Unavailable(f"{file.path} of {file.repo} arrived damaged and was removed. Try again.")
        partial.replace(target)

    async def _complete(self, file: RemoteFile, target: Path, report: Callable[[int], None]) -> None:
        file.partial(target).touch()
        furthest, failures = file.bytes_kept(target), 0
        while file.bytes_kept(target) < file.size:
            try:
                await self._receive(file, file.partial(target), report)
            except httpx.HTTPError as error:
                cause = self._explain(file.repo, error)
                if isinstance(error, httpx.HTTPStatusError) and error.response.status_code not in BUSY:
                    raise Unavailable(cause) from error
                if file.bytes_kept(target) > furthest:
                    furthest, failures = file.bytes_kept(target), 0
                if failures == len(RETRY_PAUSES):
                    if furthest:
                        raise Interrupted(f"{cause} Run agentcli again to resume the download.") from error
                    raise Unavailable(cause) from error
                await asyncio.sleep(RETRY_PAUSES[failures])
                failures += 1

    async def _receive(self, file: RemoteFile, partial: Path, report: Callable[[int], None]) -> None:
        kept = partial.stat().st_size
        address = f"/{file.repo}/resolve/main/{quote(file.path)}"
        headers = {"Range": f"bytes={kept}-"} if kept else {}
        async with self._client.stream("GET", address, headers=headers) as response:
            response.raise_for_status()
            if response.status_code != httpx.codes.PARTIAL_CONTENT:
                kept = 0  # a server without ranges sends the whole file
            with partial.open("ab" if kept else "wb") as out:
                async for chunk in response.aiter_bytes():
                    kept += out.write(chunk)
                    if kept > file.size:
                        return
                    report(kept)
        if kept < file.size:
            raise httpx.ReadError(f"{file.path} ended early")

    def _explain(self, repo: str, error: httpx.HTTPError) -> str:
        host = self._client.base_url.host
        if isinstance(error, httpx.HTTPStatusError):
            status = error.response.status_code
            return f"{host} answered HTTP {status} for {repo}. {ADVICE.get(status, 'Try again later.')}"
        return f"Could not get {repo} from {host} ({str(error) or type(error).__name__}). Check the network."


def _remote_file(repo: str, entry: dict[str, Any]) -> RemoteFile:
    oid = (entry.get("lfs") or entry)["oid"]
    # A gated repository shows asterisks in place of the hash.
    return RemoteFile(repo, entry["path"], int(entry["size"]), oid if oid.isalnum() else entry["oid"])


async def _content_matches(path: Path, oid: str) -> bool:
    digest = hashlib.sha256()
    if len(oid) != 2 * digest.digest_size:
        return True
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
            await asyncio.sleep(0)
    return digest.hexdigest() == oid
