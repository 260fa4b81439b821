"""A dataset's inputs. Each is verified before it enters the cache, and again whenever it is used."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from widebench.data.cache import cache_or_temporary_folder, replacing
from widebench.datasets.access import Access, Unavailable, making
from widebench.datasets.addresses import file_name, public_address, without_login
from widebench.datasets.download.checks import BadReply, Digests, digests_of, refuse_damage, refuse_pages
from widebench.datasets.download.parts import claimed_part, put_in_place

if TYPE_CHECKING:
    from widebench.datasets.download.client import Client

_UNPINNED = Digests()


class Downloader:
    """Fetches the inputs of one dataset. `receipts` says what they were, and `notes` which have changed."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.receipts: list[dict[str, Any]] = []
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "client" in vars(self):
            self.client.close()

    @cached_property
    def client(self) -> "Client":
        """The connection to the hosts, made when it is first needed."""
        from widebench.datasets.download.client import Client  # a cached dataset needs no HTTP library

        return Client(self.access)

    def file(
        self,
        url: str,
        name: str | None = None,
        pin: Digests = _UNPINNED,
        *,
        body: Any = None,
        check: Callable[[Path], object] | None = None,
    ) -> Path:
        """Return the file at `url`, or in reply to a POST of `body`. `check` raises `BadReply` for a wrong one."""
        name = name or file_name(url)

        def download(part: Path) -> None:
            def attempt() -> None:
                self.client.save(url, body, part, name, bool(pin))
                try:
                    refuse_pages(part)
                    if not pin:
                        refuse_damage(part, name)
                    if check:
                        check(part)
                except BadReply:
                    part.unlink()
                    raise

            self.client.patiently(url, attempt, lambda: part.stat().st_size if part.exists() else 0)

        return self._cached(url, body, name, pin, download)

    def first_of(self, urls: Sequence[str], check: Callable[[Path], object] | None = None) -> Path:
        """Return a file from the first of its possible addresses that serves it."""
        problems = []
        for url in urls:
            try:
                return self.file(url, check=check)
            except Unavailable as error:
                problems.append(str(error))
        raise Unavailable(" ".join(dict.fromkeys(problems)))

    def member(self, url: str, size: int, name: str, pin: Digests) -> Path:
        """Return one file out of the zip archive, of `size` bytes, at `url`."""

        def download(part: Path) -> None:
            from widebench.datasets.download.archives import extract  # as late as the client

            extract(self.client, self.access, url, size, name, part)

        return self._cached(url, None, name, pin, download)

    def answer(self, url: str, name: str, ask: Callable[[], Any] | None = None, query: Any = None) -> Any:
        """Return the JSON at `url`, or what `ask` gathers there. It is kept whole, so it never mixes two releases."""

        def write(part: Path) -> None:
            content = ask() if ask else self.client.json(url)
            part.write_text(json.dumps(content, sort_keys=True), "utf-8")

        return json.loads(self._cached(url, query, f"{name}.json", _UNPINNED, write).read_bytes())

    def record(self, name: str, url: str, found: Digests) -> dict[str, Any]:
        """Add the receipt of an input."""
        self.receipts.append({"name": name, "url": public_address(url), "sha256": found.sha256, "bytes": found.size})
        return self.receipts[-1]

    def _cached(self, url: str, query: Any, name: str, pin: Digests, fetch: Callable[[Path], None]) -> Path:
        key = hashlib.sha256(json.dumps([without_login(url), query]).encode()).hexdigest()[:16]
        safe_name = re.sub(r"[^\w.+-]", "_", name).lstrip(".")[-120:] or "download"
        path = cache_or_temporary_folder(f"downloads/{key}") / safe_name
        is_stale = self.access.refresh and not pin

        def usable() -> Digests | None:
            return None if is_stale else _sound(path, pin)

        if not (found := usable()):
            self.access.require_network(name, path)
            with making(path), claimed_part(path) as part:
                if not (found := usable()):  # another process may have fetched it while we waited
                    fetched = _fetch_verified(fetch, part, path, pin, url)
                    # Or, on another machine, while we fetched. Replacing its file would break its reading over NFS.
                    found = usable() or self._keep(part, path, fetched, name)
                part.unlink(missing_ok=True)
        self.record(name, url, found)["fetched"] = _receipt(path).get("fetched")
        return path

    def _keep(self, part: Path, path: Path, found: Digests, name: str) -> Digests:
        """Put a verified file in its place, with a receipt, and return its digests."""
        earlier = _receipt(path)
        put_in_place(part, path, found)
        with replacing(_receipt_file(path)) as draft:
            today = datetime.now(UTC).date().isoformat()
            draft.write_text(json.dumps({"sha256": found.sha256, "fetched": today}), "utf-8")
        if earlier and earlier["sha256"] != found.sha256:
            self.notes.append(f"{name} has changed at its host since {earlier['fetched']}.")
        return found


def _receipt_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.receipt")


def _receipt(path: Path) -> dict[str, str]:
    """Return a cached file's receipt, which is empty if the user has placed the file."""
    try:
        return json.loads(_receipt_file(path).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def _sound(path: Path, pin: Digests) -> Digests | None:
    """Return the digests of a cached file if it is as pinned, or else as it was fetched."""
    if not path.is_file():
        return None
    found = digests_of(path, pin)
    wanted = pin or Digests(_receipt(path).get("sha256"))
    return None if wanted.difference(found) else found


def _fetch_verified(fetch: Callable[[Path], None], part: Path, path: Path, pin: Digests, url: str) -> Digests:
    for _ in range(2):  # the first may have been resumed from a damaged part
        fetch(part)
        found = digests_of(part, pin)
        if not (difference := pin.difference(found)):
            return found
        part.unlink()
    raise Unavailable(
        f"{path.name} from {public_address(url)} {difference}, so it is not the pinned file. "
        f"Save the right file as {path}, or use a registry entry that pins the new one."
    )
