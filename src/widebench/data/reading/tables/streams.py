"""A file's bytes and lines, unpacked as they are read and held to the limits on size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np

from widebench.data.reading import size_limits as limits
from widebench.errors import UserError, counted

_BYTES_TO_JUDGE_BY = 16_000_000
_BYTES_THAT_CONFIRM = 500_000_000  # no table that fits is so unlike its rest for so long
_LINES_TO_JUDGE_BY = 200_000
_BYTES_TO_SEE_THE_ENCODING = _CHARACTERS_A_BLOCK = 1_000_000
# A few accents cannot tell more apart.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
    if len(members) != 1:
        raise UserError(f"{file.name} holds {counted(len(members), 'file')}. Unpack it and name the table.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise UserError(f"{file.name} cannot be unpacked ({error}). Unpack it and name the table.") from error


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _unpacked(file: IO[bytes], path: Path) -> Any:
    return DECOMPRESSORS.get(path.suffix.lower(), lambda plain: plain)(file)


class Lines:
    """The lines of a text file. From its first part on, the whole is held to the limits, to refuse it early."""

    def __init__(self, text: IO[str], file: IO[bytes], path: Path) -> None:
        self.width = 1  # values on a line, for a reader to set if it keeps them all
        self.is_unfinished = False  # the line last read has no end, as in a file that was cut off
        self._text, self._file, self._path = text, file, path
        self._count = self._characters = 0
        self._last_look = 0, 0, 0  # lines, characters, and bytes of the file
        self._is_measured = False

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(limits.LONGEST_LINE + 1)):
            raise StopIteration
        if len(line) > limits.LONGEST_LINE:
            raise self._beyond(f"has a line of over {limits.LONGEST_LINE:,} characters")
        self._count += 1
        self.is_unfinished = line[-1] != "\n"
        self._characters += len(line)
        if self._characters - self._last_look[1] >= _BYTES_TO_JUDGE_BY or not self._count % _LINES_TO_JUDGE_BY:
            self._look_ahead()
        return line

    def blocks(self) -> Iterator[str]:
        """Yield the rest of the text, many whole lines at a time."""
        while text := self._text.read(_CHARACTERS_A_BLOCK):
            self._count += text.count("\n")
            self._characters += len(text)
            self._judge(self._count, self._characters)
            yield text + next(self, "")

    def _look_ahead(self) -> None:
        self._judge(self._count, self._characters)
        now = self._count, self._characters, self._file.tell()
        lines, characters, read = (new - old for new, old in zip(now, self._last_look, strict=True))
        self._last_look = now
        to_come = (self._path.stat().st_size - now[2]) / max(1, read)
        if self._path.suffix.lower() not in DECOMPRESSORS:
            self._judge(self._count + int(lines * to_come / 2), 0)  # halved, as later lines may be longer
        if not self._is_measured:
            try:
                self._judge(self._count + int(lines * to_come), self._characters + int(characters * to_come))
            except UserError:  # only a suspicion: a stretch of zeros is shorter, and packs far better, than the rest
                self._measure()

    def _measure(self) -> None:
        """Count the whole file's lines and hold them to the limits. That is many times quicker than parsing."""
        lines = size = 0
        with self._path.open("rb") as file, _unpacked(file, self._path) as stream:
            while part := stream.read(_BYTES_TO_JUDGE_BY):
                lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord("\n")))
                size += len(part)
                share = file.tell() / self._path.stat().st_size
                scale = max(1, 0.5 / share) if size >= _BYTES_THAT_CONFIRM else 1
                self._judge(int(lines * scale), int(size * scale))
        self._is_measured = True

    def _judge(self, lines: int, characters: int) -> None:
        if characters > limits.MOST_UNPACKED_BYTES:
            raise self._beyond(f"unpacks to over {limits.MOST_UNPACKED_BYTES / 1e9:,.0f} GB")
        if lines > limits.LONGEST_SIDE:
            raise self._beyond(f"has over {limits.LONGEST_SIDE:,} lines")
        limits.require_room(lines, self.width, self._path.name, at_least=True)

    def _beyond(self, excess: str) -> UserError:
        return UserError(f"{self._path.name} {excess}, which is the limit. Save a part of it.")


@contextmanager
def open_lines(path: Path, errors: str = "strict", encoding: str | None = "utf-8-sig") -> Iterator[Lines]:
    """Yield the lines of a text file, which may be compressed. An `encoding` of None is detected."""
    advice = "Save it as UTF-8 (in Excel, 'CSV UTF-8')" + ("." if encoding else ", or name its own with --encoding.")
    try:
        with path.open("rb") as file, _unpacked(file, path) as stream:
            if encoding is None:
                start = stream.read(_BYTES_TO_SEE_THE_ENCODING)
                found = chardet.detect(start, max_bytes=len(start) + 1, include_encodings=_ENCODINGS)["encoding"]
                encoding = "utf-8" if found in (None, "ascii") else found
                stream.seek(0)
            with io.TextIOWrapper(stream, encoding, errors) as text:
                yield Lines(text, file, path)
    except UnicodeError as error:
        raise UserError(f"{path} is not {str(encoding).upper().removesuffix('-SIG')} text. {advice}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read ({error}). Check that it is whole, and save it again.") from error
