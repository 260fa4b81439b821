"""The file of a frozen model: a ZIP archive of JSON and .npy parts, with a format number and checksums.

It names no class of widebench, only the `kind` and the fields of each piece of plain data. To change those or the card,
raise `FORMAT` and add a migration, as `format_1` is.
"""

import hashlib
import io
import json
import platform
import zipfile
from pathlib import Path

import numpy as np

from widebench.data.cache import write_whole
from widebench.data.reading.size_limits import require_memory
from widebench.data.schema import Schema
from widebench.errors import UserError, listed
from widebench.frozen import format_1
from widebench.frozen.card import Card
from widebench.frozen.contents import Contents, Fitted, Unusable
from widebench.frozen.estimators import Model, needs_trust
from widebench.models.forms import from_data, to_data

FORMAT = 2
_INDEX, _CARD, _SCHEMA, _FITTED = "widebench-model.json", "card.json", "schema.json", "fitted.json"
_ZIP_HEADER_BYTES = 30  # before the first part's name


def require_free(path: Path) -> None:
    """Raise `UserError` unless a model can be written there without the loss of anything but an older model."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file, such as {path / 'model.wb'}.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {str(path.parent)!r} to write {path.name} in. Make it, or name another.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _begins_as_a_model(path))):
        raise UserError(f"{path} exists and is not a frozen model, so it was left alone. Name another file.")


def write_model(path: Path, contents: Contents) -> None:
    """Write the file whole, or leave what was there."""
    require_free(path)
    tree, arrays = to_data(contents.fitted)
    parts = {
        _CARD: contents.card.model_dump_json(indent=2).encode(),
        _SCHEMA: contents.schema.to_json().encode(),
        _FITTED: json.dumps(tree).encode(),
    }
    for name, array in arrays.items():
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        parts[f"{name}.npy"] = file.getvalue()
    index = {"format": FORMAT, "sha256": {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}}
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, part in {_INDEX: json.dumps(index, indent=2).encode(), **parts}.items():
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED, compresslevel=1)  # with no date
    write_whole(path, whole.getvalue())


def read_model(path: Path, trust: bool) -> tuple[Contents, Model]:
    """Return a file's contents in the present format, and its model, ready to predict.

    Raise `UserError` if the file is foreign, damaged or from a later version, or if its model cannot be used here.
    """
    if not path.is_file():
        advice = "Name the file that 'widebench freeze' wrote."
        raise UserError(f"{path} is a folder. {advice}" if path.is_dir() else f"There is no file {path}. {advice}")
    try:
        return _read(path, trust)
    except (UserError, PermissionError):
        raise
    except Exception as error:  # zipfile, zlib, json, NumPy and pydantic each have errors of their own
        if not _begins_as_a_model(path):
            raise UserError(
                f"{path} is not a frozen model. Name the file that 'widebench freeze' wrote; it comes before the data."
            ) from error
        raise UserError(
            f"The frozen model {path} is damaged or incomplete. Copy it again, or freeze the model again."
        ) from error


def _read(path: Path, trust: bool) -> tuple[Contents, Model]:
    number, parts = _checked_parts(path)
    arrays = {
        name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(parts.pop(name)), allow_pickle=False)
        for name in list(parts)
        if name.endswith(".npy")
    }
    facts, schema = json.loads(parts[_CARD]), Schema.from_json(parts[_SCHEMA])
    card = Card.model_validate(format_1.card(facts) if number == 1 else facts)
    try:
        if number == 1:
            _require_trust(format_1.needs_trust(facts, arrays), card, path, trust)
            fitted = format_1.fitted(facts, arrays)
            model = fitted.model
        else:
            fitted = from_data(json.loads(parts[_FITTED]), arrays)
            if not isinstance(fitted, Fitted):
                raise ValueError("It holds no fitted model.")
            _require_trust(needs_trust(fitted), card, path, trust)
            model = fitted.usable_model()
    except Unusable as error:
        versions = listed((f"{name} {version}" for name, version in card.versions.items()), most=12)
        raise UserError(
            f"The model in {path} cannot be used here: {error}. It was frozen with {versions}. "
            "Install those, or freeze it again."
        ) from error
    return Contents(card, schema, fitted), model


def _checked_parts(path: Path) -> tuple[int, dict[str, bytes]]:
    """Return the number of a file's format, and its parts by name."""
    with zipfile.ZipFile(path) as archive:
        archive.getinfo(_INDEX)  # so that a foreign archive is not measured
        size = sum(part.file_size for part in archive.infolist())
        require_memory(2 * size, f"{path} unpacks to {size / 1e9:,.1f} GB")
        index = json.loads(archive.read(_INDEX))
        if index["format"] > FORMAT:
            raise UserError(
                f"{path} is a frozen model of format {index['format']}, which is newer than this version of widebench "
                f"reads ({FORMAT}). Upgrade widebench."
            )
        parts = {name: archive.read(name) for name in index["sha256"]}
    if any(hashlib.sha256(part).hexdigest() != index["sha256"][name] for name, part in parts.items()):
        raise ValueError("A part does not have its checksum.")
    return index["format"], parts


def _require_trust(code: str | None, card: Card, path: Path, trust: bool) -> None:
    """Raise `UserError` if the file has a part that is `code`, and that may not or cannot be run here."""
    if code is None:
        return
    if not trust:
        raise UserError(
            f"{path} holds code ({code!r}), which opening it would run. If you know who made the file, pass --trust, "
            "or trust=True in Python."
        )
    then, now = card.versions.get("python", ""), platform.python_version()
    if then.split(".")[:2] != now.split(".")[:2]:  # its bytecode could crash another
        raise UserError(f"{path} holds code for Python {then}, and this is {now}. Use that one, or freeze it again.")


def _begins_as_a_model(path: Path) -> bool:
    """Return whether its first part is the index, which tells a model that was cut short from a foreign file."""
    with path.open("rb") as file:
        return file.read(_ZIP_HEADER_BYTES + len(_INDEX)).endswith(_INDEX.encode())
