"""Sources that are one file, which is read as any file of the user's would be."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, PositiveInt, StringConstraints

from widebench.data.blocks import block_files, with_block_files
from widebench.data.cache import cache_folder, cache_or_temporary_folder, replacing
from widebench.data.dataset import Dataset
from widebench.data.facts import Provenance
from widebench.data.options import DatasetOptions
from widebench.data.reading.formats.genotypes import plink_partners
from widebench.data.reading.formats.labels import clinical_partners, read_labels, side_by_side
from widebench.data.reading.load import load_local
from widebench.data.reading.tables.table import Request
from widebench.datasets.access import Unavailable
from widebench.datasets.addresses import is_address, public_address
from widebench.datasets.download.checks import Digests, digests_of
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.source import Md5, Sha256, Source, Text
from widebench.datasets.sources.wheel import Wheel
from widebench.errors import UserError, listed, require_known

GITHUB = "https://raw.githubusercontent.com"
ZENODO = "https://zenodo.org/api/records"


def zenodo_url(record: int, file: str) -> str:
    return f"{ZENODO}/{record}/files/{quote(file, safe='')}/content"


class OneFile(Source):
    sha256: Sha256 | None = None
    md5: Md5 | None = None
    takes_groups: ClassVar[bool] = True

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        """Return the file, and what its host says of it."""
        raise NotImplementedError

    def load(self, options: DatasetOptions, downloader: Downloader) -> Dataset:
        path, facts = self.obtain(Digests(self.sha256, self.md5), downloader)
        labels = options.labels
        if isinstance(labels, str) and is_address(labels):
            options = options.model_copy(update={"labels": str(downloader.file(labels))})
        also_read = plink_partners(path)
        if options.blocks:
            blocks = with_block_files(
                options.blocks, lambda file: str(downloader.file(file)) if is_address(file) else file
            )
            also_read += block_files(
                entry for entry in blocks if entry in options.blocks
            ).values()  # a download has its receipt
            options = options.model_copy(update={"blocks": blocks})
        dataset = load_local(path, options)
        if isinstance(labels, str) and not is_address(labels):
            also_read += [Path(labels), *clinical_partners(Path(labels))]
        for file in dict.fromkeys(also_read):
            downloader.record(file.name, file.name, digests_of(file))
        return dataset.with_provenance(Provenance.from_json(facts | {"inputs": downloader.receipts}))

    def _verified(self, path: Path, pin: Digests, downloader: Downloader) -> Path:
        """Return a file that the user has put in place, once it is checked and recorded."""
        if difference := pin.difference(found := digests_of(path, pin)):
            raise Unavailable(f"{path} {difference}. Restore the file, or give its entry a new version and digest.")
        downloader.record(path.name, self.address, found)
        return path


class Url(OneFile):
    kind: Literal["url"] = "url"
    url: Annotated[str, StringConstraints(pattern=r"^https?://[^\s/]+/.+$")]
    file: Text | None = None  # its name, which gives its format, where the address does not end in it

    @property
    def address(self) -> str:
        return public_address(self.url)

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        return downloader.file(self.url, self.file, pin), {}


class GitHub(OneFile):
    """A file as it was at one commit of a repository, with any files of labels from the same commit."""

    kind: Literal["github"] = "github"
    repository: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]
    commit: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
    path: Text
    labels: dict[Text, Sha256] = Field(default_factory=dict)  # by path

    @property
    def address(self) -> str:
        return f"https://github.com/{self.repository}/blob/{self.commit}/{quote(self.path)}"

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        return self._file(self.path, pin, downloader), {}

    def load(self, options: DatasetOptions, downloader: Downloader) -> Dataset:
        if self.labels:
            request = Request(sheet=options.labels_sheet, encoding=options.encoding)
            files = [self._file(path, Digests(sha256), downloader) for path, sha256 in self.labels.items()]
            options = options.model_copy(update={"labels": side_by_side([read_labels(f, request) for f in files])})
        return super().load(options, downloader)

    def _file(self, path: str, pin: Digests, downloader: Downloader) -> Path:
        return downloader.file(f"{GITHUB}/{self.repository}/{self.commit}/{quote(path)}", pin=pin)


class WheelFile(OneFile):
    kind: Literal["wheel-file"] = "wheel-file"
    wheel: Wheel
    member: Text

    @property
    def address(self) -> str:
        return f"the wheel of {self.wheel.package} {self.wheel.version}"

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        (content,) = self.wheel.read([self.member], downloader)
        path = cache_or_temporary_folder(f"wheels/{hashlib.sha256(content).hexdigest()[:16]}") / Path(self.member).name
        if not path.is_file() or path.read_bytes() != content:
            with replacing(path) as draft:
                draft.write_bytes(content)
        return self._verified(path, pin, downloader), {}


class Zenodo(OneFile):
    kind: Literal["zenodo"] = "zenodo"
    record: PositiveInt
    file: Text | None = None  # needed where the record has several

    @property
    def address(self) -> str:
        return f"{ZENODO}/{self.record}"

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        try:
            record = downloader.answer(self.address, f"zenodo-{self.record}")
        except Unavailable:
            if not (self.file and pin):  # only the record has the files' names and checksums
                raise
            return downloader.file(zenodo_url(self.record, self.file), self.file, pin), {}
        try:
            md5_of = {file["key"]: file["checksum"].removeprefix("md5:") for file in record.get("files", [])}
            version, about = int(record["id"]), record["metadata"]
            facts = {"title": about["title"], "licence": about.get("license", {}).get("id"), "citation": record["doi"]}
        except (LookupError, TypeError, AttributeError) as error:
            raise Unavailable(f"{self.address} does not describe a record. Check its number.") from error
        if version != self.record:
            raise UserError(f"Zenodo's {self.record} stands for all versions of a record. Name the latest: {version}.")
        if not md5_of:
            raise Unavailable(f"Zenodo's record {self.record} has no open files. Ask for access, and run on a copy.")
        if self.file is None and len(md5_of) > 1:
            raise UserError(
                f"Zenodo's record {self.record} has the files {listed(md5_of)}. Name one: zenodo:{self.record}/FILE."
            )
        name = self.file or next(iter(md5_of))
        require_known(f"file in Zenodo's record {self.record} named", name, md5_of)
        path = downloader.file(zenodo_url(self.record, name), name, pin or Digests(md5=md5_of[name]))
        return path, facts | {"release": about.get("version")}


class Dryad(OneFile):
    """Dryad's downloads need an account's token or a browser, so the user fetches the file."""

    kind: Literal["dryad"] = "dryad"
    doi: Annotated[str, StringConstraints(pattern=r"^10\.\d+/[\w.-]+$")]
    file: Annotated[str, StringConstraints(pattern=r"^[^/\\.][^/\\]*$")]

    @property
    def address(self) -> str:
        return f"https://doi.org/{self.doi}"

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        path = cache_folder("dryad/" + re.sub(r"[^\w.-]", "_", self.doi)) / self.file
        if not path.is_file():
            raise Unavailable(
                f"Dryad gives its files only to browsers and accounts. Download {self.file} from {self.address}, "
                f"and save it as {path}."
            )
        return self._verified(path, pin, downloader), {}


class LocalFile(OneFile):
    kind: Literal["file"] = "file"
    path: Text

    @property
    def address(self) -> str:
        return Path(self.path).name  # a run is shared, and the folder is nobody else's concern

    def obtain(self, pin: Digests, downloader: Downloader) -> tuple[Path, dict[str, Any]]:
        if not (path := Path(self.path)).is_file():
            raise Unavailable(f"There is no file {path}. Put it there, or correct the path in its registry entry.")
        return self._verified(path, pin, downloader), {}
